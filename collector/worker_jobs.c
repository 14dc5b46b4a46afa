#include "collector/worker_jobs.h"

#include "base/protobuf.h"
#include "query/formats/export.h"
#include "query/prometheus/exposition.h"
#include "query/results/printer.h"

#include <unistd.h>

enum {
    PART_BYTES = 128 << 10,
    TEXT_PART_BYTES = 1 << 20
};

static bool send_response(const ProtobufCMessage *response, GError **error)
{
    g_autoptr(GBytes) packed = tmk_message_pack(response);
    tmk_worker_header header = {.kind = TMK_WORKER_PART, .size = g_bytes_get_size(packed)};
    return tmk_worker_send(STDIN_FILENO, header, g_bytes_get_data(packed, NULL)) ||
           tmk_fail(error, TMK_UNAVAILABLE, "the collector hung up");
}

static bool send_rows(const Telemark__V1__SqlResponse *part, void *data G_GNUC_UNUSED,
                      GError **error)
{
    return send_response(&part->base, error);
}

static bool send_trace(void *data G_GNUC_UNUSED, const char *bytes, size_t size, GError **error)
{
    for (size_t sent = 0; sent < size; sent += PART_BYTES) {
        Telemark__V1__ExportResponse part = TELEMARK__V1__EXPORT_RESPONSE__INIT;
        part.data = (ProtobufCBinaryData){MIN(size - sent, PART_BYTES), (uint8_t *)bytes + sent};
        if (!send_response(&part.base, error)) {
            return false;
        }
    }
    return true;
}

static bool query(void *engine, const Telemark__V1__SqlRequest *request, tmk_result_sink sink,
                  void *data, GError **error)
{
    return tmk_engine_query(engine, request, sink, data, error);
}

static bool export_trace(tmk_engine *engine, const void *message, GError **error)
{
    const Telemark__V1__ExportRequest *asked = message;
    static const tmk_export_format *const formats[] = {
        [TELEMARK__V1__TRACE_FORMAT__TRACE_FORMAT_PERFETTO] = &tmk_export_perfetto,
        [TELEMARK__V1__TRACE_FORMAT__TRACE_FORMAT_CHROME_JSON] = &tmk_export_chrome};
    if ((size_t)asked->format >= G_N_ELEMENTS(formats)) {
        return tmk_fail(error, TMK_UNIMPLEMENTED, "this collector writes no trace format %d",
                        (int)asked->format);
    }
    if (asked->since >= asked->until) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "give `since` and a later `until`, in nanoseconds since 1970");
    }
    tmk_export_request request = {.format = formats[asked->format],
                                  .since = asked->since,
                                  .until = asked->until,
                                  .host_glob = "*",
                                  .hosts = (const char *const *)asked->host_names,
                                  .host_count = asked->n_host_names,
                                  .counter_glob = *asked->counters != '\0' ? asked->counters : NULL,
                                  .query = query,
                                  .source = engine,
                                  .write = send_trace};
    g_autoptr(tmk_export_result) result = tmk_export(&request, error);
    if (result == NULL) {
        return false;
    }
    if (result->hosts == 0) {
        return tmk_fail(error, TMK_NOT_FOUND, "those hosts have nothing in that time");
    }
    Telemark__V1__ExportResponse last = TELEMARK__V1__EXPORT_RESPONSE__INIT;
    last.notes = (char **)result->notes->pdata;
    last.n_notes = result->notes->len;
    return send_response(&last.base, error);
}

typedef struct {
    const tmk_printer *printer;
    void *state;
    GString *text;
} printing;

static bool send_text(printing *self, Telemark__V1__SqlResponse part, GError **error)
{
    part.n_rows = 0;
    bool sent = true;
    for (size_t at = 0; sent && (at == 0 || at < self->text->len); at += TEXT_PART_BYTES) {
        part.text = (ProtobufCBinaryData){MIN(self->text->len - at, TEXT_PART_BYTES),
                                          (uint8_t *)self->text->str + at};
        sent = send_response(&part.base, error);
        part.n_columns = part.n_units = part.n_warnings = 0;
    }
    g_string_truncate(self->text, 0);
    return sent;
}

static bool print_rows(const Telemark__V1__SqlResponse *part, void *data, GError **error)
{
    printing *self = data;
    self->state = self->state ?: self->printer->begin(part->columns, part->n_columns, self->text);
    for (size_t i = 0; i < part->n_rows; i++) {
        self->printer->add_row(self->state, part->rows[i], self->text);
    }
    return send_text(self, *part, error);
}

static bool run_sql(tmk_engine *engine, const void *message, GError **error)
{
    static const tmk_printer *const printers[] = {
        [TELEMARK__V1__ROW_FORMAT__ROW_FORMAT_JSON] = &tmk_printer_json,
        [TELEMARK__V1__ROW_FORMAT__ROW_FORMAT_CSV] = &tmk_printer_csv};
    const Telemark__V1__SqlRequest *request = message;
    if ((size_t)request->format >= G_N_ELEMENTS(printers)) {
        return tmk_fail(error, TMK_UNIMPLEMENTED, "this collector has no row format %d",
                        (int)request->format);
    }
    if (printers[request->format] == NULL) {
        return tmk_engine_query(engine, request, send_rows, NULL, error);
    }
    g_autoptr(GString) text = g_string_new(NULL);
    printing self = {.printer = printers[request->format], .text = text};
    bool done = tmk_engine_query(engine, request, print_rows, &self, error);
    if (done && self.printer->end != NULL) {
        self.printer->end(self.state, text);
        done = send_text(&self, (Telemark__V1__SqlResponse)TELEMARK__V1__SQL_RESPONSE__INIT, error);
    }
    g_clear_pointer(&self.state, self.printer->release);
    return done;
}

static bool send_metrics(const GString *text, void *data G_GNUC_UNUSED, GError **error)
{
    for (size_t sent = 0; sent < text->len; sent += PART_BYTES) {
        Telemark__V1__MetricsResponse part = TELEMARK__V1__METRICS_RESPONSE__INIT;
        part.text =
            (ProtobufCBinaryData){MIN(text->len - sent, PART_BYTES), (uint8_t *)text->str + sent};
        if (!send_response(&part.base, error)) {
            return false;
        }
    }
    return true;
}

static bool read_metrics(tmk_session *session, const void *request, GError **error)
{
    return tmk_expose_metrics(session->catalog, request, session->now_ns, send_metrics, NULL,
                              error);
}

static bool expose_metrics(tmk_engine *engine, const void *request, GError **error)
{
    return tmk_engine_read(engine, read_metrics, request, error);
}

static const struct {
    const ProtobufCMessageDescriptor *request;
    bool (*run)(tmk_engine *engine, const void *request, GError **error);
} jobs[] = {
    {&telemark__v1__sql_request__descriptor, run_sql},
    {&telemark__v1__export_request__descriptor, export_trace},
    {&telemark__v1__metrics_request__descriptor, expose_metrics},
};

uint16_t tmk_worker_job_for(const ProtobufCMessageDescriptor *request)
{
    for (size_t job = 0; job < G_N_ELEMENTS(jobs); job++) {
        if (jobs[job].request == request) {
            return (uint16_t)job;
        }
    }
    g_assert_not_reached();
}

bool tmk_worker_do(tmk_engine *engine, uint16_t job, GBytes *request, GError **error)
{
    void *message = tmk_message_unpack(jobs[job].request, g_bytes_get_data(request, NULL),
                                       g_bytes_get_size(request), error);
    bool done = message != NULL && jobs[job].run(engine, message, error);
    tmk_message_free(message);
    return done;
}
