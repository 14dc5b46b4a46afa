#include "collector/worker_jobs.h"

#include "base/protobuf.h"
#include "query/formats/export.h"

#include <unistd.h>

enum {
    PART_BYTES = 128 << 10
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

static bool export_trace(tmk_engine *engine, const Telemark__V1__ExportRequest *asked,
                         GError **error)
{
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
                                  .hosts = (const char *const *)asked->hosts,
                                  .host_count = asked->n_hosts,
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

bool tmk_worker_do(tmk_engine *engine, tmk_worker_kind kind, GBytes *request, GError **error)
{
    bool is_sql = kind == TMK_WORKER_SQL;
    void *message = tmk_message_unpack(
        is_sql ? &telemark__v1__sql_request__descriptor : &telemark__v1__export_request__descriptor,
        g_bytes_get_data(request, NULL), g_bytes_get_size(request), error);
    bool done =
        message != NULL && (is_sql ? tmk_engine_query(engine, message, send_rows, NULL, error)
                                   : export_trace(engine, message, error));
    tmk_message_free(message);
    return done;
}
