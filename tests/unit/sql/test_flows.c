/* The points of a flow, recorded apart, become execution links. */
#include "tests/unit/unit.h"

#include "base/clock.h"
#include "schema/timeline.h"
#include "tests/unit/sql/answer.h"
#include "tests/unit/storage/scratch_store.h"

#define BEGIN(key, ts, span)                                                                       \
    {                                                                                              \
        key, ts, span, TMK_FLOW_BEGIN                                                              \
    }
#define STEP(key, ts, span)                                                                        \
    {                                                                                              \
        key, ts, span, TMK_FLOW_STEP                                                               \
    }
#define END(key, ts, span)                                                                         \
    {                                                                                              \
        key, ts, span, TMK_FLOW_END                                                                \
    }
#define EDGES "SELECT tail, head FROM links ORDER BY 1, 2"

/* Each point is a batch of its own. Odd spans are on the host "odd", and the others on "even". */
static void publish(scratch_store *store, const tmk_flow_record *point, uint64_t sequence)
{
    g_autoptr(tmk_timeline) block = tmk_timeline_new();
    tmk_timeline_add(block, TMK_FLOWS, point);
    scratch_store_add_block(store, point->span_id % 2 ? "odd" : "even", sequence, block);
}

/* The points arrive last first, and the answer holds before and after compaction. */
static void check(const tmk_flow_record *points, size_t count, const char *sql,
                  const char *expected)
{
    g_autoptr(scratch_store) store = scratch_store_new();
    for (size_t i = count; i-- > 0;) {
        publish(store, &points[i], i + 1);
    }
    g_autoptr(tmk_engine) engine = tmk_engine_open(store->path, NULL);
    assert_answer(engine, sql, expected);
    scratch_store_tidy(store);
    assert_answer(engine, sql, expected);
}

static void a_chain_crosses_hosts_with_the_later_span_as_head(G_GNUC_UNUSED void **state)
{
    const tmk_flow_record points[] = {BEGIN(7, 10, 1), STEP(7, 20, 2), END(7, 30, 3),
                                      BEGIN(8, 15, 4), END(9, 25, 5)};
    check(points, G_N_ELEMENTS(points), "SELECT kind, tail, head, host FROM links ORDER BY 2",
          "'execution',1,2,'even'; 'execution',2,3,'odd'");
    check(points, G_N_ELEMENTS(points),
          "SELECT a.tail, b.head FROM links a JOIN links b ON b.tail = a.head WHERE b.head = 3",
          "1,3");
    check(points, G_N_ELEMENTS(points), "SELECT span_id, role FROM flows WHERE key = 7 ORDER BY ts",
          "1,'begin'; 2,'step'; 3,'end'");
}

static void flows_fan_in_and_out(G_GNUC_UNUSED void **state)
{
    const tmk_flow_record points[] = {BEGIN(7, 10, 1), BEGIN(7, 11, 2), END(7, 20, 3),
                                      END(7, 21, 4)};
    check(points, G_N_ELEMENTS(points), EDGES, "1,3; 1,4; 2,3; 2,4");
    check(points, G_N_ELEMENTS(points), "SELECT count(DISTINCT id), min(id) > 0 FROM links", "4,1");
}

static void a_key_that_is_used_again_starts_a_new_flow(G_GNUC_UNUSED void **state)
{
    const tmk_flow_record points[] = {BEGIN(7, 10, 1), END(7, 20, 2), BEGIN(7, 30, 3),
                                      STEP(7, 35, 3), END(7, 40, 4)};
    check(points, G_N_ELEMENTS(points), EDGES, "1,2; 3,4");
}

static void skew_does_not_break_a_flow(G_GNUC_UNUSED void **state)
{
    const tmk_flow_record points[] = {END(7, 0, 2), BEGIN(7, TMK_MS, 1), END(8, 0, 4),
                                      BEGIN(8, TMK_MINUTE, 3)};
    check(points, G_N_ELEMENTS(points), EDGES, "1,2");
}

static void only_the_latest_begins_feed_an_end(G_GNUC_UNUSED void **state)
{
    tmk_flow_record points[71] = {END(7, 1000, 1000)};
    for (int64_t i = 1; i <= 70; i++) {
        points[i] = (tmk_flow_record)BEGIN(7, i, i);
    }
    check(points, G_N_ELEMENTS(points), "SELECT count(*), min(tail), max(tail) FROM links",
          "64,7,70");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_chain_crosses_hosts_with_the_later_span_as_head),
        cmocka_unit_test(flows_fan_in_and_out),
        cmocka_unit_test(a_key_that_is_used_again_starts_a_new_flow),
        cmocka_unit_test(skew_does_not_break_a_flow),
        cmocka_unit_test(only_the_latest_begins_feed_an_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
