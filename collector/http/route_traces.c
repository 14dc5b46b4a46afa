/* POST /v1/traces: OpenTelemetry's protocol over HTTP. It is a call of Ingest.Publish. */
#include "collector/http/routes.h"

#include "collector/http/bridge.h"
#include "collector/http/content_coding.h"
#include "query/otlp/request.h"
#include "schema/limits.h"
#include "telemark/v1/ingest.pb-c.h"

#define PROTOBUF "application/x-protobuf"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Telemark__V1__PublishResponse, tmk_message_free)

typedef struct {
    tmk_exchange *exchange;
    tmk_trace_tally tally;
    bool is_at_fault; /* So a retry cannot help. */
} export;

static bool has_type(const tmk_exchange *exchange, const char *wanted)
{
    g_autofree char *type = tmk_exchange_media_type(exchange);
    return g_str_equal(type, wanted);
}

static GBytes *read_request(void *data, GError **error)
{
    export *self = data;
    const tmk_exchange *exchange = self->exchange;
    g_autoptr(GBytes) body =
        tmk_coding_undo(tmk_exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_ENCODING),
                        exchange->body->data, exchange->body->len, TMK_MAX_MESSAGE_BYTES, error);
    GBytes *request = body != NULL ? tmk_trace_intake_convert(exchange->site->traces, body,
                                                              has_type(exchange, TMK_HTTP_JSON),
                                                              &self->tally, error)
                                   : NULL;
    self->is_at_fault = request == NULL;
    return request;
}

static void answer(tmk_exchange *exchange, unsigned status, const ProtobufCMessage *message)
{
    bool is_json = !has_type(exchange, PROTOBUF);
    g_autoptr(GBytes) body = NULL;
    if (is_json) {
        GString *text = g_string_new(NULL);
        tmk_otlp_append_json(text, message);
        body = g_string_free_to_bytes(text);
    } else {
        body = tmk_message_pack(message);
    }
    tmk_exchange_send(exchange, status, is_json ? TMK_HTTP_JSON : PROTOBUF, body, NULL);
}

static void fail(tmk_exchange *exchange, unsigned status, const GError *error)
{
    g_autofree char *message = g_utf8_make_valid(error->message, -1);
    Telemark__Otlp__Failure failure = TELEMARK__OTLP__FAILURE__INIT;
    failure.code = (int32_t)tmk_error_code(error);
    failure.message = message;
    answer(exchange, status, &failure.base);
}

/* A client tries again after 429 and 502 to 504, and after nothing else. */
static unsigned status_of(const export *self, tmk_code code)
{
    return !self->is_at_fault               ? tmk_http_status_of(code)
           : code == TMK_RESOURCE_EXHAUSTED ? MHD_HTTP_CONTENT_TOO_LARGE
           : code == TMK_UNIMPLEMENTED      ? MHD_HTTP_UNSUPPORTED_MEDIA_TYPE
                                            : MHD_HTTP_BAD_REQUEST;
}

static void succeed(export *self, const Telemark__V1__PublishResponse *response)
{
    for (size_t i = 0; i < response->n_receipts; i++) {
        const Telemark__V1__Receipt *receipt = response->receipts[i];
        if (receipt->outcome == TELEMARK__V1__OUTCOME__OUTCOME_DEFERRED) {
            g_autoptr(GError) busy =
                g_error_new(TMK_ERROR, TMK_UNAVAILABLE, "the collector is busy; try again");
            fail(self->exchange, MHD_HTTP_SERVICE_UNAVAILABLE, busy);
            return;
        }
        if (receipt->outcome == TELEMARK__V1__OUTCOME__OUTCOME_REFUSED) {
            tmk_trace_tally_reject(&self->tally, g_array_index(self->tally.spans, uint64_t, i),
                                   receipt->reason);
        }
    }
    Telemark__Otlp__PartialSuccess partial = TELEMARK__OTLP__PARTIAL_SUCCESS__INIT;
    partial.rejected_spans = (int64_t)self->tally.rejected;
    partial.error_message = self->tally.faults->str;
    Telemark__Otlp__ExportResponse done = TELEMARK__OTLP__EXPORT_RESPONSE__INIT;
    done.partial_success = self->tally.faults->len > 0 ? &partial : NULL;
    answer(self->exchange, MHD_HTTP_OK, &done.base);
}

static void serve(tmk_exchange *exchange)
{
    g_autoptr(GError) error = NULL;
    if (!has_type(exchange, PROTOBUF) && !has_type(exchange, TMK_HTTP_JSON)) {
        tmk_fail(&error, TMK_UNIMPLEMENTED, "Content-Type must be " PROTOBUF " or " TMK_HTTP_JSON);
        fail(exchange, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE, error);
        return;
    }
    g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autoptr(GString) faults = g_string_new(NULL);
    export self = {.exchange = exchange, .tally = {.spans = spans, .faults = faults}};
    g_autoptr(tmk_bridge) bridge =
        tmk_bridge_call(exchange, "telemark.v1.Ingest/Publish", read_request, &self);
    g_autoptr(Telemark__V1__PublishResponse) response =
        tmk_bridge_next_message(bridge, &telemark__v1__publish_response__descriptor, &error);
    if (response != NULL) {
        succeed(&self, response);
    } else {
        fail(exchange, status_of(&self, tmk_error_code(error)), error);
    }
}

const tmk_route tmk_route_traces = {
    .path = "/v1/traces", .takes_post = true, .serve = serve, .fail = fail};
