#include "collector/http/exchange.h"

#include "base/json.h"
#include "collector/http/content_coding.h"

enum {
    BLOCK_BYTES = 128 << 10,
    CLIENT_CLOSED_REQUEST = 499
};

/* On every answer, so that none can run in, be framed by or be read by another origin. */
static const char *const standing_headers[][2] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'; trusted-types 'none'"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "same-origin"},
    {"Cache-Control", "no-store"},
};

static const unsigned statuses[] = {
    [TMK_CANCELLED] = CLIENT_CLOSED_REQUEST,
    [TMK_INVALID_ARGUMENT] = MHD_HTTP_BAD_REQUEST,
    [TMK_DEADLINE_EXCEEDED] = MHD_HTTP_GATEWAY_TIMEOUT,
    [TMK_NOT_FOUND] = MHD_HTTP_NOT_FOUND,
    [TMK_ALREADY_EXISTS] = MHD_HTTP_CONFLICT,
    [TMK_PERMISSION_DENIED] = MHD_HTTP_FORBIDDEN,
    [TMK_RESOURCE_EXHAUSTED] = MHD_HTTP_TOO_MANY_REQUESTS,
    [TMK_FAILED_PRECONDITION] = MHD_HTTP_BAD_REQUEST,
    [TMK_ABORTED] = MHD_HTTP_CONFLICT,
    [TMK_OUT_OF_RANGE] = MHD_HTTP_BAD_REQUEST,
    [TMK_UNIMPLEMENTED] = MHD_HTTP_NOT_IMPLEMENTED,
    [TMK_UNAVAILABLE] = MHD_HTTP_SERVICE_UNAVAILABLE,
    [TMK_UNAUTHENTICATED] = MHD_HTTP_UNAUTHORIZED,
};

unsigned tmk_http_status_of(tmk_code code)
{
    return ((size_t)code < G_N_ELEMENTS(statuses) ? statuses[code] : 0)
               ?: MHD_HTTP_INTERNAL_SERVER_ERROR;
}

const char *tmk_exchange_header(const tmk_exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

char *tmk_exchange_media_type(const tmk_exchange *exchange)
{
    const char *type = tmk_exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_TYPE) ?: "";
    return g_strstrip(g_ascii_strdown(type, (gssize)strcspn(type, ";")));
}

double tmk_http_weight(const char *accept, const char *type)
{
    g_autofree char *family = g_strdup_printf("%.*s/*", (int)strcspn(type, "/"), type);
    const char *const matches[] = {type, family, "*/*"};
    g_autofree char *folded = g_ascii_strdown(accept, -1);
    g_auto(GStrv) entries = g_strsplit(folded, ",", -1);
    for (size_t i = 0; i < G_N_ELEMENTS(matches); i++) {
        for (char **entry = entries; *entry != NULL; entry++) {
            g_autofree char *named = g_strstrip(g_strndup(*entry, strcspn(*entry, ";")));
            const char *weight = strstr(*entry, "q=");
            if (g_str_equal(named, matches[i])) {
                /* A type that is named beats one that a wildcard lets in. */
                return (weight != NULL ? g_ascii_strtod(weight + 2, NULL) : 1) *
                       (i == 0 ? 1 : 0.9999);
            }
        }
    }
    return 0;
}

/* Takes `response`. The library refuses a header that holds a line break. */
static void queue(tmk_exchange *exchange, unsigned status, const char *type,
                  struct MHD_Response *response, const GPtrArray *headers)
{
    if (response == NULL) {
        g_error("out of memory for an HTTP response");
    }
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    for (size_t i = 0; i < G_N_ELEMENTS(standing_headers); i++) {
        MHD_add_response_header(response, standing_headers[i][0], standing_headers[i][1]);
    }
    for (size_t i = 0; headers != NULL && i < headers->len; i += 2) {
        MHD_add_response_header(response, headers->pdata[i], headers->pdata[i + 1]);
    }
    if (status == MHD_HTTP_UNAUTHORIZED) {
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    }
    exchange->answered = MHD_queue_response(exchange->connection, status, response) == MHD_YES;
    MHD_destroy_response(response);
}

static void release_bytes(void *bytes)
{
    g_bytes_unref(bytes);
}

void tmk_exchange_send(tmk_exchange *exchange, unsigned status, const char *type, GBytes *body,
                       const GPtrArray *headers)
{
    queue(exchange, status, type,
          MHD_create_response_from_buffer_with_free_callback_cls(
              g_bytes_get_size(body), (void *)g_bytes_get_data(body, NULL), release_bytes,
              g_bytes_ref(body)),
          headers);
}

void tmk_exchange_send_line(tmk_exchange *exchange, unsigned status, const char *line)
{
    g_autoptr(GBytes) body = g_string_free_to_bytes(g_string_append_c(g_string_new(line), '\n'));
    tmk_exchange_send(exchange, status, TMK_HTTP_TEXT, body, NULL);
}

void tmk_http_append_error(GString *out, const GError *error)
{
    tmk_json_writer json = {.out = out};
    tmk_json_begin_object(&json);
    tmk_json_key(&json, "code");
    tmk_json_string(&json, tmk_code_name(tmk_error_code(error)));
    tmk_json_key(&json, "message");
    tmk_json_string(&json, error->message);
    tmk_json_end_object(&json);
}

void tmk_exchange_fail(tmk_exchange *exchange, unsigned status, const GError *error,
                       const GPtrArray *headers)
{
    status = status ?: tmk_http_status_of(tmk_error_code(error));
    GString *text = g_string_new(NULL);
    tmk_http_append_error(text, error);
    g_autoptr(GBytes) body = g_string_free_to_bytes(g_string_append_c(text, '\n'));
    tmk_exchange_send(exchange, status, TMK_HTTP_JSON, body, headers);
}

void tmk_exchange_refuse(tmk_exchange *exchange, unsigned status, tmk_code code, const char *format,
                         ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autoptr(GError) error = g_error_new_valist(TMK_ERROR, (int)code, format, arguments);
    va_end(arguments);
    tmk_exchange_fail(exchange, status, error, NULL);
}

typedef struct {
    tmk_body source;
    tmk_compressor *compressor; /* Or NULL. */
    GString *pending;
    size_t sent;
    tmk_body_state state;
} streamed_body;

static ssize_t read_body(void *data, uint64_t position G_GNUC_UNUSED, char *buffer, size_t room)
{
    streamed_body *body = data;
    while (body->sent == body->pending->len) {
        if (body->state != TMK_BODY_GOES_ON) {
            return body->state == TMK_BODY_ENDS ? MHD_CONTENT_READER_END_OF_STREAM
                                                : MHD_CONTENT_READER_END_WITH_ERROR;
        }
        body->sent = 0;
        body->state = body->source.write(body->source.data, g_string_truncate(body->pending, 0));
        if (body->compressor != NULL) {
            tmk_compressor_apply(body->compressor, body->pending, body->state == TMK_BODY_ENDS);
        }
    }
    size_t size = MIN(room, body->pending->len - body->sent);
    memcpy(buffer, body->pending->str + body->sent, size);
    body->sent += size;
    return (ssize_t)size;
}

static void free_body(void *data)
{
    streamed_body *body = data;
    body->source.release(body->source.data);
    g_clear_pointer(&body->compressor, tmk_compressor_free);
    g_string_free(body->pending, TRUE);
    g_free(body);
}

void tmk_exchange_stream(tmk_exchange *exchange, const char *type, const GPtrArray *headers,
                         tmk_body body)
{
    streamed_body *streamed = g_new(streamed_body, 1);
    *streamed =
        (streamed_body){.source = body, .pending = g_string_new(NULL), .state = TMK_BODY_GOES_ON};
    struct MHD_Response *response = MHD_create_response_from_callback(
        MHD_SIZE_UNKNOWN, BLOCK_BYTES, read_body, streamed, free_body);
    const char *codings = tmk_exchange_header(exchange, MHD_HTTP_HEADER_ACCEPT_ENCODING) ?: "";
    if (response != NULL && body.may_compress && tmk_http_weight(codings, "gzip") > 0) {
        streamed->compressor = tmk_compressor_new();
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_ENCODING, "gzip");
    }
    queue(exchange, MHD_HTTP_OK, type, response, headers);
}
