/* Damage on the disk costs the piece that it hit, and is never silent. */
#include "tests/unit/unit.h"

#include "tests/unit/sql/answer.h"
#include "tests/unit/storage/scratch_store.h"

enum {
    TICKS = 300
};

#define SPOIL " SET body = " SCRATCH_SPOILED("body")

typedef struct {
    int64_t rows;
    char *warnings;
} outcome;

static bool gather(const Telemark__V1__SqlResponse *part, void *data, G_GNUC_UNUSED GError **error)
{
    outcome *result = data;
    if (part->n_rows > 0) {
        result->rows = part->rows[0]->values[0]->integer;
    }
    if (part->n_warnings > 0) {
        result->warnings = g_strdup(part->warnings[0]);
    }
    return true;
}

/* Runs a count, which must warn of `damage`, or of nothing if that is NULL. */
static int64_t count(const scratch_store *store, const char *sql, const char *damage)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(tmk_engine) engine = tmk_engine_open(store->path, &error);
    assert_no_error(error);
    Telemark__V1__SqlRequest request = TELEMARK__V1__SQL_REQUEST__INIT;
    request.sql = (char *)sql;
    outcome result = {0};
    tmk_engine_query(engine, &request, gather, &result, &error);
    assert_no_error(error);
    g_autofree char *warnings = result.warnings;
    if (damage != NULL) {
        assert_contains(warnings, damage);
    } else {
        assert_null(warnings);
    }
    return result.rows;
}

static void a_damaged_frame_chunk_costs_no_other_space(G_GNUC_UNUSED void **state)
{
    g_autoptr(fleet_history) history = history_new(history_seed(), TICKS);
    g_autoptr(scratch_store) store = scratch_store_live(history, LIFE_TIDIED);
    int64_t all = count(store, "SELECT count(*) FROM samples", NULL);
    int64_t solo = count(store, "SELECT count(*) FROM samples WHERE name = 'solo'", NULL);
    assert_true(solo > 0);
    scratch_file_run(store->path,
                     "UPDATE tmk_frame_chunks" SPOIL
                     " WHERE space IN (SELECT id FROM tmk_spaces WHERE name = 'solo')");
    assert_int_equal(count(store, "SELECT count(*) FROM samples", "frame chunk"), all - solo);
}

static void a_damaged_timeline_chunk_costs_its_own_records(G_GNUC_UNUSED void **state)
{
    g_autoptr(fleet_history) history = history_new(history_seed(), TICKS);
    g_autoptr(scratch_store) store = scratch_store_live(history, LIFE_TIDIED);
    int64_t others =
        count(store,
              "SELECT count(*) FROM events WHERE host != (SELECT name FROM tmk_hosts WHERE id = 1)",
              NULL);
    assert_in_range(others, 1, count(store, "SELECT count(*) FROM events", NULL) - 1);
    scratch_file_run(store->path, "UPDATE tmk_timeline_chunks" SPOIL " WHERE host = 1");
    assert_int_equal(count(store, "SELECT count(*) FROM events", "timeline chunk"), others);
}

static void a_damaged_journal_entry_becomes_a_gap(G_GNUC_UNUSED void **state)
{
    g_autoptr(fleet_history) history = history_new(history_seed(), TICKS);
    g_autoptr(scratch_store) store = scratch_store_live(history, LIFE_JOURNALED);
    int64_t all = count(store, "SELECT count(*) FROM samples", NULL);
    scratch_file_run(store->path,
                     "UPDATE tmk_journal" SPOIL " WHERE id = (SELECT id FROM tmk_journal"
                     " WHERE kind = 0 ORDER BY length(body) DESC)");
    int64_t left = count(store, "SELECT count(*) FROM samples", "journal entry");
    assert_in_range(left, all / 2, all - 1);
    scratch_store_tidy(store);
    assert_int_equal(count(store, "SELECT count(*) FROM samples", NULL), left);
    assert_int_equal(count(store, "SELECT count(*) FROM gaps WHERE source = 'store'", NULL), 1);
}

static void compaction_passes_a_damaged_chunk_and_lists_it_once(G_GNUC_UNUSED void **state)
{
    g_autoptr(fleet_history) history = history_new(history_seed(), TICKS);
    g_autoptr(scratch_store) store = scratch_store_live(history, LIFE_RUNNING);
    scratch_file_run(store->path, "UPDATE tmk_frame_chunks" SPOIL);
    int64_t left = count(store, "SELECT count(*) FROM samples", "frame chunk");
    for (int i = 0; i < 2; i++) {
        scratch_store_tidy(store);
        assert_int_equal(count(store, "SELECT journal_bytes FROM store", NULL), 0);
        assert_int_equal(count(store, "SELECT count(*) FROM samples", "frame chunk"), left);
        assert_int_equal(count(store,
                               "SELECT count(*) > 0 AND count(*) = count(DISTINCT reason) FROM gaps"
                               " WHERE source = 'store'",
                               NULL),
                         1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_damaged_frame_chunk_costs_no_other_space),
        cmocka_unit_test(a_damaged_timeline_chunk_costs_its_own_records),
        cmocka_unit_test(a_damaged_journal_entry_becomes_a_gap),
        cmocka_unit_test(compaction_passes_a_damaged_chunk_and_lists_it_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
