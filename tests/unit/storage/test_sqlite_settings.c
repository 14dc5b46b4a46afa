/* SQLite's defaults that would hurt a store, and what the writer has in their place. */
#include "storage/writer.h"
#include "tests/unit/storage/scratch_store.h"
#include "tests/unit/unit.h"

static void the_writer_keeps_none_of_the_harmful_defaults(G_GNUC_UNUSED void **state)
{
    g_autoptr(scratch_store) store = scratch_store_new();
    scratch_store_reopen(store); /* Most of them do not last in the file. */
    tmk_db *db = store->writer->db;
    assert_int_equal(tmk_db_run(db, "PRAGMA synchronous"), 2 /* FULL */);
    assert_int_equal(tmk_db_run(db, "PRAGMA auto_vacuum"), 2 /* INCREMENTAL */);
    assert_int_equal(tmk_db_run(db, "PRAGMA secure_delete"), 0);
    assert_int_equal(tmk_db_run(db, "PRAGMA max_page_count"), UINT32_MAX - 1);
    assert_in_range(tmk_db_run(db, "PRAGMA journal_size_limit"), 1,
                    tmk_store_wal_room(&store->settings) / 2);
    assert_true(tmk_db_check(db, NULL));
}

/* Otherwise a commit for a thousand hosts would write a page of the index for each. */
static void no_index_of_the_journal_starts_with_the_host(G_GNUC_UNUSED void **state)
{
    g_autoptr(scratch_store) store = scratch_store_new();
    tmk_db *db = store->writer->db;
    assert_int_equal(tmk_db_run(db, "SELECT min(c.seqno) FROM pragma_index_list('tmk_journal') i,"
                                    " pragma_index_info(i.name) c WHERE c.name = 'host'"),
                     1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_writer_keeps_none_of_the_harmful_defaults),
        cmocka_unit_test(no_index_of_the_journal_starts_with_the_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
