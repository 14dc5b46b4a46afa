#include "tests/fuzz/sample_store.h"

#include "base/clock.h"
#include "query/cli/cells.h"
#include "query/formats/export.h"
#include "storage/check.h"
#include "telemark/v1/ingest.pb-c.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/sample.h"

#include <stdio.h>

const char *const sample_queries[] = {
    "SELECT * FROM samples",
    "SELECT * FROM samples WHERE name GLOB 's.l*' AND tile = 'a' AND ts > 5 AND host IN ('h', 'i')",
    "SELECT * FROM series('s.total', '1m')",
    "SELECT * FROM series('s.level', '1h', 0, now(), 'host')",
    "SELECT * FROM series('s.change', '10s')",
    "SELECT * FROM span_stats()",
    "SELECT * FROM spans",
    "SELECT * FROM spans WHERE id = 3 AND name = 'n'",
    "SELECT * FROM links",
    "SELECT * FROM hosts, gaps, clocks, store",
    NULL,
};

static tmk_store_time now;
static bool must_be_sound;

static void complain(const char *what)
{
    if (must_be_sound) {
        g_error("a sound store gave: %s", what);
    }
}

static void settle(bool succeeded, GError **error)
{
    if (*error != NULL) {
        complain((*error)->message);
    }
    fuzz_outcome(succeeded, error);
}

tmk_store *sample_store_open(void)
{
    const tmk_store_settings settings = {.compact_after_ns = TMK_MINUTE,
                                         .compact_after_bytes = 1 << 20};
    now = (tmk_store_time){.wall_ns = 1700000000 * TMK_SECOND, .boot_ns = TMK_HOUR};
    g_autoptr(GError) error = NULL;
    tmk_store *store = tmk_store_open(SAMPLE_STORE, &settings, now, &error);
    g_assert_no_error(error);
    return store;
}

static bool add(tmk_store *store, typeof(tmk_store_add_batch) *function, ProtobufCBinaryData bytes)
{
    g_autoptr(GError) error = NULL;
    g_auto(tmk_receipt) receipt = {0};
    function(store, bytes.data, bytes.len, &receipt, &error);
    g_assert_no_error(error);
    g_assert(receipt.outcome != TMK_REFUSED || *receipt.reason != '\0');
    return receipt.outcome == TMK_STORED;
}

bool sample_store_publish(tmk_store *store, const uint8_t *data, size_t size)
{
    Telemark__V1__PublishRequest *request =
        tmk_message_unpack(&telemark__v1__publish_request__descriptor, data, size, NULL);
    if (request == NULL) {
        return false;
    }
    g_assert(tmk_store_begin(store, now, NULL));
    tmk_store_use_clock(store, request->clock);
    tmk_store_begin_call(store, request->sender);
    bool stored = false;
    for (size_t i = 0; i < request->n_layouts; i++) {
        stored |= add(store, tmk_store_add_layout, request->layouts[i]);
    }
    for (size_t i = 0; i < request->n_batches; i++) {
        stored |= add(store, tmk_store_add_batch, request->batches[i]);
    }
    g_assert(tmk_store_end_call(store, request->caught_up, NULL) && tmk_store_commit(store, NULL));
    tmk_message_free(request);
    return stored;
}

static bool pass(tmk_store *store, int64_t duration_ns)
{
    now.wall_ns += duration_ns;
    now.boot_ns += duration_ns;
    for (bool more = true; more;) {
        g_autoptr(GError) error = NULL;
        if (!fuzz_outcome(tmk_store_upkeep_step(store, now, &more, &error), &error)) {
            return false;
        }
    }
    return true;
}

bool sample_store_age(tmk_store *store)
{
    return pass(store, 2 * TMK_MINUTE) && pass(store, 24 * TMK_HOUR);
}

static void fill(void)
{
    g_autoptr(tmk_store) store = sample_store_open();
    for (uint64_t sequence = 1; sequence <= 3; sequence++) {
        g_autoptr(GBytes) request = sample_request(sequence, true, true);
        g_assert(sample_store_publish(store, g_bytes_get_data(request, NULL),
                                      g_bytes_get_size(request)));
        if (sequence == 1) {
            g_assert(sample_store_age(store));
        } else if (sequence == 2) {
            g_assert(pass(store, 2 * TMK_MINUTE));
        }
    }
}

GBytes *sample_store_make(void)
{
    fill();
    char *bytes;
    size_t size;
    g_assert(g_file_get_contents(SAMPLE_STORE, &bytes, &size, NULL));
    sample_store_read(true);
    return g_bytes_new_take(bytes, size);
}

void sample_store_restore(GBytes *file)
{
    (void)remove(SAMPLE_STORE "-wal");
    (void)remove(SAMPLE_STORE "-shm");
    fuzz_write(SAMPLE_STORE, g_bytes_get_data(file, NULL), (gssize)g_bytes_get_size(file));
}

static bool show(const Telemark__V1__SqlResponse *part, G_GNUC_UNUSED void *data,
                 G_GNUC_UNUSED GError **error)
{
    for (size_t i = 0; i < part->n_warnings; i++) {
        if (strstr(part->warnings[i], "damaged") != NULL) {
            complain(part->warnings[i]);
        }
    }
    g_autoptr(tmk_cells) cells = tmk_cells_new(part->columns, part->n_columns);
    for (size_t i = 0; i < part->n_units; i++) {
        tmk_cells_add_unit(cells, part->units[i]);
    }
    for (size_t row = 0; row < MIN(part->n_rows, 3); row++) {
        for (size_t column = 0; column < part->n_columns; column++) {
            g_free(tmk_cells_text(cells, part->rows[row], column));
        }
    }
    return true;
}

void sample_store_query(tmk_engine *engine, const char *sql)
{
    g_autoptr(GError) error = NULL;
    Telemark__V1__SqlRequest request = TELEMARK__V1__SQL_REQUEST__INIT;
    request.sql = (char *)sql;
    settle(tmk_engine_query(engine, &request, show, NULL, &error), &error);
}

static bool query(void *engine, const Telemark__V1__SqlRequest *request, tmk_result_sink sink,
                  void *data, GError **error)
{
    return tmk_engine_query(engine, request, sink, data, error);
}

static bool discard(G_GNUC_UNUSED void *destination, G_GNUC_UNUSED const char *bytes,
                    G_GNUC_UNUSED size_t size, G_GNUC_UNUSED GError **error)
{
    return true;
}

static void export_as(tmk_engine *engine, const tmk_export_format *format)
{
    g_autoptr(GError) error = NULL;
    const tmk_export_request request = {.format = format,
                                        .since = INT64_MIN,
                                        .until = INT64_MAX,
                                        .host_glob = "*",
                                        .counter_glob = "*",
                                        .query = query,
                                        .source = engine,
                                        .write = discard};
    g_autoptr(tmk_export_result) result = tmk_export(&request, &error);
    settle(result != NULL, &error);
}

static bool note_fault(const Telemark__V1__CheckStoreResponse *part, G_GNUC_UNUSED void *data,
                       G_GNUC_UNUSED GError **error)
{
    if (part->fault != NULL) {
        complain(part->fault->piece);
    }
    return true;
}

void sample_store_read(bool sound)
{
    must_be_sound = sound;
    g_autoptr(GError) error = NULL;
    g_autoptr(tmk_engine) engine = tmk_engine_open(SAMPLE_STORE, &error);
    g_assert_no_error(error);
    for (const char *const *sql = sample_queries; *sql != NULL; sql++) {
        sample_store_query(engine, *sql);
    }
    export_as(engine, &tmk_export_perfetto);
    export_as(engine, &tmk_export_chrome);
    settle(tmk_check_store(SAMPLE_STORE, true, note_fault, NULL, &error), &error);
    must_be_sound = false;
}
