#include "collector/http/server.h"

#include "base/clock.h"
#include "collector/http/address.h"
#include "collector/http/origin.h"
#include "collector/http/routes.h"
#include "collector/http/tls.h"
#include "rpc/metadata.h"
#include "rpc/transport.h"
#include "schema/limits.h"

#include <unistd.h>

enum {
    MAX_CONNECTIONS = 512,
    MAX_BODY_BYTES = TMK_MAX_MESSAGE_BYTES + 5, /* With Connect's envelope. */
    MAX_HELD_BYTES = 128 << 20,                 /* Of all bodies, past the first bytes of each: */
    FREE_BYTES = 16 << 10,
    STOP_PATIENCE_MS = 1000,
};

/* The first that claims a path has it. */
static const tmk_route *const routes[] = {
    &tmk_route_health, &tmk_route_query, &tmk_route_metrics,
    &tmk_route_traces, &tmk_route_page,  &tmk_route_connect,
};

struct tmk_http {
    tmk_site site;
    GStrv names;
    tmk_https *https; /* NULL without TLS. */
    struct MHD_Daemon *daemon;
    char *url;
    atomic_int open_requests;
    atomic_size_t held_bytes;
};

typedef struct {
    tmk_exchange exchange;
    const tmk_route *route;
    size_t received, held;
    bool is_dropping; /* There was no room for its body. */
} request;

static const tmk_route *find_route(const char *path)
{
    for (size_t i = 0; i < G_N_ELEMENTS(routes); i++) {
        if (routes[i]->path != NULL ? g_str_equal(routes[i]->path, path)
                                    : routes[i]->claims(path)) {
            return routes[i];
        }
    }
    return NULL;
}

/* `route` may be NULL. Here a request that exhausts something is too large. */
static void refuse(tmk_exchange *exchange, const tmk_route *route, const GError *error)
{
    tmk_code code = tmk_error_code(error);
    unsigned status =
        code == TMK_RESOURCE_EXHAUSTED ? MHD_HTTP_CONTENT_TOO_LARGE : tmk_http_status_of(code);
    if (route != NULL && route->fail != NULL) {
        route->fail(exchange, status, error);
    } else {
        tmk_exchange_fail(exchange, status, error, NULL);
    }
}

static bool check_size(uint64_t bytes, GError **error)
{
    return bytes <= MAX_BODY_BYTES ||
           tmk_fail(error, TMK_RESOURCE_EXHAUSTED,
                    "the request is past the limit of %d bytes; split it", TMK_MAX_MESSAGE_BYTES);
}

static void refuse_method(tmk_exchange *exchange, const tmk_route *route)
{
    g_autoptr(GPtrArray) headers = NULL;
    tmk_rpc_metadata_add(&headers, MHD_HTTP_HEADER_ALLOW, route->takes_post ? "POST" : "GET, HEAD");
    g_autoptr(GError) error = g_error_new_literal(
        TMK_ERROR, TMK_UNIMPLEMENTED,
        route->takes_post
            ? "this takes only POST; send the request as its body, as curl --data-binary does"
            : "this takes only GET; send no body");
    tmk_exchange_fail(exchange, MHD_HTTP_METHOD_NOT_ALLOWED, error, headers);
}

/* Judges by the headers alone. Gives the route, or else has answered. */
static const tmk_route *admit(const tmk_http *http, tmk_exchange *exchange, const char *method)
{
    tmk_provenance from = {.host = tmk_exchange_header(exchange, MHD_HTTP_HEADER_HOST),
                           .origin = tmk_exchange_header(exchange, MHD_HTTP_HEADER_ORIGIN),
                           .fetch_site = tmk_exchange_header(exchange, "Sec-Fetch-Site"),
                           .fetch_destination = tmk_exchange_header(exchange, "Sec-Fetch-Dest"),
                           .is_get = g_str_equal(method, MHD_HTTP_METHOD_GET) ||
                                     g_str_equal(method, MHD_HTTP_METHOD_HEAD)};
    const char *length = tmk_exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_LENGTH) ?: "0";
    const tmk_route *route = find_route(exchange->path);
    g_autoptr(GError) error = NULL;
    if (!tmk_origin_check(&from, (const char *const *)http->names, http->https != NULL, &error) ||
        !check_size(g_ascii_strtoull(length, NULL, 10), &error)) {
        refuse(exchange, route, error);
    } else if (route == NULL) {
        tmk_exchange_refuse(
            exchange, 0, TMK_NOT_FOUND,
            "there is nothing here; try /, /query, /metrics, /v1/traces or /healthz");
    } else if (route->takes_post ? !g_str_equal(method, MHD_HTTP_METHOD_POST) : !from.is_get) {
        refuse_method(exchange, route);
    } else {
        return route;
    }
    return NULL;
}

static void drop_body(tmk_http *http, request *self)
{
    g_clear_pointer(&self->exchange.body, g_byte_array_unref);
    http->held_bytes -= self->held;
    self->held = 0;
}

/* The library can answer only before a body or after it, so one that is too large is read and
 * dropped, up to a point. */
static bool receive(tmk_http *http, request *self, const char *bytes, size_t size)
{
    self->received += size;
    if (!self->is_dropping && self->received > FREE_BYTES) {
        self->held += size;
        size_t all_held = atomic_fetch_add(&http->held_bytes, size) + size;
        self->is_dropping = all_held > MAX_HELD_BYTES || self->received > MAX_BODY_BYTES;
    }
    if (self->is_dropping) {
        drop_body(http, self);
    } else {
        g_byte_array_append(self->exchange.body, (const guint8 *)bytes, (guint)size);
    }
    return self->received <= 2 * (size_t)MAX_BODY_BYTES;
}

static void answer(tmk_http *http, request *self)
{
    g_autoptr(GError) error = NULL;
    if (check_size(self->received, &error) && (self->is_dropping || http->site.stopping)) {
        tmk_fail(&error, TMK_UNAVAILABLE, "the collector is %s; try again",
                 self->is_dropping ? "receiving too much at once" : "stopping");
    }
    if (error != NULL) {
        refuse(&self->exchange, self->route, error);
    } else {
        self->route->serve(&self->exchange);
    }
    drop_body(http, self);
}

/* Called once for the headers, once for each part of the body, and once at its end. */
static enum MHD_Result handle(void *data, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version G_GNUC_UNUSED,
                              const char *bytes, size_t *size, void **state)
{
    tmk_http *http = data;
    request *self = *state;
    if (self == NULL) {
        *state = self = g_new0(request, 1);
        http->open_requests++;
        self->exchange = (tmk_exchange){&http->site, connection, path, g_byte_array_new(), false};
        self->route = admit(http, &self->exchange, method);
        return self->route != NULL || self->exchange.answered ? MHD_YES : MHD_NO;
    }
    if (*size > 0) {
        bool goes_on = receive(http, self, bytes, *size);
        *size = 0;
        return goes_on ? MHD_YES : MHD_NO;
    }
    answer(http, self);
    return self->exchange.answered ? MHD_YES : MHD_NO;
}

static void on_completed(void *data, struct MHD_Connection *connection G_GNUC_UNUSED, void **state,
                         enum MHD_RequestTerminationCode how G_GNUC_UNUSED)
{
    tmk_http *http = data;
    if (*state != NULL) {
        drop_body(http, *state);
        g_clear_pointer(state, g_free);
        http->open_requests--;
    }
}

static GStrv list_names(const tmk_rpc_url *url, const char *const *given)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    g_strv_builder_add_many(names, url->host, g_get_host_name(), NULL);
    g_strv_builder_addv(names, (const char **)given);
    return g_strv_builder_end(names);
}

static bool start_daemon(tmk_http *http, int listener, GError **error)
{
    struct MHD_OptionItem tls[TMK_HTTPS_OPTIONS] = {{MHD_OPTION_END, 0, NULL}};
    unsigned flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC;
    if (http->https != NULL) {
        tmk_https_options(http->https, tls);
        flags |= MHD_USE_TLS;
    }
    http->daemon = MHD_start_daemon(flags, 0, NULL, NULL, handle, http, MHD_OPTION_LISTEN_SOCKET,
                                    listener, MHD_OPTION_CONNECTION_LIMIT,
                                    (unsigned)MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT,
                                    http->site.idle_seconds, MHD_OPTION_NOTIFY_COMPLETED,
                                    on_completed, http, MHD_OPTION_ARRAY, tls, MHD_OPTION_END);
    return http->daemon != NULL ||
           tmk_fail(error, TMK_RESOURCE_EXHAUSTED,
                    "cannot start the HTTP server; check the limits on threads and open files");
}

static bool start(tmk_http *http, const tmk_http_settings *settings, GError **error)
{
    g_autoptr(tmk_rpc_url) url = tmk_http_parse_address(settings->address, error);
    if (url == NULL) {
        return false;
    }
    http->names = list_names(url, settings->names);
    g_autoptr(GBytes) files = tmk_rpc_dispatcher_files(settings->dispatcher);
    http->site.catalog =
        tmk_rpc_catalog_new(g_bytes_get_data(files, NULL), g_bytes_get_size(files), error);
    if (http->site.catalog == NULL ||
        (url->scheme == TMK_RPC_TLS &&
         (http->https = tmk_https_new(settings->files, error)) == NULL)) {
        return false;
    }
    int listener = tmk_http_listen(url, settings->address, error);
    if (listener < 0) {
        return false;
    }
    http->url = tmk_http_describe(listener, url);
    return start_daemon(http, listener, error);
}

tmk_http *tmk_http_start(const tmk_http_settings *settings, GError **error)
{
    tmk_http *http = g_new0(tmk_http, 1);
    http->site.dispatcher = settings->dispatcher;
    http->site.health = settings->health;
    http->site.idle_seconds = (unsigned)((settings->idle_timeout_ns + TMK_SECOND - 1) / TMK_SECOND);
    http->site.traces = tmk_trace_intake_new();
    if (!start(http, settings, error)) {
        g_clear_pointer(&http, tmk_http_stop);
    }
    return http;
}

const char *tmk_http_url(const tmk_http *http)
{
    return http->url;
}

bool tmk_http_renew(tmk_http *http, const tmk_rpc_tls_files *files, GError **error)
{
    return http->https == NULL || tmk_https_renew(http->https, files, error);
}

void tmk_http_stop(tmk_http *http)
{
    http->site.stopping = true;
    for (int ms = 0; http->open_requests > 0 && ms < STOP_PATIENCE_MS; ms += 10) {
        usleep(10000);
    }
    g_clear_pointer(&http->daemon, MHD_stop_daemon);
    g_clear_pointer(&http->https, tmk_https_free);
    g_clear_pointer(&http->site.traces, tmk_trace_intake_free);
    g_clear_pointer(&http->site.catalog, tmk_rpc_catalog_free);
    g_strfreev(http->names);
    g_free(http->url);
    g_free(http);
}
