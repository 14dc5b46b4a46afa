/* `critical_path`, `critical_path_stats`, `ancestors` and `descendants`. */
#include "tests/unit/unit.h"

#include "base/clock.h"
#include "tests/unit/sql/answer.h"
#include "tests/unit/storage/scratch_store.h"

enum {
    RANKS = 3,
    ROUNDS = 10,
    ROUND_NS = 1000
};

static void add_span(tmk_timeline *block, const char *name, tmk_span_record span)
{
    span.name = tmk_timeline_intern(block, name);
    tmk_timeline_add(block, TMK_SPANS, &span);
}

/* The ids of a step, its computing and its barrier are 100 * round + 10 * rank + 1, 2 and 3. */
static void add_round(tmk_timeline *block, int64_t rank, int64_t round)
{
    int64_t late = round < 7 ? 1 : 2;
    int64_t longest = round == 8 ? 900 : 800;
    int64_t computes = rank == late ? longest : 700;
    int64_t id = 100 * round + 10 * rank + 1;
    int64_t ts = round * ROUND_NS;
    add_span(block, "step", (tmk_span_record){.id = id, .ts = ts, .dur = longest + 20});
    add_span(block, "compute",
             (tmk_span_record){.id = id + 1, .ts = ts, .dur = computes, .parent_id = id});
    add_span(
        block, "barrier",
        (tmk_span_record){
            .id = id + 2, .ts = ts + computes, .dur = longest + 20 - computes, .parent_id = id});
    tmk_timeline_add(block, TMK_FLOWS,
                     &(tmk_flow_record){7, ts + computes, id + 2, TMK_FLOW_BEGIN});
    tmk_timeline_add(block, TMK_FLOWS,
                     &(tmk_flow_record){7, ts + longest + 20, id + 2, TMK_FLOW_END});
}

static scratch_store *train(void)
{
    scratch_store *store = scratch_store_new();
    for (int64_t rank = 0; rank < RANKS; rank++) {
        g_autoptr(tmk_timeline) block = tmk_timeline_new();
        for (int64_t round = 0; round < ROUNDS; round++) {
            add_round(block, rank, round);
        }
        scratch_store_add_block(store, (char[]){'r', (char)('0' + rank), 0}, 1, block);
    }
    return store;
}

static void one_path_has_its_steps_in_order(G_GNUC_UNUSED void **state)
{
    g_autoptr(scratch_store) store = train();
    g_autoptr(tmk_engine) engine = tmk_engine_open(store->path, NULL);
    assert_answer(engine,
                  "SELECT step, id, ts, dur, host, name, kind, CAST(round(share * 820) AS INT), "
                  "depth FROM critical_path(101)",
                  "1,112,1000,800,'r1','compute','self',800,1; "
                  "2,103,1800,20,'r0','barrier','transit',20,1");
    assert_answer(engine, "SELECT summary FROM critical_path(101)",
                  "''step' on r0 took 820 ns. Of its critical path, 98% is 'compute' on r1. "
                  "Of 2 hosts, r1 has the most: 98%.'; NULL");
    assert_answer(engine, "SELECT min(ts) FROM critical_path(103)", "1000");
    assert_answer(engine, "SELECT min(ts) FROM critical_path(103, 0)", "1700");
}

static void summed_paths_name_the_rank_that_holds_up_each_step(G_GNUC_UNUSED void **state)
{
    g_autoptr(scratch_store) store = train();
    g_autoptr(tmk_engine) engine = tmk_engine_open(store->path, NULL);
    for (int life = 0; life < 2; life++) {
        assert_answer(engine,
                      "SELECT host, name, total_ns, paths, largest, instances, slowest_id "
                      "FROM critical_path_stats('step') LIMIT 2",
                      "'r1','compute',16800,21,21,30,801; 'r2','compute',7500,9,9,30,801");
        assert_answer(engine,
                      "SELECT host, kind, total_ns, worst_id, first_ts, last_ts "
                      "FROM critical_path_stats('st?p', 7000, 9000, 'r0')",
                      "'r2','self',1700,801,7000,8920; 'r0','transit',40,801,7000,8920");
        assert_answer(
            engine,
            "SELECT sum(p.dur) FROM spans s, critical_path(s.id) p "
            "WHERE s.name = 'step' AND p.name = 'compute' GROUP BY p.host ORDER BY p.host",
            "16800; 7500");
        scratch_store_tidy(store);
    }
    assert_answer(engine, "SELECT DISTINCT instances FROM critical_path_stats('*')", "30");
    assert_refused(engine, "SELECT * FROM critical_path_stats('step', 20000)", "the last began");
    assert_refused(engine, "SELECT * FROM critical_path_stats('stop')", "did you mean 'step'");
}

static void relatives_are_found_on_any_host_at_any_time(G_GNUC_UNUSED void **state)
{
    g_autoptr(scratch_store) store = scratch_store_new();
    g_autoptr(tmk_timeline) here = tmk_timeline_new();
    g_autoptr(tmk_timeline) there = tmk_timeline_new();
    add_span(here, "open", (tmk_span_record){.id = 1, .parent_id = 99, .state = TMK_SPAN_OPEN});
    add_span(here, "ask", (tmk_span_record){.id = 2, .ts = 5, .dur = 5, .parent_id = 1});
    add_span(there, "later", (tmk_span_record){.id = 3, .ts = TMK_HOUR, .dur = 1, .parent_id = 2});
    add_span(here, "ring", (tmk_span_record){.id = 4, .parent_id = 5});
    add_span(there, "ring", (tmk_span_record){.id = 5, .parent_id = 4});
    add_span(there, "own", (tmk_span_record){.id = 6, .parent_id = 6});
    scratch_store_add_block(store, "here", 1, here);
    scratch_store_add_block(store, "there", 1, there);
    g_autoptr(tmk_engine) engine = tmk_engine_open(store->path, NULL);
    assert_answer(engine, "SELECT id, depth, ts, dur, host, name, parent_id FROM ancestors(3)",
                  "2,1,5,5,'here','ask',1; 1,2,0,NULL,'here','open',NULL");
    assert_answer(engine,
                  "SELECT s.id, d.id, depth FROM spans s, descendants(s.id) d ORDER BY 1, 2",
                  "1,2,1; 1,3,2; 2,3,1; 4,5,1");
    assert_answer(engine, "SELECT count(*) FROM spans s, ancestors(s.parent_id)", "2");
    assert_answer(engine, "SELECT count(*) FROM critical_path(1)", "0");

    /* The graph is not kept past its query, and an end supersedes the report of an open span. */
    tmk_timeline_clear(here);
    add_span(here, "open", (tmk_span_record){.id = 1, .dur = 12, .state = TMK_SPAN_ENDED});
    scratch_store_add_block(store, "here", 2, here);
    assert_answer(engine, "SELECT id, dur FROM critical_path(1)", "1,5; 2,5; 1,2");
}

static void bad_arguments_are_refused(G_GNUC_UNUSED void **state)
{
    g_autoptr(scratch_store) store = train();
    g_autoptr(tmk_engine) engine = tmk_engine_open(store->path, NULL);
    assert_refused(engine, "SELECT * FROM critical_path", "give the argument 'span_id'");
    assert_refused(engine, "SELECT * FROM critical_path('step')", "'step' is not a whole number");
    assert_refused(engine, "SELECT * FROM ancestors", "give the argument 'span_id'");
    assert_refused(engine, "SELECT * FROM critical_path_stats", "give the argument 'names'");
    assert_refused(engine, "SELECT * FROM critical_path_stats('step', 'noon')", "noon");
    assert_answer(engine, "SELECT count(*) FROM critical_path(NULL)", "0");
    assert_answer(engine, "SELECT count(*) FROM critical_path(-5)", "0");
    assert_answer(engine, "SELECT count(*) FROM descendants(99999)", "0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_path_has_its_steps_in_order),
        cmocka_unit_test(summed_paths_name_the_rank_that_holds_up_each_step),
        cmocka_unit_test(relatives_are_found_on_any_host_at_any_time),
        cmocka_unit_test(bad_arguments_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
