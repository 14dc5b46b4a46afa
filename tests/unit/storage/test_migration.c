/* The mechanism, on made-up formats. tests/e2e/test_formats.py opens files of the real ones. */
#include "tests/unit/unit.h"

#include "base/migration.h"
#include "storage/db.h"

#define TO_2 "ALTER TABLE t ADD COLUMN b DEFAULT 10"
#define TO_3 "UPDATE t SET b = b + a; -- A comment at the end."

static tmk_db *file_of_format(int version)
{
    tmk_db *db = tmk_db_open(NULL, SQLITE_OPEN_READWRITE, NULL);
    g_autofree char *script = g_strdup_printf(
        "CREATE TABLE t(a); INSERT INTO t VALUES(1); PRAGMA user_version = %d", version);
    tmk_db_script(db, script);
    assert_true(tmk_db_ok(db));
    return db;
}

static int migrate(tmk_db *db, const char *first, const char *second)
{
    return tmk_migrate(tmk_db_handle(db), (const char *[]){first, second, NULL});
}

static void each_step_runs_once_and_in_order(G_GNUC_UNUSED void **state)
{
    g_autoptr(tmk_db) oldest = file_of_format(1);
    g_autoptr(tmk_db) upgraded_before = file_of_format(1);
    assert_int_equal(migrate(upgraded_before, TO_2, NULL), SQLITE_OK);
    tmk_db *const files[] = {oldest, upgraded_before, oldest};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        assert_int_equal(migrate(files[i], TO_2, TO_3), SQLITE_OK);
        assert_int_equal(tmk_db_run(files[i], "SELECT b FROM t"), 11);
        assert_int_equal(tmk_db_run(files[i], "PRAGMA user_version"), 3);
    }
}

static void a_step_that_fails_undoes_those_before_it(G_GNUC_UNUSED void **state)
{
    g_autoptr(tmk_db) db = file_of_format(1);
    assert_int_equal(migrate(db, TO_2, "DROP TABLE absent"), SQLITE_ERROR);
    assert_int_equal(tmk_db_run(db, "PRAGMA user_version"), 1);
    assert_int_equal(tmk_db_run(db, "SELECT count(*) FROM pragma_table_info('t')"), 1);
    assert_int_equal(migrate(db, TO_2, TO_3), SQLITE_OK);
}

static void a_new_or_newer_file_is_left_alone(G_GNUC_UNUSED void **state)
{
    for (int version = 0; version <= 4; version += 4) {
        g_autoptr(tmk_db) db = file_of_format(version);
        assert_int_equal(migrate(db, TO_2, TO_3), SQLITE_OK);
        assert_int_equal(tmk_db_run(db, "PRAGMA user_version"), version);
        assert_int_equal(tmk_db_run(db, "SELECT count(*) FROM pragma_table_info('t')"), 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_step_runs_once_and_in_order),
        cmocka_unit_test(a_step_that_fails_undoes_those_before_it),
        cmocka_unit_test(a_new_or_newer_file_is_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
