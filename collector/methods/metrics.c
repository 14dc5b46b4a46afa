#include "collector/methods/method.h"

#include "collector/worker_channel.h"
#include "query/prometheus/exposition.h"

static bool send_metrics(const GString *text, void *data G_GNUC_UNUSED, GError **error)
{
    for (size_t sent = 0; sent < text->len; sent += TMK_WORKER_PART_BYTES) {
        Telemark__V1__MetricsResponse part = TELEMARK__V1__METRICS_RESPONSE__INIT;
        part.text = (ProtobufCBinaryData){MIN(text->len - sent, TMK_WORKER_PART_BYTES),
                                          (uint8_t *)text->str + sent};
        if (!tmk_worker_reply(&part.base, error)) {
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

const tmk_method tmk_method_metrics = {
    .service = &telemark__v1__query__descriptor,
    .name = "Metrics",
    .roles = TMK_FOR_READ,
    .query = expose_metrics,
};
