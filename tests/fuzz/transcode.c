/* `telemark call`: a server's description of itself, and messages to and from JSON. */
#include "tests/fuzz/fuzz.h"

#include "rpc/transcode.h"
#include "tests/fuzz/sample.h"
#include "tmk_rpc_services.h"
#include "tmk_schema_proto.h"

static const char *const types[] = {"telemark.v1.Batch", "telemark.v1.SqlResponse",
                                    "telemark.v1.Space"};

static tmk_rpc_catalog *own;

static void start(void)
{
    own =
        tmk_rpc_catalog_new(tmk_schema_proto_descriptors, tmk_schema_proto_descriptors_size, NULL);
    fuzz_seed(tmk_rpc_services_descriptors, tmk_rpc_services_descriptors_size);
    g_autoptr(GBytes) batch = sample_batch(1, false, false);
    fuzz_seed_bytes(batch);
    g_autoptr(GString) text = g_string_new(NULL);
    g_assert(tmk_rpc_to_json(own, types[0], batch, true, &(tmk_json_writer){.out = text}, NULL));
    FUZZ_SEED_TEXTS(
        text->str,
        "{\"rows\":[{\"values\":[{\"real\":\"NaN\"},{\"integer\":1e3},{\"blob\":\"YQ==\"}]}]}",
        "{\"streams\":[{\"kind\":1,\"presentation\":{\"min\":-0.5,\"colour\":7}}]}");
}

static bool to_json(const tmk_rpc_catalog *catalog, const char *type, GBytes *message)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    if (!fuzz_outcome(
            tmk_rpc_to_json(catalog, type, message, true, &(tmk_json_writer){.out = text}, &error),
            &error)) {
        return false;
    }
    g_bytes_unref(tmk_rpc_from_json(catalog, type, text->str, text->len, NULL));
    return true;
}

static void use_as_catalog(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(tmk_rpc_catalog) catalog = tmk_rpc_catalog_new(data, size, &error);
    if (!fuzz_outcome(catalog != NULL, &error)) {
        return;
    }
    g_autoptr(GBytes) message = g_bytes_new_static("\x08\x01\x0a\x02\x08\x01", 6);
    const GPtrArray *methods = tmk_rpc_catalog_methods(catalog);
    for (guint i = 0; i < methods->len; i++) {
        const tmk_rpc_signature *method = methods->pdata[i];
        g_free(tmk_rpc_catalog_describe(catalog, method));
        to_json(catalog, method->input, message);
        to_json(catalog, method->output, message);
    }
    fuzz_outcome(tmk_rpc_catalog_find(catalog, "check", &error) != NULL, &error);
}

static void run(const uint8_t *data, size_t size)
{
    use_as_catalog(data, size);
    g_autoptr(GBytes) bytes = g_bytes_new_static(data, size);
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        to_json(own, types[i], bytes);
        g_autoptr(GError) error = NULL;
        g_autoptr(GBytes) packed =
            tmk_rpc_from_json(own, types[i], (const char *)data, size, &error);
        g_assert(!fuzz_outcome(packed != NULL, &error) || to_json(own, types[i], packed));
    }
}

const fuzz_target fuzz_transcode = {.name = "transcode", .start = start, .run = run};
