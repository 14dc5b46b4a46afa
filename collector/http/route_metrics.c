/* GET /metrics, for Prometheus to scrape. It is a call of Query.Metrics. */
#include "collector/http/routes.h"

#include "base/protobuf.h"
#include "base/values.h"
#include "collector/http/bridge.h"
#include "telemark/v1/query.pb-c.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Telemark__V1__MetricsResponse, tmk_message_free)

typedef struct {
    GPtrArray *hosts, *counters;
    GError **error;
    bool failed;
} filters;

typedef struct {
    tmk_bridge *bridge;
    Telemark__V1__MetricsResponse *first;
} scrape;

static enum MHD_Result add_filter(void *data, enum MHD_ValueKind kind G_GNUC_UNUSED,
                                  const char *key, const char *value)
{
    filters *self = data;
    GPtrArray *globs = g_str_equal(key, "host")       ? self->hosts
                       : g_str_equal(key, "counters") ? self->counters
                                                      : NULL;
    if (globs == NULL || value == NULL || !g_utf8_validate(value, -1, NULL)) {
        tmk_fail(self->error, TMK_INVALID_ARGUMENT,
                 "/metrics takes only host=GLOB and counters=GLOB, in UTF-8, such as "
                 "/metrics?host=web-*&counters=cpu.*");
        self->failed = true;
        return MHD_NO;
    }
    g_auto(GStrv) items = tmk_parse_list(value);
    for (char **item = items; *item != NULL; item++) {
        g_ptr_array_add(globs, g_strdup(*item));
    }
    return MHD_YES;
}

static GBytes *read_request(void *data, GError **error)
{
    g_autoptr(GPtrArray) hosts = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) counters = g_ptr_array_new_with_free_func(g_free);
    filters given = {hosts, counters, error, false};
    MHD_get_connection_values(((tmk_exchange *)data)->connection, MHD_GET_ARGUMENT_KIND, add_filter,
                              &given);
    Telemark__V1__MetricsRequest request = TELEMARK__V1__METRICS_REQUEST__INIT;
    request.hosts = (char **)hosts->pdata;
    request.n_hosts = hosts->len;
    request.counters = (char **)counters->pdata;
    request.n_counters = counters->len;
    return given.failed ? NULL : tmk_message_pack(&request.base);
}

static Telemark__V1__MetricsResponse *next_part(tmk_bridge *bridge, GError **error)
{
    return tmk_bridge_next_message(bridge, &telemark__v1__metrics_response__descriptor, error);
}

static tmk_body_state write_text(void *data, GString *out)
{
    scrape *self = data;
    g_autoptr(GError) error = NULL;
    g_autoptr(Telemark__V1__MetricsResponse) part =
        g_steal_pointer(&self->first) ?: next_part(self->bridge, &error);
    if (part == NULL) {
        return error != NULL ? TMK_BODY_BREAKS : TMK_BODY_ENDS;
    }
    g_string_append_len(out, (const char *)part->text.data, (gssize)part->text.len);
    return TMK_BODY_GOES_ON;
}

static void free_scrape(void *data)
{
    scrape *self = data;
    tmk_message_free(self->first);
    tmk_bridge_free(self->bridge);
    g_free(self);
}

static void serve(tmk_exchange *exchange)
{
    g_autoptr(tmk_bridge) bridge =
        tmk_bridge_call(exchange, "telemark.v1.Query/Metrics", read_request, exchange);
    g_autoptr(GError) error = NULL;
    Telemark__V1__MetricsResponse *first = next_part(bridge, &error);
    if (error != NULL) {
        tmk_exchange_fail(exchange, 0, error, NULL);
        return;
    }
    scrape *self = g_new(scrape, 1);
    *self = (scrape){g_steal_pointer(&bridge), first};
    tmk_exchange_stream(exchange, "text/plain; version=0.0.4; charset=utf-8", NULL,
                        (tmk_body){write_text, self, free_scrape, .may_compress = true});
}

const tmk_route tmk_route_metrics = {.path = "/metrics", .serve = serve};
