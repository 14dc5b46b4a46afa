/* Which spans `why` takes to be slow, and when it keeps quiet. */
#include "tests/unit/unit.h"

#include "base/clock.h"
#include "tests/unit/why/stage.h"

#include <inttypes.h>
#include <math.h>

#define WORK(length)                                                                               \
    {                                                                                              \
        .span = "work", .ms = (length)                                                             \
    }
#define VERDICT "SELECT summary FROM why('request') WHERE kind = 'verdict'"
#define COUNTS(call) "SELECT host, count FROM " call " WHERE rank"

static double normal(GRand *random)
{
    return sqrt(-2 * log(1 - g_rand_double(random))) * cos(2 * G_PI * g_rand_double(random));
}

static double healthy_ms(GRand *random, int shape)
{
    double chance = g_rand_double(random);
    switch (shape) {
    case 0:
        return 0.5 + chance;
    case 1:
        return 1 + exp(normal(random));
    case 2:
        return 0.01 - log(1 - chance);
    case 3:
        return 1 + (chance < 0.02 ? 3 * g_rand_double(random) : 0); /* A busy machine's stalls. */
    default:
        return chance < 0.3 ? 1.5 : 1; /* A neighbour on the core's other thread. */
    }
}

static void healthy_spreads_blame_nothing(G_GNUC_UNUSED void **state)
{
    for (int seed = 0; seed < 20; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed((uint32_t)seed);
        g_autoptr(stage) scene = stage_new();
        for (int i = 0; i < 600; i++) {
            PLAY(scene, 'a' + i % 3, WORK(healthy_ms(random, seed % 5)));
        }
        assert_says(scene, VERDICT, "'Nothing stands out among 600 ");
    }
}

static void a_fault_shows_through_a_spread(G_GNUC_UNUSED void **state)
{
    const int every[] = {3, 12, 99};
    for (int seed = 0; seed < 15; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed((uint32_t)seed);
        g_autoptr(stage) scene = stage_new();
        for (int i = 0; i < 600; i++) {
            bool struck = i % every[seed % 3] == 2;
            PLAY(scene, 'a' + i % 3, WORK(healthy_ms(random, seed % 5)),
                 {.span = "save", .ms = struck ? 100 : 1, .does = BLOCKS_ON, .what = "disk"});
        }
        assert_answer(stage_engine(scene), "SELECT cause, host FROM why('request') WHERE rank = 1",
                      "'disk','c'");
    }
}

/* As in a build, whose files differ more than the hosts do. */
static void a_slow_host_shows_through_a_wide_spread(G_GNUC_UNUSED void **state)
{
    for (int seed = 0; seed < 6; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed((uint32_t)seed);
        g_autoptr(stage) scene = stage_new();
        bool is_struck = seed % 2 == 0;
        for (int i = 0; i < 240; i++) {
            double ms = g_rand_double_range(random, 1, 9);
            phase wait = {.span = "work", .ms = 0.6 * ms, .does = PREEMPTED_BY, .what = "gzip"};
            PLAY(scene, 'a' + i % 3, WORK(ms), is_struck && i % 3 == 2 ? wait : (phase){0});
        }
        assert_answer(stage_engine(scene),
                      "SELECT cause, host, subject FROM why('request') WHERE rank = 1",
                      is_struck ? "'preempted','c','gzip'" : "");
        assert_answer(scene->engine,
                      "SELECT count(*) FROM why('request') WHERE summary GLOB '*on c the median*'",
                      is_struck ? "1" : "0");
    }
}

static void a_host_that_is_a_little_slow_does_not_hide_its_far_longer_spans(void **state)
{
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(stage) scene = stage_new();
    for (int i = 0; i < 240; i++) {
        double ms = g_rand_double_range(random, 3, 9);
        phase wait = {.span = "work", .ms = 0.3 * ms, .does = PREEMPTED_BY, .what = "gzip"};
        PLAY(scene, 'a' + i % 3, WORK(ms), i % 3 == 2 ? wait : (phase){0},
             {.span = "parse", .ms = i % 15 == 2 ? 60 : 0.1});
    }
    assert_answer(stage_engine(scene),
                  "SELECT span, host, count FROM why('request') WHERE rank = 1", "'parse','c',16");
}

/* Every host's spans wait for the CPU now and then, for `busy_ms` on average. */
static void play_crowded(stage *scene, GRand *random, double busy_ms, phase fault)
{
    for (int i = 0; i < 600; i++) {
        double waited = g_rand_boolean(random) ? -2 * busy_ms * log(1 - g_rand_double(random)) : 0;
        PLAY(scene, 'a' + i % 3, WORK(2),
             {.span = "work", .ms = 0.01 + waited, .does = PREEMPTED_BY, .what = "app"},
             i % 18 == 1 ? fault : (phase){0});
    }
}

static void crowding_on_all_hosts_neither_is_a_fault_nor_hides_one(G_GNUC_UNUSED void **state)
{
    const struct {
        double busy_ms;
        phase fault;
        const char *expected;
    } cases[] = {
        {0.5, {0}, ""},
        {0.5, {.span = "work", .ms = 6, .does = PREEMPTED_BY, .what = "app"}, "'preempted','b'"},
        {0.5, {.span = "work", .ms = 3, .does = BLOCKS_ON, .what = "lock"}, "'lock','b'"},
        {5, {.span = "work", .ms = 3, .does = BLOCKS_ON, .what = "lock"}, "'lock','b'"},
        {5, {.span = "work", .ms = 4, .faults = 1500}, "'page faults','b'"},
    };
    for (uint32_t seed = 0; seed < 2 * G_N_ELEMENTS(cases); seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(stage) scene = stage_new();
        play_crowded(scene, random, cases[seed / 2].busy_ms, cases[seed / 2].fault);
        /* Crowding that takes longer than the work itself is a cause too, and may rank first. */
        assert_answer(stage_engine(scene),
                      cases[seed / 2].busy_ms < 2
                          ? "SELECT cause, host FROM why('request') WHERE rank = 1"
                          : "SELECT cause, host FROM why('request') WHERE host NOT NULL",
                      cases[seed / 2].expected);
    }
}

static void a_process_is_no_instance_of_its_own_span(G_GNUC_UNUSED void **state)
{
    g_autoptr(stage) scene = stage_new();
    for (int64_t i = 0; i < 30; i++) {
        tmk_span_record process = {
            .id = 1000 + i,
            .ts = scene->now,
            .dur = i == 0 ? TMK_SECOND : TMK_MS,
            .kind = TMK_SPAN_PROCESS,
            .name = tmk_timeline_intern(scene->blocks[0], i < 10 ? "request" : "cc1")};
        tmk_timeline_add(scene->blocks[0], TMK_SPANS, &process);
        PLAY(scene, 'a', WORK(1));
    }
    assert_says(scene, VERDICT, "Nothing stands out among 30 ");
    assert_says(scene, "SELECT summary FROM why('cc1')", "among 20 ");
}

static void a_sample_stands_for_all(G_GNUC_UNUSED void **state)
{
    g_autoptr(stage) scene = stage_new();
    scene->has_schedule = false;
    for (int i = 0; i < 9000; i++) {
        PLAY(scene, 'a' + i % 3, WORK(i % 3 == 1 ? 5 + i % 2 : 1));
    }
    assert_answer(stage_engine(scene),
                  "SELECT host, count, round(extra_ns / 13.5e9, 1) FROM why('request') WHERE rank",
                  "'b',3000,1");
}

static void one_long_stall_stands_out(G_GNUC_UNUSED void **state)
{
    g_autoptr(stage) scene = stage_new();
    for (int i = 0; i < 3000; i++) {
        PLAY(scene, 'a' + i % 3, WORK(i == 700 ? 300 : 2));
    }
    assert_says(scene, VERDICT, "1 of 3,000 takes 300 ms instead of 2.00 ms.");
}

static void a_threshold_or_an_id_explains_what_is_minor(G_GNUC_UNUSED void **state)
{
    g_autoptr(stage) scene = stage_new();
    int64_t id = 0;
    for (int i = 0; i < 300; i++) {
        int64_t played = PLAY(scene, 'a' + i % 3, WORK(i == 7 || i == 10 ? 3 : 1));
        id = i == 7 ? played : id;
    }
    assert_says(scene, "SELECT summary FROM why('request') WHERE kind = 'note'",
                "2 were slower, and added 1% to the total time");
    assert_answer(scene->engine, COUNTS("why('request')"), "");
    assert_answer(scene->engine, COUNTS("why('request', NULL, NULL, NULL, '2ms')"), "'b',2");
    assert_says(scene, "SELECT summary FROM why('request', NULL, NULL, NULL, 1)",
                "too few are typical");
    g_autofree char *slow = g_strdup_printf("SELECT summary FROM why(%" PRId64 ")", id);
    assert_says(scene, slow, "This 'request' took 3.00 ms instead of 1.00 ms because 'work' on b");
    assert_says(scene, "SELECT summary FROM why(1)", "is no slower than the typical 1.00 ms");
}

static void names_hosts_and_times_choose_the_spans(G_GNUC_UNUSED void **state)
{
    g_autoptr(stage) scene = stage_new();
    for (int i = 0; i < 60; i++) {
        g_autofree char *name = g_strdup_printf("step %d", i);
        scene->name = name;
        PLAY(scene, 'a' + i % 3, WORK(i >= 30 && i % 6 == 1 ? 9 : 1));
    }
    assert_answer(stage_engine(scene), COUNTS("why('step *')"), "'b',5");
    assert_answer(scene->engine, COUNTS("why('step *', NULL, NULL, '[ac]')"), "");
    assert_answer(scene->engine, COUNTS("why('step *', NULL, ns('1h') + ns('60ms'))"), "");
    assert_says(scene, "SELECT summary FROM why('step 31')", "`telemark path 63` shows");
    assert_refused(scene->engine, "SELECT * FROM why('wrok')", "did you mean 'work'?");
    assert_refused(scene->engine, "SELECT * FROM why('work', ns('2h'))", "the last began at");
    assert_refused(scene->engine, "SELECT * FROM why(9999)", "has the id 9999");
    assert_refused(scene->engine, "SELECT * FROM why(0)", "has the id 0");
    assert_refused(scene->engine, "SELECT * FROM why()", "name");
    assert_refused(scene->engine, "SELECT * FROM why('work', 'yesterday')", "not a time");
}

static void extreme_and_empty_spans_do_no_harm(G_GNUC_UNUSED void **state)
{
    g_autoptr(stage) scene = stage_new();
    tmk_timeline *block = scene->blocks[0];
    for (int64_t i = 1; i <= 20; i++) {
        tmk_span_record span = {.id = i,
                                .ts = i == 1 ? INT64_MIN / 2 : i,
                                .dur = i <= 2 ? INT64_MAX / 2 : 0,
                                .tid = 1,
                                .name = tmk_timeline_intern(block, "request")};
        tmk_timeline_add(block, TMK_SPANS, &span);
    }
    assert_answer(stage_engine(scene), COUNTS("why('request')"), "'a',2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(healthy_spreads_blame_nothing),
        cmocka_unit_test(a_fault_shows_through_a_spread),
        cmocka_unit_test(a_slow_host_shows_through_a_wide_spread),
        cmocka_unit_test(a_host_that_is_a_little_slow_does_not_hide_its_far_longer_spans),
        cmocka_unit_test(crowding_on_all_hosts_neither_is_a_fault_nor_hides_one),
        cmocka_unit_test(a_process_is_no_instance_of_its_own_span),
        cmocka_unit_test(a_sample_stands_for_all),
        cmocka_unit_test(one_long_stall_stands_out),
        cmocka_unit_test(a_threshold_or_an_id_explains_what_is_minor),
        cmocka_unit_test(names_hosts_and_times_choose_the_spans),
        cmocka_unit_test(extreme_and_empty_spans_do_no_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
