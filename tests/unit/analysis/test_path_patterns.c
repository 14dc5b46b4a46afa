/* The critical paths of the patterns that programs make, each with its answer written out. */
#include "tests/unit/unit.h"

#include "tests/unit/analysis/drawn_graph.h"

#define BEGIN(span, key, ts)                                                                       \
    {                                                                                              \
        span, key, TMK_FLOW_BEGIN, ts                                                              \
    }
#define STEP(span, key, ts)                                                                        \
    {                                                                                              \
        span, key, TMK_FLOW_STEP, ts                                                               \
    }
#define END(span, key, ts)                                                                         \
    {                                                                                              \
        span, key, TMK_FLOW_END, ts                                                                \
    }
#define SPAN(id, title, from, to, ...) [id] = {.name = title, .ts = from, .end_ts = to, __VA_ARGS__}
#define ASYNC .kind = TMK_SPAN_ASYNC

/* With no `within`, nothing is upstream. */
static void check(const drawn_graph *drawn, int root, const char *upstream, const char *within)
{
    g_auto(drawing_board) board = {0};
    board_add(&board, drawn);
    board_load(&board);
    g_autofree char *long_path = board_path(&board, 0, root, true);
    g_autofree char *short_path = board_path(&board, 0, root, false);
    assert_string_equal(long_path, upstream);
    assert_string_equal(short_path, within != NULL ? within : upstream);
}

static void a_server_is_a_remote_child(G_GNUC_UNUSED void **state)
{
    drawn_graph drawn = {{SPAN(1, "call", 0, 100), SPAN(2, "serve", 20, 80, .host = 1),
                          SPAN(3, "read", 30, 70, .host = 1, .parent = 2)},
                         .points = {BEGIN(1, 7, 10), END(2, 7, 21)}};
    check(&drawn, 1, "1:0-10 ~2:10-20 2:20-30 3:30-70 2:70-80 1:80-100", NULL);
    check(&drawn, 2, "1:0-10 ~2:10-20 2:20-30 3:30-70 2:70-80", "2:20-30 3:30-70 2:70-80");

    drawn.points[2] = (drawn_point)BEGIN(2, 8, 75);
    drawn.points[3] = (drawn_point)END(1, 8, 90);
    check(&drawn, 1, "1:0-10 ~2:10-20 2:20-30 3:30-70 2:70-75 ~1:75-90 1:90-100", NULL);
}

static void a_call_may_be_one_flow_there_and_back(G_GNUC_UNUSED void **state)
{
    check(&(drawn_graph){{SPAN(1, "call", 0, 100), SPAN(2, "serve", 20, 80, .host = 1)},
                         .points = {BEGIN(1, 7, 10), STEP(2, 7, 21), END(1, 7, 90)}},
          1, "1:0-10 ~2:10-20 2:20-80 ~1:80-90 1:90-100", NULL);
}

static void sending_and_receiving_may_be_spans_of_their_own(G_GNUC_UNUSED void **state)
{
    drawn_graph drawn = {
        {SPAN(1, "call", 0, 100), SPAN(2, "send", 5, 12, .parent = 1),
         SPAN(3, "receive", 13, 95, .parent = 1), SPAN(4, "serve", 20, 80, .host = 1),
         SPAN(5, "read", 21, 25, .host = 1, .parent = 4),
         SPAN(6, "write", 70, 79, .host = 1, .parent = 4)},
        .points = {BEGIN(2, 7, 10), END(5, 7, 24), BEGIN(6, 8, 75), END(3, 8, 90)}};
    check(&drawn, 1,
          "1:0-5 2:5-10 ~4:10-20 4:20-21 5:21-25 4:25-70 6:70-75 ~3:75-90 3:90-95 1:95-100", NULL);

    drawn.points[2].span = 0;
    check(&drawn, 1,
          "1:0-5 2:5-10 ~4:10-20 4:20-21 5:21-25 4:25-70 6:70-79 4:79-80 3:80-95 1:95-100", NULL);
}

static void a_child_may_handle_the_reply_that_its_parent_waited_for(G_GNUC_UNUSED void **state)
{
    check(&(drawn_graph){{SPAN(1, "job", 0, 100), SPAN(2, "submit", 5, 12, .parent = 1),
                          SPAN(3, "collect", 85, 95, .parent = 1),
                          SPAN(4, "task", 20, 80, .host = 1)},
                         .points = {BEGIN(2, 7, 10), STEP(4, 7, 21), END(3, 7, 86)}},
          1, "1:0-5 2:5-10 ~4:10-20 4:20-80 ~1:80-85 3:85-95 1:95-100", NULL);
}

static void a_server_may_stick_out_by_skew(G_GNUC_UNUSED void **state)
{
    check(&(drawn_graph){{SPAN(1, "call", 0, 100), SPAN(2, "serve", 20, 110, .host = 1)},
                         .points = {BEGIN(1, 7, 10), END(2, 7, 21)}},
          1, "1:0-10 ~2:10-20 2:20-100", NULL);
    check(&(drawn_graph){{SPAN(1, "call", 0, 100), SPAN(2, "serve", -5, 80, .host = 1)},
                         .points = {BEGIN(1, 7, 10), END(2, 7, -4)}},
          1, "1:0-10 2:10-80 1:80-100", NULL);
}

static void work_that_outlives_its_caller_is_left_out(G_GNUC_UNUSED void **state)
{
    drawn_graph drawn = {{SPAN(1, "call", 0, 100), SPAN(2, "log", 20, 300, .host = 1),
                          SPAN(3, "flush", 50, 200, .parent = 1, ASYNC),
                          SPAN(4, "later", 150, 160, .parent = 1, ASYNC)},
                         .points = {BEGIN(1, 7, 10), END(2, 7, 21)}};
    check(&drawn, 1, "1:0-100", NULL);
}

static void a_join_waits_for_the_last_to_end(G_GNUC_UNUSED void **state)
{
    check(&(drawn_graph){{SPAN(1, "gather", 0, 100), SPAN(2, "shard", 12, 60, .host = 1),
                          SPAN(3, "shard", 14, 90, .host = 2),
                          SPAN(4, "local", 11, 70, .parent = 1, ASYNC)},
                         .points = {BEGIN(1, 7, 10), END(2, 7, 12), END(3, 7, 14)}},
          1, "1:0-10 ~3:10-14 3:14-90 1:90-100", NULL);
}

static void a_pipeline_leads_upstream_as_far_as_each_point(G_GNUC_UNUSED void **state)
{
    check(&(drawn_graph){{SPAN(1, "make", 0, 50), SPAN(2, "sort", 40, 70, .host = 1),
                          SPAN(3, "check", 80, 100, .host = 2)},
                         .points = {BEGIN(1, 7, 30), STEP(2, 7, 41), END(3, 7, 81)}},
          3, "1:0-30 ~2:30-40 2:40-70 ~3:70-80 3:80-100", "3:80-100");
}

static void a_point_at_a_spans_opening_stands_for_all_of_it(G_GNUC_UNUSED void **state)
{
    drawn_graph drawn = {{SPAN(1, "make", 0, 100), SPAN(2, "use", 110, 120, .host = 1)},
                         .points = {BEGIN(1, 7, 1), END(2, 7, 111)}};
    check(&drawn, 2, "1:0-100 ~2:100-110 2:110-120", "2:110-120");
    drawn.points[0].ts = 10;
    check(&drawn, 2, "1:0-10 ~2:10-110 2:110-120", "2:110-120");
}

static void a_consumer_may_wait_inside_its_span(G_GNUC_UNUSED void **state)
{
    drawn_graph drawn = {{SPAN(1, "use", 0, 100), SPAN(2, "make", 30, 65, .host = 1)},
                         .points = {BEGIN(2, 7, 60), END(1, 7, 70)}};
    check(&drawn, 1, "1:0-30 2:30-60 ~1:60-70 1:70-100", NULL);
    drawn.spans[2].ts = -50;
    check(&drawn, 1, "2:-50-60 ~1:60-70 1:70-100", "2:0-60 ~1:60-70 1:70-100");
}

static void a_message_that_was_there_already_holds_nothing_up(G_GNUC_UNUSED void **state)
{
    check(&(drawn_graph){{SPAN(1, "use", 0, 100), SPAN(2, "make", 5, 25, .host = 1),
                          SPAN(3, "prepare", 1, 69, .parent = 1)},
                         .points = {BEGIN(2, 7, 20), END(1, 7, 70)}},
          1, "1:0-1 3:1-69 1:69-100", NULL);
}

static void upstream_ends_at_a_loops_earlier_round(G_GNUC_UNUSED void **state)
{
    check(&(drawn_graph){{SPAN(1, "main", 0, 500), SPAN(2, "make", 10, 20, .parent = 1),
                          SPAN(3, "make", 30, 50, .parent = 1), SPAN(4, "use", 60, 400, .host = 1)},
                         .points = {BEGIN(3, 7, 45), END(4, 7, 61)}},
          4, "1:20-30 3:30-45 ~4:45-60 4:60-400", "4:60-400");
}

/* Three ranks: steps 1 to 3, their computing 4 to 6, and their barriers 7 to 9. The second is late.
 */
static drawn_graph ranks(void)
{
    drawn_graph drawn = {0};
    const int64_t arrivals[] = {70, 90, 60};
    for (int rank = 0; rank < 3; rank++) {
        drawn.spans[1 + rank] = (drawn_span){"step", 0, 100, .host = rank};
        drawn.spans[4 + rank] =
            (drawn_span){"compute", 1, arrivals[rank] - 2, .host = rank, .parent = 1 + rank};
        drawn.spans[7 + rank] =
            (drawn_span){"barrier", arrivals[rank] - 1, 97, .host = rank, .parent = 1 + rank};
        drawn.points[rank] = (drawn_point)BEGIN(7 + rank, 7, arrivals[rank]);
        drawn.points[3 + rank] = (drawn_point)END(7 + rank, 7, 95);
    }
    return drawn;
}

static void a_barrier_leads_to_the_late_ranks_work(G_GNUC_UNUSED void **state)
{
    drawn_graph drawn = ranks();
    for (int round = 0; round < 2; round++) {
        check(&drawn, 1, "2:0-1 5:1-88 2:88-89 8:89-90 ~7:90-95 7:95-97 1:97-100", NULL);
        check(&drawn, 2, "2:0-1 5:1-88 2:88-89 8:89-97 2:97-100", NULL);
        drawn.points[0].role = drawn.points[1].role = TMK_FLOW_STEP;
    }
}

static void a_step_does_not_lead_into_the_round_before(G_GNUC_UNUSED void **state)
{
    drawn_graph drawn = ranks();
    drawn.spans[1].ts = -5;
    drawn.spans[10] = (drawn_span){"step", -100, -1, .host = 1};
    check(&drawn, 1, "10:-5--1 ~2:-1-0 2:0-1 5:1-88 2:88-89 8:89-90 ~7:90-95 7:95-97 1:97-100",
          NULL);
}

static void a_barriers_points_may_be_on_the_steps(G_GNUC_UNUSED void **state)
{
    drawn_graph drawn = ranks();
    for (int i = 0; i < 6; i++) {
        drawn.points[i].span -= 6;
    }
    check(&drawn, 3, "2:0-1 5:1-88 2:88-89 8:89-90 ~3:90-95 9:95-97 3:97-100", NULL);
}

static void a_barrier_needs_no_step_around_it(G_GNUC_UNUSED void **state)
{
    drawn_graph drawn = ranks();
    drawn.spans[1].name = drawn.spans[2].name = drawn.spans[3].name = NULL;
    check(&drawn, 9, "5:1-88 ~8:88-89 8:89-90 ~9:90-95 9:95-97",
          "5:59-88 ~8:88-89 8:89-90 ~9:90-95 9:95-97");
}

static void a_chain_of_steps_with_no_end_leads_to_the_late_rank(G_GNUC_UNUSED void **state)
{
    drawn_graph drawn = ranks();
    drawn.points[0].role = drawn.points[1].role = TMK_FLOW_STEP;
    drawn.points[3].span = 0;
    check(&drawn, 3, "2:0-1 5:1-88 2:88-89 8:89-97 3:97-100", NULL);
}

static void links_lead_through_entities(G_GNUC_UNUSED void **state)
{
    check(&(drawn_graph){{SPAN(1, "write", 0, 10), SPAN(2, "write", 0, 30, .host = 1),
                          SPAN(3, "read", 40, 50, .host = 2), SPAN(4, "write", 60, 70)},
                         .links = {{1, 10}, {2, 11}, {4, 11}, {11, 10}, {10, 11}, {10, 3}}},
          3, "2:0-30 ~3:30-40 3:40-50", "3:40-50");
}

static void extreme_times_do_not_overflow(G_GNUC_UNUSED void **state)
{
    check(&(drawn_graph){{SPAN(1, "first", INT64_MIN, INT64_MIN + 9),
                          SPAN(2, "last", INT64_MAX - 9, INT64_MAX, .host = 1)},
                         .points = {BEGIN(1, 7, INT64_MIN + 5), END(2, 7, INT64_MAX)}},
          2,
          "1:-9223372036854775808--9223372036854775803 ~2:-9223372036854775803-9223372036854775798 "
          "2:9223372036854775798-9223372036854775807",
          "2:9223372036854775798-9223372036854775807");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_server_is_a_remote_child),
        cmocka_unit_test(a_call_may_be_one_flow_there_and_back),
        cmocka_unit_test(sending_and_receiving_may_be_spans_of_their_own),
        cmocka_unit_test(a_child_may_handle_the_reply_that_its_parent_waited_for),
        cmocka_unit_test(a_server_may_stick_out_by_skew),
        cmocka_unit_test(work_that_outlives_its_caller_is_left_out),
        cmocka_unit_test(a_join_waits_for_the_last_to_end),
        cmocka_unit_test(a_pipeline_leads_upstream_as_far_as_each_point),
        cmocka_unit_test(a_point_at_a_spans_opening_stands_for_all_of_it),
        cmocka_unit_test(a_consumer_may_wait_inside_its_span),
        cmocka_unit_test(a_message_that_was_there_already_holds_nothing_up),
        cmocka_unit_test(upstream_ends_at_a_loops_earlier_round),
        cmocka_unit_test(a_barrier_leads_to_the_late_ranks_work),
        cmocka_unit_test(a_step_does_not_lead_into_the_round_before),
        cmocka_unit_test(a_barriers_points_may_be_on_the_steps),
        cmocka_unit_test(a_barrier_needs_no_step_around_it),
        cmocka_unit_test(a_chain_of_steps_with_no_end_leads_to_the_late_rank),
        cmocka_unit_test(links_lead_through_entities),
        cmocka_unit_test(extreme_times_do_not_overflow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
