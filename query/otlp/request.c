#include "query/otlp/request.h"

#include "rpc/transcode.h"
#include "tmk_otlp_proto.h"

static void *load_catalog(void *unused G_GNUC_UNUSED)
{
    return tmk_rpc_catalog_new(tmk_otlp_proto_descriptors, tmk_otlp_proto_descriptors_size, NULL);
}

static const tmk_rpc_catalog *catalog(void)
{
    static GOnce once = G_ONCE_INIT;
    return g_once(&once, load_catalog, NULL);
}

tmk_otlp_request *tmk_otlp_from_protobuf(GBytes *bytes, GError **error)
{
    return tmk_message_unpack(&telemark__otlp__export_request__descriptor,
                              g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), error);
}

static tmk_json_spelling spelling_of(const char *field)
{
    return g_str_has_suffix(field, "_id")      ? TMK_SPELT_IN_HEX
           : g_str_equal(field, "bytes_value") ? TMK_SPELT_IN_BASE64
                                               : TMK_SPELT_AS_TEXT;
}

static bool check_signal(const tmk_json *json, GError **error)
{
    static const char *const others[][3] = {{"resourceLogs", "resource_logs", "logs"},
                                            {"resourceMetrics", "resource_metrics", "metrics"}};
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
        if (tmk_json_member(json, others[i][0]) ?: tmk_json_member(json, others[i][1])) {
            return tmk_fail(error, TMK_INVALID_ARGUMENT,
                            "it holds OTLP %s, not traces; Telemark takes only spans",
                            others[i][2]);
        }
    }
    return true;
}

tmk_otlp_request *tmk_otlp_from_json(const char *text, size_t size, uint64_t *mended,
                                     GError **error)
{
    g_autoptr(tmk_json) json = tmk_json_parse_mending(text, (gssize)size, mended, error);
    if (json == NULL || !check_signal(json, error)) {
        return NULL;
    }
    tmk_json_dialect dialect = {.skips_unknown = true, .spelling_of = spelling_of};
    g_autoptr(GBytes) packed = tmk_rpc_from_json_tree(
        catalog(), telemark__otlp__export_request__descriptor.name, json, &dialect, error);
    return packed != NULL ? tmk_otlp_from_protobuf(packed, error) : NULL;
}

void tmk_otlp_append_json(GString *out, const ProtobufCMessage *message)
{
    g_autoptr(GBytes) packed = tmk_message_pack(message);
    tmk_rpc_to_json(catalog(), message->descriptor->name, packed, false,
                    &(tmk_json_writer){.out = out}, NULL);
}
