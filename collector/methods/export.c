#include "collector/methods/method.h"

#include "collector/worker_channel.h"
#include "query/formats/export.h"

static bool send_trace(void *data G_GNUC_UNUSED, const char *bytes, size_t size, GError **error)
{
    for (size_t sent = 0; sent < size; sent += TMK_WORKER_PART_BYTES) {
        Telemark__V1__ExportResponse part = TELEMARK__V1__EXPORT_RESPONSE__INIT;
        part.data =
            (ProtobufCBinaryData){MIN(size - sent, TMK_WORKER_PART_BYTES), (uint8_t *)bytes + sent};
        if (!tmk_worker_reply(&part.base, error)) {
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
    return tmk_worker_reply(&last.base, error);
}

const tmk_method tmk_method_export = {
    .service = &telemark__v1__query__descriptor,
    .name = "Export",
    .roles = TMK_FOR_READ,
    .query = export_trace,
};
