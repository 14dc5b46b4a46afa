/* What the window of a capture spares from retention, and for how long. */
#include "storage/captures.h"
#include "storage/writer.h"
#include "tests/unit/sql/aging.h"

/* Of the host "h". */
static void capture(fixture *test, int64_t id, int64_t ts, int64_t seconds)
{
    tmk_store *store = test->store->writer;
    tmk_capture made = {.id = id, .ts = ts, .duration_ns = seconds * TMK_SECOND, .cause = "manual"};
    assert_true(tmk_store_begin(store, test->store->now, NULL));
    tmk_store_add_capture(store, &made, (const char *[]){"h", NULL});
    assert_true(tmk_store_commit(store, NULL));
}

static void release(fixture *test, int64_t id)
{
    assert_true(tmk_store_begin(test->store->writer, test->store->now, NULL));
    assert_true(tmk_store_release_capture(test->store->writer, id));
    assert_false(tmk_store_release_capture(test->store->writer, id));
    assert_true(tmk_store_commit(test->store->writer, NULL));
    scratch_store_wait(test->store, TMK_SECOND);
}

static void a_capture_outlives_its_neighbours_until_its_own_age(void **state)
{
    fixture *test = *state;
    const char *window = "SELECT host, count(*), sum(delta), min(rate), max(rate) FROM series("
                         "'net.total', '1s', " NOON_SQL " + ns('100s'), " NOON_SQL " + ns('110s'))";
    test->store->settings.keep_captures_ns = 30 * DAY_NS;
    scratch_store_reopen(test->store);
    publish(test, (batch_plan){.ts = NOON, .frames = 300, .spans = 300, .with_gap = true});
    publish(test, (batch_plan){.host = "other", .ts = NOON, .frames = 300, .spans = 300});
    capture(test, 1, NOON + 100 * TMK_SECOND, 10);
    scratch_store_wait(test->store, 3 * DAY_NS);
    assert_holds(test, "14,600,10,1"); /* Frames have a margin of two seconds. */
    assert_answer(test->engine, window, "'h',10,100,10,10");
    assert_refused(test->engine, "SELECT * FROM series('net.total', '1s', " NOON_SQL ")",
                   "roll-ups");

    scratch_store_reopen(test->store);
    scratch_store_wait(test->store, 20 * DAY_NS);
    assert_holds(test, "14,14,10,1");
    assert_answer(test->engine, window, "'h',10,100,10,10");
    assert_answer(test->engine,
                  "SELECT host, (min(ts) - " NOON_SQL ") / ns('1s') FROM spans GROUP BY 1",
                  "'h',100");
    scratch_store_wait(test->store, 8 * DAY_NS);
    assert_holds(test, "0,0,0,0");
    assert_answer(test->engine, "SELECT count(*) FROM tmk_captures", "0");
}

static void high_rate_frames_that_come_after_the_rollup_change_no_increase(void **state)
{
    fixture *test = *state;
    const char *minutes = "SELECT count, delta, rate FROM series('net.total', '1m')";
    publish(test, (batch_plan){.ts = NOON, .frames = 120});
    scratch_store_wait(test->store, 3 * TMK_HOUR);
    assert_answer(test->engine, minutes, "60,590,10; 60,600,10");
    for (int64_t tenth = 1; tenth < 10; tenth++) {
        publish(test,
                (batch_plan){.ts = NOON + 5 * TMK_SECOND + tenth * 100 * TMK_MS, .frames = 30});
    }
    for (int hours = 0; hours < 72; hours += 3) {
        assert_answer(test->engine, minutes, "330,590,10; 60,600,10");
        scratch_store_wait(test->store, 3 * TMK_HOUR);
    }
    assert_answer(test->engine, "SELECT count(*) FROM samples", "0");
}

static void a_capture_that_is_deleted_frees_only_what_no_other_covers(void **state)
{
    fixture *test = *state;
    publish(test, (batch_plan){.ts = NOON, .frames = 300, .spans = 300});
    capture(test, 1, NOON + 100 * TMK_SECOND, 20);
    capture(test, 2, NOON + 110 * TMK_SECOND, 20);
    capture(test, 3, NOON + 200 * TMK_SECOND, 5);
    capture(test, 4, NOON, 300);
    release(test, 4);
    assert_holds(test, "300,300,300,0");
    scratch_store_wait(test->store, 3 * DAY_NS);
    assert_holds(test, "43,300,35,0");
    release(test, 1);
    assert_holds(test, "33,300,25,0");
    release(test, 3);
    release(test, 2);
    assert_holds(test, "0,300,0,0");
    assert_answer(test->engine, "SELECT bytes FROM retention WHERE kind = 'captures'", "0");
}

static void captures_keep_to_their_share_of_the_size_limit(void **state)
{
    fixture *test = *state;
    test->store->settings.max_bytes = 16 << 20;
    scratch_store_reopen(test->store);
    for (int64_t id = 1; id <= 30; id++) {
        capture(test, id, NOON + (int64_t)test->sequence * TMK_MINUTE, 300);
        assert_true(flood(test, (batch_plan){.frames = 60, .noisy_tiles = 280}, 5) <= 16 << 20);
    }
    assert_answer(test->engine,
                  "SELECT bytes BETWEEN 3 << 20 AND 4 << 20, (SELECT min(id) > 1 AND max(id) = 30"
                  " FROM captures) FROM retention WHERE kind = 'captures'",
                  "1,1");
    assert_answer(test->engine,
                  "SELECT DISTINCT (SELECT count(*) FROM samples s WHERE tile = '0'"
                  " AND s.ts >= c.ts AND s.ts < c.ts + c.dur) FROM captures c",
                  "300");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        aging_test(a_capture_outlives_its_neighbours_until_its_own_age),
        aging_test(high_rate_frames_that_come_after_the_rollup_change_no_increase),
        aging_test(a_capture_that_is_deleted_frees_only_what_no_other_covers),
        aging_test(captures_keep_to_their_share_of_the_size_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
