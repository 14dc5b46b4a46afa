/* `caveats` names the gaps and the clock error that touch a range, in a few sentences. */
#include "tests/unit/sql/answer.h"
#include "tests/unit/storage/scratch_store.h"
#include "tests/unit/unit.h"

/* Its hosts are h1 to hN, with those ids. */
static scratch_store *store_with(int hosts, const char *sql)
{
    scratch_store *store = scratch_store_new();
    g_autofree char *script = g_strdup_printf(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)"
        " REPLACE INTO tmk_hosts(id, name, first_seen) SELECT i, 'h' || i, 0 FROM n; %s",
        hosts, sql);
    scratch_file_run(store->path, script);
    return store;
}

#define ADD_GAPS "INSERT INTO tmk_gaps(host, source, ts, dur, count, reason) "
#define GAPS(arguments)                                                                            \
    "SELECT host, source, ts, dur, count FROM caveats(" arguments ") WHERE kind = 'gap'"

static void gaps_are_merged_and_cut_to_the_range(G_GNUC_UNUSED void **state)
{
    g_autoptr(scratch_store) store =
        store_with(2, ADD_GAPS "VALUES (1, 'sdk', 100, 50, 3, 'first'), (1, 'sdk', 120, 60, 4, ''),"
                               " (1, 'sdk', 300, 10, 1, 'full'), (1, 'cpu', 400, 0, NULL, ''),"
                               " (2, 'agent', 500, NULL, NULL, 'silent')");
    g_autoptr(tmk_engine) engine = tmk_engine_open(store->path, NULL);
    assert_answer(engine, GAPS("NULL, 1000"),
                  "'h2','agent',500,500,NULL; 'h1','sdk',100,90,8; 'h1','cpu',400,0,NULL");
    assert_answer(engine, GAPS("150, 305"), "'h1','sdk',150,35,5");
    assert_answer(engine, GAPS("180, 300"), "");
    assert_answer(engine, GAPS("400, 401"), "'h1','cpu',400,0,NULL");
    assert_answer(engine, GAPS("700, 600"), "");
    assert_answer(engine, GAPS("0, 600, '*2'"), "'h2','agent',500,100,NULL");
    assert_answer(engine, GAPS("0, 600, '[\"h2\", \"h\"]'"), "'h2','agent',500,100,NULL");
    assert_answer(engine, "SELECT ts + dur = now() FROM caveats(NULL, NULL, 'h2')", "1");
    assert_answer(engine, "SELECT summary FROM caveats(NULL, NULL, 'h1')",
                  "'h1 has 3 gaps in sdk for 90 ns, with 8 lost: full.'; 'h1 has a gap in cpu.'");
    assert_refused(engine, "SELECT * FROM caveats('10m')", "'10m' is not a time");
}

static void a_large_fleet_gets_few_sentences(G_GNUC_UNUSED void **state)
{
    g_autoptr(scratch_store) store = store_with(
        2000, ADD_GAPS "SELECT id, 'cpu', 0, id, NULL, '' FROM tmk_hosts WHERE name GLOB 'h*'");
    g_autoptr(tmk_engine) engine = tmk_engine_open(store->path, NULL);
    assert_answer(engine, "SELECT count(*) FROM caveats WHERE kind = 'gap'", "2000");
    assert_answer(engine, "SELECT kind, host FROM caveats WHERE summary IS NOT NULL",
                  "'gap','h2000'; 'gap','h1999'; 'gap','h1998'; 'more',NULL");
    assert_answer(engine, "SELECT summary FROM caveats WHERE kind = 'more'",
                  "'There are 1,997 more gaps on 1,997 hosts; the table `gaps` lists them.'");
}

#define CLOCKS(arguments) "SELECT host, count, error FROM caveats(" arguments ")"

/* h1 boots again at 5000, and h3 boots at 3000. h2 slews from 200 to 400. h4 has no reading. */
static void the_clock_bound_is_that_of_the_two_worst_hosts(G_GNUC_UNUSED void **state)
{
    g_autoptr(scratch_store) store = store_with(
        4,
        "INSERT INTO tmk_clocks(host, boot, since, until, shift_from, shift_to, error) VALUES"
        " (1, 9, 100, 100, 0, 0, 50), (1, 9, 1000, 1000, 0, 0, 5), (1, -9, 10, 10, 5000, 5000, 7),"
        " (2, 1, 100, 100, 0, 0, 20), (2, 1, 200, 400, 0, 0, 10),"
        " (3, 1, 500, 500, 3000, 3000, 100)");
    g_autoptr(tmk_timeline) block = tmk_timeline_new();
    tmk_timeline_add(block, TMK_SPANS, &(tmk_span_record){.id = 1, .ts = 100});
    scratch_store_add_block(store, "h4", 1, block);
    g_autoptr(tmk_engine) engine = tmk_engine_open(store->path, NULL);
    assert_answer(engine, CLOCKS("0, 10, 'h[123]'"), "'h1',2,140");
    assert_answer(engine, CLOCKS("300, 310, 'h[123]'"), "'h1',2,140");
    assert_answer(engine, CLOCKS("500, 1500, 'h[123]'"), "'h1',2,120");
    assert_answer(engine, CLOCKS("1000, 2000, 'h[123]'"), "'h2',2,30");
    assert_answer(engine, CLOCKS("3100, 3200, 'h[123]'"), "'h3',3,220");
    assert_answer(engine, CLOCKS("6000, NULL, 'h[12]'"), "'h2',2,34");
    assert_answer(engine, CLOCKS("NULL, NULL, 'h1'"), "");
    assert_answer(engine, CLOCKS("NULL, NULL, 'h[14]'"), "'h4',1,NULL");
    assert_answer(engine, CLOCKS("200, NULL, 'h[14]'"), "");
    scratch_file_run(store->path, "UPDATE tmk_runs SET kind = 1"); /* A tool's. */
    assert_answer(engine, CLOCKS("NULL, NULL, 'h[14]'"), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gaps_are_merged_and_cut_to_the_range),
        cmocka_unit_test(a_large_fleet_gets_few_sentences),
        cmocka_unit_test(the_clock_bound_is_that_of_the_two_worst_hosts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
