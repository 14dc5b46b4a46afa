#include "tests/unit/storage/scratch_store.h"

#include "base/clock.h"
#include "tests/unit/unit.h"

#include <glib/gstdio.h>

const tmk_store_settings scratch_settings = {.compact_after_ns = TMK_MINUTE,
                                             .compact_after_bytes = 64 << 20};

const char *const life_names[LIVES] = {"journaled", "running", "tidied", "restarted", "rolled"};

scratch_store *scratch_store_new(void)
{
    scratch_store *store = g_new0(scratch_store, 1);
    store->folder = g_dir_make_tmp("telemark-test-XXXXXX", NULL);
    assert_non_null(store->folder);
    store->path = g_build_filename(store->folder, "store.db", NULL);
    store->settings = scratch_settings;
    store->now = (tmk_store_time){.wall_ns = 1700000000 * TMK_SECOND, .boot_ns = TMK_HOUR};
    scratch_store_reopen(store);
    return store;
}

void scratch_store_free(scratch_store *store)
{
    g_clear_pointer(&store->writer, tmk_store_close);
    g_autoptr(GDir) folder = g_dir_open(store->folder, 0, NULL);
    for (const char *name; (name = g_dir_read_name(folder)) != NULL;) {
        g_autofree char *path = g_build_filename(store->folder, name, NULL);
        g_remove(path);
    }
    g_rmdir(store->folder);
    g_free(store->folder);
    g_free(store->path);
    g_free(store);
}

void scratch_store_reopen(scratch_store *store)
{
    g_autoptr(GError) error = NULL;
    g_clear_pointer(&store->writer, tmk_store_close);
    store->writer = tmk_store_open(store->path, &store->settings, store->now, &error);
    assert_no_error(error);
}

static void pass_time(scratch_store *store, int64_t duration_ns)
{
    store->now.wall_ns += duration_ns;
    store->now.boot_ns += duration_ns;
}

void scratch_store_wait(scratch_store *store, int64_t duration_ns)
{
    pass_time(store, duration_ns);
    for (bool more = true; more;) {
        g_autoptr(GError) error = NULL;
        tmk_store_upkeep_step(store->writer, store->now, &more, &error);
        assert_no_error(error);
    }
}

void scratch_store_tidy(scratch_store *store)
{
    g_autoptr(GError) error = NULL;
    tmk_store_tidy(store->writer, TMK_HOUR, &error);
    assert_no_error(error);
}

static void begin(scratch_store *store)
{
    g_autoptr(GError) error = NULL;
    tmk_store_begin(store->writer, store->now, &error);
    assert_no_error(error);
}

static void commit(scratch_store *store)
{
    g_autoptr(GError) error = NULL;
    tmk_store_commit(store->writer, &error);
    assert_no_error(error);
}

typedef bool (*adder)(tmk_store *, const uint8_t *, size_t, tmk_receipt *, GError **);

static void add(scratch_store *store, adder function, GBytes *message, tmk_receipt *receipt)
{
    g_autoptr(GError) error = NULL;
    function(store->writer, g_bytes_get_data(message, NULL), g_bytes_get_size(message), receipt,
             &error);
    assert_no_error(error);
    if (receipt->outcome == TMK_REFUSED) {
        assert_true(receipt->reason != NULL && *receipt->reason != '\0');
    }
}

static tmk_outcome add_alone(scratch_store *store, adder function, GBytes *message)
{
    g_auto(tmk_receipt) receipt = {0};
    begin(store);
    add(store, function, message, &receipt);
    commit(store);
    return receipt.outcome;
}

tmk_outcome scratch_store_add_layout(scratch_store *store, GBytes *layout)
{
    return add_alone(store, tmk_store_add_layout, layout);
}

tmk_outcome scratch_store_add_batch(scratch_store *store, GBytes *batch)
{
    return add_alone(store, tmk_store_add_batch, batch);
}

static void add_layout(G_GNUC_UNUSED void *hash, void *layout, void *store)
{
    g_auto(tmk_receipt) receipt = {0};
    add(store, tmk_store_add_layout, layout, &receipt);
    assert_int_not_equal(receipt.outcome, TMK_REFUSED);
}

void scratch_store_add_block(scratch_store *store, const char *host, uint64_t sequence,
                             const tmk_timeline *block)
{
    scratch_store_add_frames(store, host, sequence, NULL, block);
}

void scratch_store_add_frames(scratch_store *store, const char *host, uint64_t sequence,
                              GBytes *frames, const tmk_timeline *block)
{
    g_autoptr(GBytes) encoded = block != NULL ? tmk_timeline_encode(block) : g_bytes_new(NULL, 0);
    ProtobufCBinaryData timeline = tmk_message_borrow_bytes(encoded);
    uint8_t agent_id[16] = {0};
    Telemark__V1__Origin origin = TELEMARK__V1__ORIGIN__INIT;
    origin.agent_id = (ProtobufCBinaryData){sizeof agent_id, agent_id};
    origin.host = (char *)host;
    Telemark__V1__Batch batch = TELEMARK__V1__BATCH__INIT;
    batch.origin = &origin;
    batch.sequence = sequence;
    batch.frames = frames != NULL ? tmk_message_borrow_bytes(frames) : batch.frames;
    batch.n_timeline = block != NULL;
    batch.timeline = &timeline;
    g_autoptr(GBytes) packed = tmk_message_pack(&batch.base);
    assert_int_equal(scratch_store_add_batch(store, packed), TMK_STORED);
}

void scratch_store_add_layouts(scratch_store *store, const fleet_history *history)
{
    begin(store);
    g_hash_table_foreach(history->layouts, add_layout, store);
    commit(store);
}

/* Sends layouts only when the store asks for them. */
static void deliver(scratch_store *store, const fleet_history *history, GBytes *batch,
                    tmk_outcome expected)
{
    g_auto(tmk_receipt) receipt = {0};
    add(store, tmk_store_add_batch, batch, &receipt);
    if (receipt.outcome == TMK_NEEDS_LAYOUTS) {
        for (guint i = 0; i < receipt.missing_layouts->len; i++) {
            GBytes *layout = g_hash_table_lookup(
                history->layouts, &g_array_index(receipt.missing_layouts, uint64_t, i));
            assert_non_null(layout);
            add_layout(NULL, layout, store);
        }
        tmk_receipt_clear(&receipt);
        receipt = (tmk_receipt){0};
        add(store, tmk_store_add_batch, batch, &receipt);
    }
    assert_string_equal(receipt.reason != NULL ? receipt.reason : "", "");
    assert_int_equal(receipt.outcome, expected);
}

static void between_transactions(scratch_store *store, store_life life, GRand *random)
{
    if (life == LIFE_JOURNALED) {
        pass_time(store, TMK_SECOND);
        return;
    }
    if (life == LIFE_RESTARTED && one_in(random, 5)) {
        if (one_in(random, 3)) {
            scratch_store_tidy(store);
        }
        scratch_store_reopen(store);
    }
    int64_t unit_ns = life == LIFE_ROLLED ? TMK_MINUTE : TMK_SECOND;
    scratch_store_wait(store, g_rand_int_range(random, 0, 60) * unit_ns);
}

scratch_store *scratch_store_live(const fleet_history *history, store_life life)
{
    scratch_store *store = scratch_store_new();
    g_autoptr(GRand) random = g_rand_new_with_seed(life);
    g_autoptr(GHashTable) sent = g_hash_table_new(NULL, NULL);
    guint count = history->batches->len;
    for (guint next = 0; next < count;) {
        bool near_end = life != LIFE_RESTARTED && next > count - count / 5;
        between_transactions(store, near_end ? LIFE_JOURNALED : life, random);
        begin(store);
        for (int left = g_rand_int_range(random, 1, 2 + (int)count / 25); left > 0 && next < count;
             left--) {
            GBytes *batch = history->batches->pdata[next++];
            deliver(store, history, batch,
                    g_hash_table_add(sent, batch) ? TMK_STORED : TMK_DUPLICATE);
        }
        commit(store);
    }
    if (life == LIFE_TIDIED) {
        scratch_store_tidy(store);
        scratch_store_reopen(store);
    }
    return store;
}

void scratch_file_run(const char *path, const char *sql)
{
    sqlite3 *db = NULL;
    assert_int_equal(sqlite3_open(path, &db), SQLITE_OK);
    plain_run(db, "%s", sql);
    sqlite3_close(db);
}
