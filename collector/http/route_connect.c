/* POST /package.Service/Method: every method of the dispatcher, in the Connect protocol
 * (https://connectrpc.com/docs/protocol). */
#include "collector/http/routes.h"

#include "collector/http/bridge.h"
#include "collector/http/content_coding.h"
#include "rpc/metadata.h"
#include "rpc/transcode.h"
#include "schema/limits.h"

enum {
    ENVELOPE_BYTES = 5,
    FLAG_COMPRESSED = 1,
    FLAG_END = 2,
    MAX_JSON_BYTES = 4 << 20, /* It is read as a tree, which can take 50 times as much. */
    SMALL_JSON_BYTES = 16 << 10,
};

typedef struct {
    const tmk_exchange *exchange; /* Only until the call has started. */
    const tmk_rpc_catalog *catalog;
    const tmk_rpc_signature *method;
    bool is_json;
    tmk_bridge *bridge;
} connect_call;

/* Of the form /a.b/c. */
static bool claims(const char *path)
{
    const char *slash = *path == '/' ? strchr(path + 1, '/') : NULL;
    return slash != NULL && memchr(path, '.', (size_t)(slash - path)) != NULL;
}

static const tmk_rpc_signature *find_method(const tmk_rpc_catalog *catalog, const char *name)
{
    const GPtrArray *methods = tmk_rpc_catalog_methods(catalog);
    for (size_t i = 0; i < methods->len; i++) {
        if (g_str_equal(((const tmk_rpc_signature *)methods->pdata[i])->name, name)) {
            return methods->pdata[i];
        }
    }
    return NULL;
}

static const char *media_type(bool streaming, bool is_json)
{
    if (streaming) {
        return is_json ? "application/connect+json" : "application/connect+proto";
    }
    return is_json ? TMK_HTTP_JSON : "application/proto";
}

static GBytes *open_envelope(const tmk_exchange *exchange, size_t limit, GError **error)
{
    const char *coding = tmk_exchange_header(exchange, "Connect-Content-Encoding");
    bool may_be_compressed;
    if (!tmk_coding_check(coding, &may_be_compressed, error)) {
        return NULL;
    }
    const GByteArray *body = exchange->body;
    uint32_t size = 0;
    if (body->len >= ENVELOPE_BYTES) {
        memcpy(&size, body->data + 1, sizeof size);
    }
    if (body->len < ENVELOPE_BYTES || GUINT32_FROM_BE(size) != body->len - ENVELOPE_BYTES ||
        (body->data[0] != 0 && !(body->data[0] == FLAG_COMPRESSED && may_be_compressed))) {
        tmk_fail(error, TMK_INVALID_ARGUMENT,
                 "the body must be one enveloped message: a byte of flags, the message's length in "
                 "4 big-endian bytes, and the message");
        return NULL;
    }
    return tmk_coding_undo(body->data[0] != 0 ? coding : NULL, body->data + ENVELOPE_BYTES,
                           body->len - ENVELOPE_BYTES, limit, error);
}

/* Large texts take turns, which bounds the memory of their trees. */
static GBytes *pack_json(const connect_call *call, GBytes *text, GError **error)
{
    static GMutex turn;
    size_t size;
    const char *bytes = g_bytes_get_data(text, &size);
    g_autoptr(GMutexLocker) locker = size > SMALL_JSON_BYTES ? g_mutex_locker_new(&turn) : NULL;
    return tmk_rpc_from_json(call->catalog, call->method->input, size > 0 ? bytes : "", size,
                             error);
}

static GBytes *read_request(void *data, GError **error)
{
    const connect_call *call = data;
    const tmk_exchange *exchange = call->exchange;
    const char *version = tmk_exchange_header(exchange, "Connect-Protocol-Version");
    if (version != NULL && !g_str_equal(version, "1")) {
        tmk_fail(error, TMK_INVALID_ARGUMENT, "Connect-Protocol-Version must be 1");
        return NULL;
    }
    size_t limit = call->is_json ? MAX_JSON_BYTES : TMK_MAX_MESSAGE_BYTES;
    g_autoptr(GBytes) message =
        call->method->streaming
            ? open_envelope(exchange, limit, error)
            : tmk_coding_undo(tmk_exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_ENCODING),
                              exchange->body->data, exchange->body->len, limit, error);
    return message != NULL && call->is_json ? pack_json(call, message, error)
                                            : g_steal_pointer(&message);
}

static bool append_message(const connect_call *call, GBytes *message, GString *out, GError **error)
{
    if (!call->is_json) {
        g_string_append_len(out, g_bytes_get_data(message, NULL),
                            (gssize)g_bytes_get_size(message));
        return true;
    }
    return tmk_rpc_to_json(call->catalog, call->method->output, message, false,
                           &(tmk_json_writer){.out = out}, error);
}

static void answer_unary(const connect_call *call, tmk_exchange *exchange)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    for (GBytes *next; error == NULL && (next = tmk_bridge_next(call->bridge, &error)) != NULL;) {
        append_message(call, next, text, &error);
        g_bytes_unref(next);
    }
    g_autoptr(GPtrArray) headers = NULL;
    const GPtrArray *trailers = tmk_bridge_trailers(call->bridge);
    for (size_t i = 0; trailers != NULL && i < trailers->len; i += 2) {
        g_autofree char *name = g_strconcat("Trailer-", trailers->pdata[i], NULL);
        tmk_rpc_metadata_add(&headers, name, trailers->pdata[i + 1]);
    }
    if (error != NULL) {
        tmk_exchange_fail(exchange, 0, error, headers);
        return;
    }
    g_autoptr(GBytes) body = g_string_free_to_bytes(g_steal_pointer(&text));
    tmk_exchange_send(exchange, MHD_HTTP_OK, media_type(false, call->is_json), body, headers);
}

static void append_end(const GError *error, const GPtrArray *trailers, GString *out)
{
    tmk_json_writer json = {.out = out};
    tmk_json_begin_object(&json);
    if (error != NULL) {
        g_autoptr(GString) text = g_string_new(NULL);
        tmk_http_append_error(text, error);
        tmk_json_key(&json, "error");
        tmk_json_raw(&json, text->str);
    }
    if (trailers != NULL) {
        tmk_json_key(&json, "metadata");
        tmk_json_begin_object(&json);
        for (size_t i = 0; i < trailers->len; i += 2) {
            tmk_json_key(&json, trailers->pdata[i]);
            tmk_json_begin_array(&json);
            tmk_json_string(&json, trailers->pdata[i + 1]);
            tmk_json_end_array(&json);
        }
        tmk_json_end_object(&json);
    }
    tmk_json_end_object(&json);
}

static tmk_body_state write_envelope(void *data, GString *out)
{
    const connect_call *call = data;
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) message = tmk_bridge_next(call->bridge, &error);
    g_string_set_size(out, ENVELOPE_BYTES);
    bool goes_on = message != NULL && append_message(call, message, out, &error);
    if (!goes_on) {
        append_end(error, tmk_bridge_trailers(call->bridge),
                   g_string_truncate(out, ENVELOPE_BYTES));
    }
    uint32_t size = GUINT32_TO_BE((uint32_t)(out->len - ENVELOPE_BYTES));
    out->str[0] = goes_on ? 0 : FLAG_END;
    memcpy(out->str + 1, &size, sizeof size);
    return goes_on ? TMK_BODY_GOES_ON : TMK_BODY_ENDS;
}

static void free_call(void *call)
{
    tmk_bridge_free(((connect_call *)call)->bridge);
    g_free(call);
}

static void serve(tmk_exchange *exchange)
{
    const tmk_rpc_catalog *catalog = exchange->site->catalog;
    const tmk_rpc_signature *method = find_method(catalog, exchange->path + 1);
    if (method == NULL) {
        tmk_exchange_refuse(exchange, MHD_HTTP_NOT_FOUND, TMK_UNIMPLEMENTED,
                            "this collector has no method '%.255s'; `telemark call` lists them",
                            exchange->path + 1);
        return;
    }
    g_autofree char *type = tmk_exchange_media_type(exchange);
    const char *json = media_type(method->streaming, true);
    const char *binary = media_type(method->streaming, false);
    if (!g_str_equal(type, json) && !g_str_equal(type, binary)) {
        tmk_exchange_refuse(exchange, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE, TMK_INVALID_ARGUMENT,
                            "%s is a %s method: give Content-Type %s or %s", method->name,
                            method->streaming ? "streaming" : "unary", json, binary);
        return;
    }
    connect_call *call = g_new(connect_call, 1);
    *call = (connect_call){exchange, catalog, method, g_str_equal(type, json), NULL};
    call->bridge = tmk_bridge_call(exchange, method->name, read_request, call);
    call->exchange = NULL;
    if (method->streaming) {
        /* The protocol compresses a stream message by message, if at all. */
        tmk_exchange_stream(exchange, type, NULL,
                            (tmk_body){write_envelope, call, free_call, .may_compress = false});
    } else {
        answer_unary(call, exchange);
        free_call(call);
    }
}

const tmk_route tmk_route_connect = {.claims = claims, .takes_post = true, .serve = serve};
