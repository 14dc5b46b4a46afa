/* SQL's functions, and what the engine refuses. */
#include "base/clock.h"
#include "tests/unit/sql/answer.h"
#include "tests/unit/storage/scratch_store.h"
#include "tests/unit/unit.h"

typedef struct {
    scratch_store *store;
    tmk_engine *engine;
} fixture;

static int set_up(void **state)
{
    g_autoptr(fleet_history) history = history_new(1, 60);
    g_autoptr(GError) error = NULL;
    fixture *f = g_new0(fixture, 1);
    f->store = scratch_store_live(history, LIFE_RUNNING);
    f->engine = tmk_engine_open(f->store->path, &error);
    assert_no_error(error);
    *state = f;
    return 0;
}

static int tear_down(void **state)
{
    fixture *f = *state;
    if (f != NULL) {
        tmk_engine_close(f->engine);
        scratch_store_free(f->store);
        g_free(f);
    }
    return 0;
}

static tmk_engine *engine_of(void **state)
{
    return ((fixture *)*state)->engine;
}

static void durations_and_buckets_are_nanoseconds(void **state)
{
    tmk_engine *engine = engine_of(state);
    assert_answer(engine, "SELECT ns('10ms'), ns('1.5 s'), ns('2h'), ns(NULL)",
                  "10000000,1500000000,7200000000000,NULL");
    assert_answer(engine, "SELECT bucket(ns('119s'), '1m'), bucket(ns('2m'), '1m'), bucket(7, 5)",
                  "60000000000,120000000000,5");
    assert_answer(engine, "SELECT bucket(-1, '1s'), bucket(-5, 5), bucket(NULL, '1s')",
                  "-1000000000,-5,NULL");
    assert_refused(engine, "SELECT ns('soon')", "soon");
    assert_refused(engine, "SELECT bucket(1, 0)", "");
}

static void now_is_fixed_for_one_query_only(void **state)
{
    tmk_engine *engine = engine_of(state);
    assert_answer(engine, "SELECT count(DISTINCT now() + ts - ts), now() - ago('5m') FROM samples",
                  "1,300000000000");
    int64_t before = tmk_clock_wall_ns();
    g_autoptr(sql_answer) answer = answer_from_engine(engine, "SELECT now()", NULL);
    assert_in_range(g_array_index(answer->values, answer_value, 0).integer, before,
                    tmk_clock_wall_ns());
}

static void iso_writes_utc(void **state)
{
    assert_answer(engine_of(state), "SELECT iso(1772373787250000000), iso(-750000000), iso(NULL)",
                  "'2026-03-01T14:03:07.250Z','1969-12-31T23:59:59.250Z',NULL");
}

static void percentiles_interpolate_and_ignore_null(void **state)
{
    tmk_engine *engine = engine_of(state);
    assert_answer(engine,
                  "WITH t(x) AS (VALUES (40), (NULL), (10), (30), (20)) SELECT percentile(x, 0),"
                  " percentile(x, 50), percentile(x, 75), percentile(x, 100) FROM t",
                  "10,25,32.5,40");
    assert_answer(engine, "SELECT percentile(7, 99), percentile(NULL, 50)", "7,NULL");
    assert_answer(engine, "SELECT percentile(1, 50) WHERE 0", "NULL");
    assert_answer(engine,
                  "WITH t(x) AS (VALUES (1), (9e999)) SELECT percentile(x, 0),"
                  " percentile(x, 100) FROM t",
                  "1,inf");
    assert_refused(engine, "SELECT percentile(1, 101)", "100");
}

static void sqlites_own_functions_work(void **state)
{
    assert_answer(engine_of(state),
                  "WITH RECURSIVE t(x) AS (SELECT 1 UNION ALL SELECT x + 3 FROM t WHERE x < 4)"
                  " SELECT sqrt(x), lag(x) OVER (ORDER BY x), date(0, 'unixepoch'),"
                  " (SELECT sum(value) FROM json_each('[1, 2]')) FROM t",
                  "1,NULL,'1970-01-01',3; 2,1,'1970-01-01',3");
}

static void an_unknown_name_suggests_the_nearest(void **state)
{
    tmk_engine *engine = engine_of(state);
    assert_refused(engine, "SELECT * FROM sampels", "samples");
    assert_refused(engine, "SELECT categry FROM spans", "category");
    assert_refused(engine, "SELECT percentil(1, 2)", "percentile");
}

static void text_for_a_time_or_a_duration_is_warned_of(void **state)
{
    static const char *const cases[][2] = {
        {"SELECT 1 FROM spans WHERE dur > '10ms'", "compare it with ns('10ms')"},
        {"SELECT 1 FROM samples WHERE ts > datetime('now')", "compare it with ago('10m')"},
        {"SELECT 1 FROM spans WHERE dur > '10' AND ts < 0.5", NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(sql_answer) answer = answer_from_engine(engine_of(state), cases[i][0], NULL);
        if (cases[i][1] != NULL) {
            assert_contains(answer->warning, cases[i][1]);
        } else {
            assert_null(answer->warning);
        }
    }
}

static void a_join_gets_new_rows_for_each_new_argument(void **state)
{
    assert_answer(engine_of(state),
                  "SELECT t.host FROM json_each('[\"alpha\", \"Alpha\", \"Alpha\", \"7\"]') j,"
                  " timelines(j.value) t",
                  "'alpha'; 'Alpha'; 'Alpha'; '7'");
}

static void sql_can_only_read(void **state)
{
    fixture *f = *state;
    g_autofree char *other = g_build_filename(f->store->folder, "other.db", NULL);
    g_autofree char *attach = g_strdup_printf("ATTACH '%s' AS other", other);
    g_autofree char *vacuum = g_strdup_printf("VACUUM INTO '%s'", other);
    const char *const statements[] = {
        attach,
        vacuum,
        "DELETE FROM samples",
        "DELETE FROM hosts",
        "CREATE TABLE t(x)",
        "CREATE TEMP TABLE t(x)",
        "CREATE TEMP VIEW v AS SELECT 1",
        "DROP VIEW hosts",
        "PRAGMA user_version = 9",
        "PRAGMA query_only = 0",
        "SELECT * FROM pragma_database_list",
        "BEGIN",
        "SAVEPOINT s",
        "SELECT 1; SELECT 2",
        "SELECT * FROM dbstat",
        "SELECT fts3_tokenizer('simple')",
        "SELECT load_extension('none')",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(statements); i++) {
        assert_refused(f->engine, statements[i], "");
    }
    assert_false(g_file_test(other, G_FILE_TEST_EXISTS));
    assert_answer(f->engine, "SELECT count(*) FROM hosts; -- It still works.", "4");
}

static bool interrupt(G_GNUC_UNUSED const Telemark__V1__SqlResponse *part, void *engine,
                      G_GNUC_UNUSED GError **error)
{
    tmk_engine_interrupt(engine);
    return true;
}

static void an_endless_result_streams_until_it_is_interrupted(void **state)
{
    tmk_engine *engine = engine_of(state);
    g_autoptr(GError) error = NULL;
    Telemark__V1__SqlRequest request = TELEMARK__V1__SQL_REQUEST__INIT;
    request.sql = "WITH RECURSIVE t(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM t) SELECT x FROM t";
    assert_false(tmk_engine_query(engine, &request, interrupt, engine, &error));
    assert_int_equal(error->code, TMK_CANCELLED);
    assert_answer(engine, "SELECT count(*) > 0 FROM samples", "1");
}

static void an_open_engine_sees_each_commit(G_GNUC_UNUSED void **state)
{
    g_autoptr(fleet_history) history = history_new(2, 60);
    g_autoptr(scratch_store) store = scratch_store_new();
    g_autoptr(tmk_engine) engine = tmk_engine_open(store->path, NULL);
    const char *sql = "SELECT (SELECT count(*) FROM samples), (SELECT count(*) FROM spans)";
    assert_answer(engine, sql, "0,0");

    scratch_store_add_layouts(store, history);
    for (guint i = 0; i < history->batches->len; i++) {
        scratch_store_add_batch(store, history->batches->pdata[i]);
    }
    g_autoptr(sql_answer) counts = answer_from_plain(history->plain, sql);
    g_autofree char *expected = answer_to_text(counts);
    assert_answer(engine, sql, expected);
    scratch_store_tidy(store);
    assert_answer(engine, sql, expected);
}

static void only_a_store_of_a_known_format_is_read(G_GNUC_UNUSED void **state)
{
    g_autoptr(scratch_store) store = scratch_store_new();
    g_clear_pointer(&store->writer, tmk_store_close);
    g_autofree char *other = g_build_filename(store->folder, "other", NULL);
    g_autoptr(GError) missing = NULL;
    assert_null(tmk_engine_open(other, &missing));
    assert_contains(missing->message, other);
    assert_false(g_file_test(other, G_FILE_TEST_EXISTS));

    g_autoptr(GError) foreign = NULL;
    assert_true(g_file_set_contents(other, "These are notes, and they matter.\n", -1, NULL));
    assert_null(tmk_engine_open(other, &foreign));
    assert_contains(foreign->message, "not a Telemark store");

    g_autoptr(GError) newer = NULL;
    scratch_file_run(store->path, "PRAGMA user_version = 1000");
    assert_null(tmk_engine_open(store->path, &newer));
    assert_contains(newer->message, "upgrade");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_and_buckets_are_nanoseconds),
        cmocka_unit_test(now_is_fixed_for_one_query_only),
        cmocka_unit_test(iso_writes_utc),
        cmocka_unit_test(percentiles_interpolate_and_ignore_null),
        cmocka_unit_test(sqlites_own_functions_work),
        cmocka_unit_test(an_unknown_name_suggests_the_nearest),
        cmocka_unit_test(text_for_a_time_or_a_duration_is_warned_of),
        cmocka_unit_test(a_join_gets_new_rows_for_each_new_argument),
        cmocka_unit_test(sql_can_only_read),
        cmocka_unit_test(an_endless_result_streams_until_it_is_interrupted),
        cmocka_unit_test(an_open_engine_sees_each_commit),
        cmocka_unit_test(only_a_store_of_a_known_format_is_read),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
