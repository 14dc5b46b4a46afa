/* Critical paths of random graphs, against two kinds of brute force; and of very large ones. */
#include "tests/unit/unit.h"

#include "tests/unit/analysis/plain_path.h"

enum {
    SEEDS = 600,
    LARGE = 100000
};

static const char *const names[] = {"a", "b", "c", "d", "e", "f"};

#define BELOW(limit) g_rand_int_range(chance, 0, (int32_t)(limit))

/* Mostly near its parent, give or take some skew; but any span may be any other's parent. */
static drawn_span tangled_span(GRand *chance, const drawn_graph *drawn, int id, int count,
                               int scale)
{
    drawn_span span = {.name = BELOW(15) > 0 ? names[BELOW(3)] : NULL,
                       .ts = BELOW(scale),
                       .host = BELOW(3),
                       .tid = BELOW(2),
                       .parent = BELOW(8) > 0 ? BELOW(id) * MIN(BELOW(3), 1) : 1 + BELOW(count),
                       .kind = BELOW(4) > 0 ? TMK_SPAN_SYNC : (tmk_span_kind)BELOW(3),
                       .open = BELOW(20) == 0};
    int64_t room = scale;
    if (span.parent > 0 && span.parent < id) {
        const drawn_span *parent = &drawn->spans[span.parent];
        span.ts = parent->ts + BELOW(parent->end_ts - parent->ts + 1) - BELOW(scale / 50 + 1);
        room = parent->end_ts - span.ts + scale / 20;
        span.host = BELOW(4) > 0 ? parent->host : span.host;
        span.tid = BELOW(4) > 0 ? parent->tid : span.tid;
    }
    span.end_ts = span.ts + (BELOW(15) > 0 ? BELOW(room + 1) : 0);
    return span;
}

static bool is_marked(const drawn_graph *drawn, int64_t ts)
{
    const drawn_point *point = drawn->points;
    while (point->span != 0 && point->ts != ts) {
        point++;
    }
    return point->span != 0;
}

static drawn_graph tangle(uint32_t seed)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(seed);
    drawn_graph drawn = {0};
    int count = 2 + BELOW(14);
    int scale = seed % 3 == 0 ? 20 : 1000; /* The small one makes many ties. */
    for (int id = 1; id <= count; id++) {
        drawn.spans[id] = tangled_span(chance, &drawn, id, count, scale);
    }
    for (int i = 0, points = BELOW(2 * count); i < points; i++) {
        int id = 1 + BELOW(count);
        int64_t ts =
            drawn.spans[id].ts - 1 + BELOW(drawn.spans[id].end_ts - drawn.spans[id].ts + 3);
        while (is_marked(&drawn, ts)) {
            ts++;
        }
        drawn.points[i] = (drawn_point){id, BELOW(1 + points / 3), (tmk_flow_role)BELOW(3), ts};
    }
    for (int i = BELOW(5); i-- > 0;) {
        drawn_link link = {1 + BELOW(count), 1 + BELOW(count)};
        /* A link to a missing span would be one to an entity. */
        drawn.links[i] =
            drawn.spans[link.head].name != NULL ? link : (drawn_link){link.head, link.head};
    }
    return drawn;
}

static void tangles_follow_the_stated_rule(G_GNUC_UNUSED void **state)
{
    g_auto(drawing_board) board = {0};
    for (uint32_t seed = 0; seed < SEEDS; seed++) {
        drawn_graph drawn = tangle(seed);
        board_add(&board, &drawn);
    }
    board_load(&board);
    int with_transit = 0;
    for (uint32_t seed = 0; seed < SEEDS; seed++) {
        drawn_graph drawn = tangle(seed);
        for (int each = 2; each < 2 * DRAWN_MOST; each++) {
            if (drawn.spans[each / 2].name == NULL) {
                continue;
            }
            g_autofree char *expected = plain_path(&drawn, each / 2, each % 2);
            g_autofree char *actual = board_path(&board, seed, each / 2, each % 2);
            if (strcmp(expected, actual) != 0) {
                fail_msg("seed %u, span %d, upstream %d:\n%s, not\n%s", seed, each / 2, each % 2,
                         actual, expected);
            }
            with_transit += strchr(actual, '~') != NULL;
        }
    }
    assert_true(with_transit > SEEDS);
}

enum {
    TASKS = 10
};

/* Tasks that each start as soon as all their inputs have come. */
typedef struct {
    drawn_graph drawn;
    bool feeds[TASKS + 1][TASKS + 1];
    char names[TASKS + 1][2];
} schedule;

static void make_schedule(schedule *plan, uint32_t seed)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(seed);
    *plan = (schedule){0};
    drawn_point *point = plan->drawn.points;
    drawn_link *link = plan->drawn.links;
    for (int task = 1; task <= TASKS; task++) {
        drawn_span *span = &plan->drawn.spans[task];
        plan->names[task][0] = (char)('a' + task);
        *span = (drawn_span){.name = plan->names[task], .host = BELOW(DRAWN_HOSTS), .tid = task};
        for (int input = 1; input < task; input++) {
            if (BELOW(task) < 3) {
                plan->feeds[input][task] = true;
                span->ts = MAX(span->ts, plan->drawn.spans[input].end_ts + 1);
            }
        }
        span->ts += span->ts > 0 ? BELOW(1000) : 0;
        span->end_ts = span->ts + 1 + BELOW(100000000);
        for (int input = 1; input < task; input++) {
            bool by_flow = BELOW(2) && point + 2 < plan->drawn.points + DRAWN_MOST;
            int key = input * TASKS + task;
            if (plan->feeds[input][task] && by_flow) {
                *point++ =
                    (drawn_point){input, key, TMK_FLOW_BEGIN, plan->drawn.spans[input].end_ts};
                *point++ = (drawn_point){task, key, TMK_FLOW_END, span->ts};
            } else if (plan->feeds[input][task]) {
                *link++ = (drawn_link){input, task};
            }
        }
    }
}

/* Tries every set of tasks, for the chain to the last one that has the most work in it. */
static char *longest_chain(const schedule *plan)
{
    GString *best = g_string_new(NULL);
    int64_t most = 0;
    for (unsigned set = 1U << TASKS; set < 2U << TASKS; set += 2) {
        g_autoptr(GString) steps = g_string_new(NULL);
        int64_t work = 0;
        for (int task = 1, before = 0; task <= TASKS && work >= 0; task++) {
            const drawn_span *span = &plan->drawn.spans[task];
            if (!(set >> task & 1)) {
                continue;
            }
            if (before != 0) {
                append_step(steps, task, true, plan->drawn.spans[before].end_ts, span->ts);
            }
            append_step(steps, task, false, span->ts, span->end_ts);
            bool joined = before == 0 || plan->feeds[before][task];
            work = joined ? work + span->end_ts - span->ts : -1;
            before = task;
        }
        if (work > most) {
            most = work;
            g_string_assign(best, steps->str);
        }
    }
    return g_string_free(best, FALSE);
}

static void a_schedules_path_is_its_longest_chain(G_GNUC_UNUSED void **state)
{
    g_auto(drawing_board) board = {0};
    schedule plan;
    for (uint32_t seed = 0; seed < SEEDS / 3; seed++) {
        make_schedule(&plan, seed);
        board_add(&board, &plan.drawn);
    }
    board_load(&board);
    for (uint32_t seed = 0; seed < SEEDS / 3; seed++) {
        make_schedule(&plan, seed);
        g_autofree char *expected = longest_chain(&plan);
        g_autofree char *actual = board_path(&board, seed, TASKS, true);
        assert_string_equal(actual, expected);
    }
}

/* Span n lasts from n to 2 * LARGE + 1 - n, and is the child of the one before, or else its callee.
 * The first is that of the last. */
static void check_deep(bool by_flows)
{
    g_auto(drawing_board) board = {.blocks = {tmk_timeline_new(), tmk_timeline_new()}};
    for (int64_t id = 1; id <= LARGE; id++) {
        int64_t before = id > 1 ? id - 1 : LARGE;
        tmk_timeline *block = board.blocks[id % 2];
        tmk_timeline_add(block, TMK_SPANS,
                         &(tmk_span_record){.id = id,
                                            .ts = id,
                                            .dur = 2 * (LARGE - id) + 1,
                                            .parent_id = by_flows ? 0 : before});
        if (by_flows) {
            tmk_timeline_add(block, TMK_FLOWS, &(tmk_flow_record){id, id + 1, id, TMK_FLOW_BEGIN});
            tmk_timeline_add(block, TMK_FLOWS, &(tmk_flow_record){before, id, id, TMK_FLOW_END});
        }
    }
    board_load(&board);
    g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(tmk_step));
    tmk_critical_path(board.graph, tmk_span_graph_find(board.graph, 1), false, steps);
    assert_int_equal(steps->len, 2 * LARGE - 1);
    const tmk_node *nodes = tmk_span_graph_nodes(board.graph, NULL);
    for (int64_t ts = 1; ts < 2 * LARGE; ts++) {
        const tmk_step *step = &g_array_index(steps, tmk_step, ts - 1);
        assert_int_equal(step->ts, ts);
        assert_int_equal(nodes[step->node].id, MIN(ts, 2 * LARGE - ts));
    }
}

static void a_ring_of_parents_may_be_very_deep(G_GNUC_UNUSED void **state)
{
    check_deep(false);
}

static void a_ring_of_calls_may_be_very_deep(G_GNUC_UNUSED void **state)
{
    check_deep(true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tangles_follow_the_stated_rule),
        cmocka_unit_test(a_schedules_path_is_its_longest_chain),
        cmocka_unit_test(a_ring_of_parents_may_be_very_deep),
        cmocka_unit_test(a_ring_of_calls_may_be_very_deep),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
