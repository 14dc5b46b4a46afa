/* OpenTelemetry's traces in JSON: one request, or one after another, as its file exporter writes.
 */
#include "query/formats/import_format.h"
#include "query/otlp/spans.h"

#include <inttypes.h>

enum {
    MAX_REQUEST_BYTES = 64 << 20,
    READ_BYTES = 64 << 10
};

typedef struct {
    tmk_sink *sink;
    GString *request; /* So far. */
    uint64_t offset;  /* Of its start. */
    int depth;
    bool in_string, after_backslash;
    uint64_t mended;
    char *first_host;
    bool has_other_hosts;
} reading;

static bool recognise(const uint8_t *head, size_t size)
{
    g_autofree char *text = g_strndup((const char *)head, size);
    return g_regex_match_simple("^(\xef\xbb\xbf)?\\s*\\{\\s*\"resource_?(spans|logs|metrics)\"",
                                text, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static bool flush_if_full(void *sink, GError **error)
{
    return tmk_sink_flush_if_full(sink, error);
}

static void reject(void *sink, const char *fault)
{
    tmk_sink_skip(sink, fault, 1);
}

static void note_host(reading *self, const Telemark__Otlp__ResourceSpans *group)
{
    g_autofree char *host = tmk_otlp_host(group);
    if (self->first_host == NULL) {
        self->first_host = g_steal_pointer(&host);
    }
    self->has_other_hosts |= host != NULL && !g_str_equal(host, self->first_host);
}

static bool take_request(reading *self, GError **error)
{
    g_autoptr(tmk_otlp_request) request =
        tmk_otlp_from_json(self->request->str, self->request->len, &self->mended, error);
    if (request == NULL && self->offset > 0) {
        g_prefix_error(
            error,
            "in the request that starts at byte %" PRIu64 ", counting from there: ", self->offset);
    }
    tmk_otlp_conversion conversion = {tmk_sink_block(self->sink), flush_if_full, reject,
                                      self->sink};
    for (size_t i = 0; request != NULL && i < request->n_resource_spans; i++) {
        note_host(self, request->resource_spans[i]);
        if (!tmk_otlp_convert(&conversion, request->resource_spans[i], error)) {
            return false;
        }
    }
    self->offset += self->request->len;
    g_string_truncate(self->request, 0);
    return request != NULL;
}

/* Whether the byte closes a request. The parser judges the rest. */
static bool closes(reading *self, char byte)
{
    if (self->in_string) {
        self->in_string = self->after_backslash || byte != '"';
        self->after_backslash = !self->after_backslash && byte == '\\';
        return false;
    }
    self->in_string = byte == '"';
    self->depth += (byte == '{') - (byte == '}');
    return byte == '}' && self->depth <= 0;
}

static bool read_requests(reading *self, tmk_input *input, GError **error)
{
    g_autofree char *bytes = g_malloc(READ_BYTES);
    for (size_t size = 1; size > 0;) {
        if (!tmk_input_read(input, bytes, READ_BYTES, &size, error)) {
            return false;
        }
        for (size_t i = 0; i < size; i++) {
            g_string_append_c(self->request, bytes[i]);
            if (closes(self, bytes[i]) && !take_request(self, error)) {
                return false;
            }
        }
        if (self->request->len > MAX_REQUEST_BYTES) {
            return tmk_fail(error, TMK_INVALID_ARGUMENT,
                            "the request that starts at byte %" PRIu64
                            " has more than %d MiB; write the spans as several, one after another",
                            self->offset, MAX_REQUEST_BYTES >> 20);
        }
    }
    return strspn(self->request->str, " \t\r\n") == self->request->len || take_request(self, error);
}

static bool read_traces(tmk_input *input, tmk_sink *sink, GError **error)
{
    g_autoptr(GString) request = g_string_new(NULL);
    reading self = {.sink = sink, .request = request};
    bool read = read_requests(&self, input, error);
    tmk_sink_tell_mended(sink, self.mended);
    if (self.has_other_hosts) {
        tmk_sink_warn(sink,
                      "its spans name several hosts, and an import has one; to keep them apart, "
                      "post each request to the collector's /v1/traces");
    }
    g_free(self.first_host);
    return read;
}

const tmk_import_format tmk_import_otlp = {
    .name = "otlp",
    .title = "OTLP JSON traces",
    .recognise = recognise,
    .read = read_traces,
};
