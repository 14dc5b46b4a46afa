/* What leaves the store, what stays, and what queries say of it. */
#include "storage/forwarding.h"
#include "storage/writer.h"
#include "tests/unit/sql/aging.h"

static void each_kind_goes_at_its_own_age(void **state)
{
    fixture *test = *state;
    publish(test, (batch_plan){.ts = NOON, .frames = 300, .spans = 7, .with_gap = true});
    scratch_store_wait(test->store, DAY_NS);
    assert_holds(test, "300,300,7,1");
    assert_answer(test->engine, "SELECT count(since_ts) FROM retention", "0");
    scratch_store_wait(test->store, TMK_SECOND);
    assert_holds(test, "300,300,0,1");
    assert_answer(test->engine, "SELECT kind, since_ts FROM retention WHERE since_ts",
                  "'timeline',1700000001000000000");
    scratch_store_wait(test->store, DAY_NS);
    assert_holds(test, "0,300,0,1");
    scratch_store_wait(test->store, 8 * DAY_NS);
    assert_holds(test, "0,0,0,0");
}

static void begin_rounds(fixture *test)
{
    tmk_store *writer = test->store->writer;
    assert_true(tmk_store_begin(writer, test->store->now, NULL));
    tmk_store_begin_round(writer, &(tmk_forwarder_identity){"clickhouse", "a", 0, true});
    tmk_store_begin_round(writer, &(tmk_forwarder_identity){"remote-write", "b", 0, false});
    assert_true(tmk_store_commit(writer, NULL));
}

static void spans_that_expire_unsent_are_a_gap_of_the_forwarder_that_takes_them(void **state)
{
    fixture *test = *state;
    const char *gaps = "SELECT source, reason LIKE '%--keep-timeline%' FROM gaps";
    begin_rounds(test);
    scratch_store_wait(test->store, TMK_MINUTE);
    publish(test, (batch_plan){.ts = NOON, .frames = 10, .spans = 7});
    scratch_store_wait(test->store, DAY_NS + TMK_SECOND);
    assert_holds(test, "10,10,0,0");
    begin_rounds(test);
    assert_answer(test->engine, gaps, "'clickhouse',1");
}

static void times_in_the_data_neither_age_it_nor_keep_it(void **state)
{
    fixture *test = *state;
    publish(test, (batch_plan){.ts = NOON, .frames = 10, .spans = 1});
    publish(test, (batch_plan){.ts = 5 * NOON, .frames = 10, .spans = 1});
    publish(test, (batch_plan){.ts = -NOON, .frames = 10, .spans = 1});
    scratch_store_wait(test->store, 12 * TMK_HOUR);
    assert_holds(test, "30,30,3,0");
    scratch_store_wait(test->store, 2 * DAY_NS);
    assert_holds(test, "0,30,0,0");

    publish(test, (batch_plan){.ts = NOON + DAY_NS, .frames = 10});
    assert_answer(test->engine,
                  "SELECT count(*) FROM series('net.total', '1s', " NOON_SQL
                  " + ns('1h'), " NOON_SQL " + ns('2d'))",
                  "10");
}

static void the_collectors_own_clock_deletes_nothing(void **state)
{
    fixture *test = *state;
    publish(test, (batch_plan){.ts = NOON, .frames = 10, .spans = 1, .with_open_span = true});
    test->store->now.wall_ns += 3650 * DAY_NS;
    scratch_store_reopen(test->store);
    scratch_store_wait(test->store, 2 * TMK_HOUR);
    assert_holds(test, "10,10,2,0");
}

static void nor_does_it_forget_a_host_that_has_only_gaps_left(void **state)
{
    fixture *test = *state;
    scratch_store_wait(test->store, 11 * DAY_NS);
    publish(test, (batch_plan){.ts = NOON, .spans = 1, .with_gap = true});
    test->store->now.wall_ns += 3650 * DAY_NS;
    scratch_store_wait(test->store, 2 * DAY_NS);
    scratch_store_wait(test->store, DAY_NS);
    assert_holds(test, "0,0,0,1");
}

static void a_step_of_the_collectors_clock_dates_later_arrivals_anew(void **state)
{
    fixture *test = *state;
    publish(test, (batch_plan){.ts = NOON, .frames = 1});
    scratch_store_wait(test->store, TMK_HOUR);
    test->store->now.wall_ns += 100 * DAY_NS;
    g_autofree char *expected =
        g_strdup_printf("%" G_GINT64_FORMAT ",2", test->store->now.wall_ns + TMK_SECOND);
    publish(test, (batch_plan){.ts = NOON, .spans = 1});
    scratch_store_wait(test->store, DAY_NS + TMK_MINUTE);
    assert_answer(test->engine,
                  "SELECT since_ts, (SELECT count(*) FROM tmk_openings) FROM retention WHERE kind "
                  "= 'timeline'",
                  expected);
}

static void rollups_that_expire_take_no_younger_samples_with_them(void **state)
{
    fixture *test = *state;
    test->store->settings.keep_rollups_ns = 2 * DAY_NS;
    scratch_store_reopen(test->store);
    publish(test, (batch_plan){.ts = NOON, .frames = 10});
    scratch_store_wait(test->store, 5 * TMK_HOUR);
    publish(test, (batch_plan){.ts = NOON + TMK_HOUR, .frames = 10});
    scratch_store_wait(test->store, 10 * TMK_MINUTE); /* They now share a chunk. */
    scratch_store_wait(test->store, 2 * DAY_NS - TMK_HOUR);
    assert_holds(test, "20,20,0,0");
    scratch_store_wait(test->store, TMK_HOUR);
    assert_holds(test, "0,0,0,0");
}

static void a_step_that_is_too_fine_is_explained(void **state)
{
    fixture *test = *state;
    publish(test, (batch_plan){.ts = NOON, .frames = 120});
    scratch_store_wait(test->store, 3 * DAY_NS);
    publish(test, (batch_plan){.ts = NOON + 2 * TMK_MINUTE, .frames = 20});
    assert_refused(test->engine, "SELECT * FROM series('net.total', '90s', " NOON_SQL ")",
                   "up to 2023-11-14T12:01:59Z, net.total is kept only as one-minute roll-ups, "
                   "which cannot give steps of 1m30s; use a step of whole minutes");
    /* The first increase is measured from a sample that is only in a roll-up. */
    assert_answer(test->engine,
                  "SELECT count, delta FROM series('net.total', '10s', " NOON_SQL " + ns('2m'))",
                  "10,100; 10,100");
    assert_answer(test->engine, "SELECT sum(count) FROM series('net.total', '10s')", "20");
}

#define CUT_AT_90S                                                                                 \
    "SELECT count, delta FROM series('net.total', '1h', NULL, " NOON_SQL " + ns('90s')) UNION ALL" \
    " SELECT count, delta FROM series('net.total', '1h', " NOON_SQL " + ns('90s'))"

static void a_minute_that_is_cut_counts_once(void **state)
{
    fixture *test = *state;
    publish(test, (batch_plan){.ts = NOON, .frames = 300});
    scratch_store_wait(test->store, DAY_NS);
    assert_answer(test->engine, "SELECT bytes > 0 FROM retention WHERE kind = 'rollups'", "1");
    assert_answer(test->engine, CUT_AT_90S, "90,890; 210,2100");
    scratch_store_wait(test->store, 2 * DAY_NS);
    assert_answer(test->engine, CUT_AT_90S, "120,1190; 180,1800");
}

static void late_data_folds_into_the_middle_of_a_rollup(void **state)
{
    static const char sql[] =
        "SELECT count, min, max, avg, last, delta, rate FROM series('net.total', '1m')";
    fixture *test = *state;
    publish(test, (batch_plan){.ts = NOON, .frames = 20});
    publish(test, (batch_plan){.ts = NOON + 40 * TMK_SECOND, .frames = 10});
    scratch_store_wait(test->store, 3 * DAY_NS);
    publish(test, (batch_plan){.ts = NOON + 20 * TMK_SECOND, .frames = 20});
    publish(test, (batch_plan){.ts = NOON + 50 * TMK_SECOND, .frames = 10});
    assert_answer(test->engine, sql, "60,0,590,295,590,590,10");
    scratch_store_wait(test->store, 3 * DAY_NS);
    assert_answer(test->engine, sql, "60,0,590,295,590,590,10");
    assert_holds(test, "0,60,0,0");
}

static void the_size_limit_holds_and_a_flood_costs_its_own_kind(void **state)
{
    fixture *test = *state;
    test->store->settings.max_bytes = 16 << 20;
    scratch_store_reopen(test->store);
    publish(test, (batch_plan){.ts = NOON, .frames = 60, .with_gap = true});
    assert_in_range(flood(test, (batch_plan){.spans = 16000}, 200), 12 << 20, 16 << 20);
    assert_answer(test->engine, "SELECT kind FROM retention WHERE since_ts", "'timeline'");

    assert_in_range(flood(test, (batch_plan){.frames = 60, .noisy_tiles = 280}, 200), 12 << 20,
                    16 << 20);
    assert_answer(test->engine, "SELECT kind FROM retention WHERE since_ts AND bytes > 2 << 20",
                  "'samples'; 'timeline'");
    assert_answer(test->engine, "SELECT sum(count) FROM series('net.total', '1d') WHERE tile = '0'",
                  "12060");
}

static void a_kind_keeps_to_its_own_size_and_a_lower_limit_shrinks_the_file(void **state)
{
    fixture *test = *state;
    flood(test, (batch_plan){.spans = 16000}, 200);
    assert_true(bytes_on_disk(test->store) > 24 << 20);
    test->store->settings.max_bytes = 16 << 20;
    test->store->settings.max_timeline_bytes = 1 << 20;
    scratch_store_reopen(test->store);
    assert_true(flood(test, (batch_plan){.spans = 16000}, 10) <= 16 << 20);
    assert_answer(test->engine,
                  "SELECT bytes BETWEEN 800000 AND 1 << 20 FROM retention WHERE kind = 'timeline'",
                  "1");
    assert_answer(
        test->engine,
        "SELECT count(*) FROM spans WHERE ts = " NOON_SQL " + 209 * ns('1m') + ns('15999s')", "1");
}

static void an_import_that_is_under_way_stays_whole(void **state)
{
    fixture *test = *state;
    test->store->settings.keep_samples_ns = test->store->settings.keep_timeline_ns = TMK_SECOND;
    scratch_store_reopen(test->store);
    publish(test, (batch_plan){.ts = NOON, .frames = 10, .spans = 1, .unfinished_import = true});
    scratch_store_wait(test->store, 5 * TMK_MINUTE);
    assert_answer(test->engine, "SELECT kind FROM retention WHERE bytes > 0",
                  "'samples'; 'timeline'");
}

static void a_flood_that_may_not_go_yet_costs_no_other_kind(void **state)
{
    fixture *test = *state;
    test->store->settings.max_bytes = 5 << 20;
    scratch_store_reopen(test->store);
    publish(test, (batch_plan){.ts = NOON, .frames = 60, .with_gap = true});
    scratch_store_wait(test->store, TMK_HOUR);
    publish(test, (batch_plan){.ts = NOON, .spans = 1, .unfinished_import = true});
    flood(test, (batch_plan){.spans = 16000}, 12);
    assert_holds(test, "60,60,192000,1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        aging_test(each_kind_goes_at_its_own_age),
        aging_test(spans_that_expire_unsent_are_a_gap_of_the_forwarder_that_takes_them),
        aging_test(times_in_the_data_neither_age_it_nor_keep_it),
        aging_test(the_collectors_own_clock_deletes_nothing),
        aging_test(nor_does_it_forget_a_host_that_has_only_gaps_left),
        aging_test(a_step_of_the_collectors_clock_dates_later_arrivals_anew),
        aging_test(rollups_that_expire_take_no_younger_samples_with_them),
        aging_test(a_step_that_is_too_fine_is_explained),
        aging_test(a_minute_that_is_cut_counts_once),
        aging_test(late_data_folds_into_the_middle_of_a_rollup),
        aging_test(the_size_limit_holds_and_a_flood_costs_its_own_kind),
        aging_test(a_kind_keeps_to_its_own_size_and_a_lower_limit_shrinks_the_file),
        aging_test(an_import_that_is_under_way_stays_whole),
        aging_test(a_flood_that_may_not_go_yet_costs_no_other_kind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
