/* POST /query: SQL in, and its rows out as JSON or CSV. It is a call of Query.Sql. */
#include "collector/http/routes.h"

#include "base/text.h"
#include "base/text_file.h"
#include "collector/http/bridge.h"
#include "collector/http/content_coding.h"
#include "query/results/row.h"
#include "rpc/metadata.h"
#include "schema/limits.h"

#define CSV "text/csv"

enum {
    MAX_WARNINGS = 4,
    MAX_WARNING_BYTES = 500
};

typedef struct {
    tmk_bridge *bridge;
    Telemark__V1__SqlResponse *first;
} result;

typedef struct {
    const tmk_exchange *exchange;
    Telemark__V1__RowFormat format;
} question;

static void free_result(void *data)
{
    result *self = data;
    tmk_message_free(self->first);
    tmk_bridge_free(self->bridge);
    g_free(self);
}

static GBytes *read_request(void *data, GError **error)
{
    const question *asked = data;
    const tmk_exchange *exchange = asked->exchange;
    g_autoptr(GBytes) body =
        tmk_coding_undo(tmk_exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_ENCODING),
                        exchange->body->data, exchange->body->len, TMK_MAX_MESSAGE_BYTES, error);
    if (body == NULL) {
        return NULL;
    }
    size_t size;
    const char *bytes = g_bytes_get_data(body, &size);
    if (size == 0 || !g_utf8_validate_len(bytes, size, NULL)) {
        tmk_fail(error, TMK_INVALID_ARGUMENT,
                 "the body must be one SQL statement in UTF-8, as from curl --data-binary 'SELECT "
                 "* FROM hosts'");
        return NULL;
    }
    g_autofree char *text = g_strndup(bytes, size);
    Telemark__V1__SqlRequest request = TELEMARK__V1__SQL_REQUEST__INIT;
    request.sql = (char *)tmk_text_skip_bom(text);
    request.format = asked->format;
    return tmk_message_pack(&request.base);
}

static Telemark__V1__SqlResponse *next_part(tmk_bridge *bridge, GError **error)
{
    return tmk_bridge_next_message(bridge, &telemark__v1__sql_response__descriptor, error);
}

static tmk_body_state write_rows(void *data, GString *out)
{
    result *self = data;
    g_autoptr(GError) error = NULL;
    g_autoptr(Telemark__V1__SqlResponse) part =
        g_steal_pointer(&self->first) ?: next_part(self->bridge, &error);
    if (error != NULL) {
        tmk_http_append_error(g_string_append_c(out, '\n'), error);
        g_string_append_c(out, '\n');
        return TMK_BODY_BREAKS;
    }
    if (part == NULL) {
        return TMK_BODY_ENDS;
    }
    g_string_append_len(out, (const char *)part->text.data, (gssize)part->text.len);
    return TMK_BODY_GOES_ON;
}

static GPtrArray *warnings_as_headers(const Telemark__V1__SqlResponse *part)
{
    GPtrArray *headers = NULL;
    for (size_t i = 0; i < MIN(part->n_warnings, MAX_WARNINGS); i++) {
        const char *text = part->warnings[i];
        g_autofree char *line =
            tmk_text_for_terminal(text, (gssize)strnlen(text, MAX_WARNING_BYTES));
        tmk_rpc_metadata_add(&headers, "Telemark-Warning", line);
    }
    return headers;
}

/* The status line waits for the first rows, so that most failures have one of their own. */
static void serve(tmk_exchange *exchange)
{
    const char *accept = tmk_exchange_header(exchange, MHD_HTTP_HEADER_ACCEPT) ?: "*/*";
    double csv = tmk_http_weight(accept, CSV);
    double json = tmk_http_weight(accept, TMK_HTTP_JSON);
    if (!(csv > 0 || json > 0)) {
        tmk_exchange_refuse(exchange, MHD_HTTP_NOT_ACCEPTABLE, TMK_INVALID_ARGUMENT,
                            "Accept must allow " TMK_HTTP_JSON " or " CSV);
        return;
    }
    question asked = {exchange, csv > json ? TELEMARK__V1__ROW_FORMAT__ROW_FORMAT_CSV
                                           : TELEMARK__V1__ROW_FORMAT__ROW_FORMAT_JSON};
    g_autoptr(tmk_bridge) bridge =
        tmk_bridge_call(exchange, "telemark.v1.Query/Sql", read_request, &asked);
    g_autoptr(GError) error = NULL;
    Telemark__V1__SqlResponse *first = next_part(bridge, &error);
    if (first == NULL) { /* A result has at least one part. */
        tmk_exchange_fail(exchange, 0, error, NULL);
        return;
    }
    g_autoptr(GPtrArray) headers = warnings_as_headers(first);
    result *self = g_new(result, 1);
    *self = (result){.bridge = g_steal_pointer(&bridge), .first = first};
    tmk_exchange_stream(exchange, csv > json ? CSV "; charset=utf-8" : TMK_HTTP_JSON, headers,
                        (tmk_body){write_rows, self, free_result, .may_compress = true});
}

const tmk_route tmk_route_query = {.path = "/query", .takes_post = true, .serve = serve};
