/* What the store's writer refuses, and that a refusal changes nothing. */
#include "schema/limits.h"
#include "tests/unit/storage/scratch_store.h"
#include "tests/unit/unit.h"

#include <unistd.h>

static GBytes *read_file(const char *path)
{
    char *contents = NULL;
    size_t size = 0;
    assert_true(g_file_get_contents(path, &contents, &size, NULL));
    return g_bytes_new_take(contents, size);
}

static void assert_open_refused(const char *path, const char *part)
{
    g_autoptr(GError) error = NULL;
    assert_null(tmk_store_open(path, &scratch_settings, (tmk_store_time){0}, &error));
    assert_contains(error->message, path);
    assert_contains(error->message, part);
}

static void assert_refused_untouched(const char *path, const char *part)
{
    g_autoptr(GBytes) before = read_file(path);
    assert_open_refused(path, part);
    g_autoptr(GBytes) after = read_file(path);
    assert_true(g_bytes_equal(before, after));
}

static void a_second_writer_is_refused_until_the_first_closes(G_GNUC_UNUSED void **state)
{
    g_autoptr(scratch_store) store = scratch_store_new();
    g_autofree char *alias = g_build_filename(store->folder, "alias.db", NULL);
    assert_int_equal(symlink(store->path, alias), 0);
    assert_open_refused(store->path, "another");
    assert_open_refused(alias, "another");
    scratch_store_reopen(store);
}

static void a_file_that_is_not_a_store_is_left_alone(G_GNUC_UNUSED void **state)
{
    g_autoptr(scratch_store) store = scratch_store_new();
    g_autofree char *path = g_build_filename(store->folder, "other", NULL);
    scratch_file_run(path, "CREATE TABLE accounts(name)");
    assert_refused_untouched(path, "not a Telemark store");

    static const size_t sizes[] = {1, 100, 10000};
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        g_autofree char *text = g_strnfill(sizes[i], 'x');
        assert_true(g_file_set_contents(path, text, -1, NULL));
        assert_refused_untouched(path, "not a Telemark store");
    }
}

static void a_store_of_a_newer_format_is_left_alone(G_GNUC_UNUSED void **state)
{
    g_autoptr(scratch_store) store = scratch_store_new();
    g_clear_pointer(&store->writer, tmk_store_close);
    scratch_file_run(store->path, "PRAGMA user_version = 1000");
    assert_refused_untouched(store->path, "upgrade");
}

static scratch_store *store_with_layouts(const fleet_history *history)
{
    scratch_store *store = scratch_store_new();
    scratch_store_add_layouts(store, history);
    return store;
}

static void assert_no_rows(const scratch_store *store, const char *sql)
{
    sqlite3 *db = NULL;
    sqlite3_stmt *rows = NULL;
    assert_int_equal(sqlite3_open(store->path, &db), SQLITE_OK);
    assert_int_equal(sqlite3_prepare_v2(db, sql, -1, &rows, NULL), SQLITE_OK);
    assert_int_equal(sqlite3_step(rows), SQLITE_DONE);
    sqlite3_finalize(rows);
    sqlite3_close(db);
}

static void assert_empty(const scratch_store *store)
{
    assert_no_rows(store, "SELECT * FROM store WHERE hosts + batches + samples + records"
                          " + journal_bytes + chunks > 0");
}

enum {
    NO_ORIGIN,
    NO_HOST,
    LONG_HOST,
    SHORT_AGENT_ID,
    NO_SEQUENCE,
    CUT_FRAMES,
    CUT_TIMELINE,
    TOO_LARGE,
    FLAWS
};

static GBytes *with_flaw(GBytes *good, int flaw)
{
    g_autoptr(Telemark__V1__Batch) unpacked =
        tmk_message_unpack(&telemark__v1__batch__descriptor, g_bytes_get_data(good, NULL),
                           g_bytes_get_size(good), NULL);
    g_autofree char *filler = g_strnfill(TMK_MAX_BATCH_BYTES, 'x');
    Telemark__V1__HostInfo info = TELEMARK__V1__HOST_INFO__INIT;
    info.kernel = filler;
    Telemark__V1__Batch batch = *unpacked;
    Telemark__V1__Origin origin = *batch.origin;
    ProtobufCBinaryData block = batch.timeline[0];
    batch.timeline = &block;

    batch.origin = flaw == NO_ORIGIN ? NULL : &origin;
    origin.host = flaw == NO_HOST ? "" : origin.host;
    origin.host = flaw == LONG_HOST ? strchr(filler, '\0') - TMK_MAX_NAME_BYTES - 1 : origin.host;
    origin.agent_id.len -= flaw == SHORT_AGENT_ID;
    batch.sequence = flaw == NO_SEQUENCE ? 0 : batch.sequence;
    batch.frames.len -= flaw == CUT_FRAMES;
    block.len -= flaw == CUT_TIMELINE;
    batch.host_info = flaw == TOO_LARGE ? &info : NULL;
    return tmk_message_pack(&batch.base);
}

static void a_malformed_batch_stores_nothing_and_keeps_its_name_free(G_GNUC_UNUSED void **state)
{
    g_autoptr(fleet_history) history = history_new(1, 60);
    g_autoptr(scratch_store) store = store_with_layouts(history);
    GBytes *good = history->batches->pdata[0];
    for (int flaw = 0; flaw < FLAWS; flaw++) {
        g_autoptr(GBytes) bad = with_flaw(good, flaw);
        assert_int_equal(scratch_store_add_batch(store, bad), TMK_REFUSED);
    }
    g_autoptr(GBytes) text = g_bytes_new_static("GET / HTTP/1.1", 14);
    assert_int_equal(scratch_store_add_batch(store, text), TMK_REFUSED);
    assert_int_equal(scratch_store_add_layout(store, text), TMK_REFUSED);
    assert_empty(store);
    assert_int_equal(scratch_store_add_batch(store, good), TMK_STORED);
}

/* Such a layout's hash could not be told from what the store keeps, so `check` called it damaged.
 */
static void a_layout_has_one_packed_form(G_GNUC_UNUSED void **state)
{
    const struct {
        const char *bytes;
        tmk_outcome outcome;
    } forms[] = {
        {"\x0a\x08\x0a\x01s\x1a\x03\x0a\x01v\x12\x01t", TMK_STORED},
        {"\x12\x01t\x0a\x08\x0a\x01s\x1a\x03\x0a\x01v", TMK_REFUSED},
        {"\x0a\x08\x0a\x01s\x1a\x03\x0a\x01v\x12\x01t\x18\x01", TMK_REFUSED},
        {"\x0a\x0a\x0a\x01s\x1a\x03\x0a\x01v\x78\x01\x12\x01t", TMK_STORED}, /* A later Space. */
    };
    g_autoptr(scratch_store) store = scratch_store_new();
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        g_autoptr(GBytes) layout = g_bytes_new_static(forms[i].bytes, strlen(forms[i].bytes));
        assert_int_equal(scratch_store_add_layout(store, layout), forms[i].outcome);
    }
}

static void a_batch_waits_for_its_layouts(G_GNUC_UNUSED void **state)
{
    g_autoptr(fleet_history) history = history_new(1, 60);
    g_autoptr(scratch_store) store = scratch_store_new();
    assert_int_equal(scratch_store_add_batch(store, history->batches->pdata[0]), TMK_NEEDS_LAYOUTS);
    assert_empty(store);
}

static void what_was_not_committed_may_be_sent_again(G_GNUC_UNUSED void **state)
{
    g_autoptr(fleet_history) history = history_new(1, 60);
    g_autoptr(scratch_store) store = store_with_layouts(history);
    GBytes *batch = history->batches->pdata[0];
    g_auto(tmk_receipt) receipt = {0};
    assert_true(tmk_store_begin(store->writer, store->now, NULL));
    assert_true(tmk_store_add_batch(store->writer, g_bytes_get_data(batch, NULL),
                                    g_bytes_get_size(batch), &receipt, NULL));
    scratch_store_reopen(store);
    assert_empty(store);
    assert_int_equal(scratch_store_add_batch(store, batch), TMK_STORED);
}

/* A changed byte may leave a valid batch. If the store takes it, it must be able to compact it. */
static void damaged_batches_never_stop_compaction(G_GNUC_UNUSED void **state)
{
    g_autoptr(fleet_history) history = history_new(history_seed(), 600);
    g_autoptr(scratch_store) store = store_with_layouts(history);
    g_autoptr(GRand) random = g_rand_new_with_seed(history_seed());
    int outcomes[TMK_REFUSED + 1] = {0};
    assert_true(tmk_store_begin(store->writer, store->now, NULL));
    for (int i = 0; i < 2000; i++) {
        GBytes *batch = history->batches->pdata[i % history->batches->len];
        size_t size = g_bytes_get_size(batch);
        g_autofree uint8_t *bytes = g_memdup2(g_bytes_get_data(batch, NULL), size);
        for (int left = 0; left < 6; left++) {
            uint8_t mask = 1 << g_rand_int_range(random, 0, 8);
            bytes[g_rand_int_range(random, 0, (int)size)] ^= mask;
        }
        g_auto(tmk_receipt) receipt = {0};
        assert_true(tmk_store_add_batch(store->writer, bytes, size, &receipt, NULL));
        outcomes[receipt.outcome]++;
    }
    assert_true(tmk_store_commit(store->writer, NULL));
    assert_true(outcomes[TMK_STORED] > 0 && outcomes[TMK_REFUSED] > 0);
    scratch_store_tidy(store);
    assert_no_rows(store, "SELECT * FROM store WHERE journal_bytes > 0 OR chunks = 0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_second_writer_is_refused_until_the_first_closes),
        cmocka_unit_test(a_file_that_is_not_a_store_is_left_alone),
        cmocka_unit_test(a_store_of_a_newer_format_is_left_alone),
        cmocka_unit_test(a_malformed_batch_stores_nothing_and_keeps_its_name_free),
        cmocka_unit_test(a_layout_has_one_packed_form),
        cmocka_unit_test(a_batch_waits_for_its_layouts),
        cmocka_unit_test(what_was_not_committed_may_be_sent_again),
        cmocka_unit_test(damaged_batches_never_stop_compaction),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
