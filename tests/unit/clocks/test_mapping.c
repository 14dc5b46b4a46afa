/* From round trips to stored times: what docs/clocks.md promises. */
#include "tests/unit/clocks/world.h"
#include "tests/unit/unit.h"

#define WAY_NS (100 * TMK_US)

static void live(world *self, int seconds)
{
    for (int i = 0; i < seconds; i++) {
        world_ask_time(self, WAY_NS, WAY_NS);
        world_deliver(self, world_record(self));
    }
}

static void assert_order_holds(world *self)
{
    assert_answer(self->engine,
                  "SELECT id FROM (SELECT id, ts, lag(ts + dur) OVER (ORDER BY id) AS previous"
                  " FROM spans) WHERE ts <= previous",
                  "");
}

static void assert_tables_agree(world *self)
{
    assert_int_equal(world_value(self, "SELECT count(*) FROM spans"), self->truths->len);
    static const char *const others[] = {"id, ts FROM events", "value, ts FROM samples"};
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
        assert_int_equal(
            world_value(self, "SELECT count(*) FROM (SELECT id, ts FROM spans EXCEPT SELECT %s)",
                        others[i]),
            0);
    }
    assert_answer(self->engine,
                  "SELECT id, ts, dur FROM spans EXCEPT SELECT tid, ts, dur FROM sched", "");
    assert_answer(self->engine,
                  "SELECT id, ts, dur FROM spans EXCEPT SELECT count, ts, dur FROM gaps", "");
}

static void ask_at_random(world *self, GRand *random)
{
    int longest_ns = one_in(random, 10) ? 20 * TMK_MS : 2 * WAY_NS;
    world_ask_time(self, g_rand_int_range(random, 1000, longest_ns),
                   g_rand_int_range(random, 1000, longest_ns));
}

/* Drift, steps of the host's clock, lopsided delays, outages, and backlogs in any order. */
static void live_at_random(world *self, GRand *random)
{
    static const int64_t steps[] = {TMK_MS, 3 * TMK_SECOND, 6 * TMK_HOUR};
    g_autoptr(GPtrArray) spool = g_ptr_array_new();
    for (int second = 0, outage = 0; second < 300 || spool->len > 0; second++) {
        if (one_in(random, 60)) {
            self->wall_offset_ns +=
                steps[g_rand_int_range(random, 0, 3)] * (one_in(random, 2) ? 1 : -1);
        }
        GBytes *batch = world_record(self);
        if (outage == 0 && second < 300 && one_in(random, 80)) {
            outage = g_rand_int_range(random, 1, 50);
        }
        if (outage > 0) {
            outage--;
            g_ptr_array_add(spool, batch);
            continue;
        }
        ask_at_random(self, random);
        world_deliver(self, batch);
        for (int i = 0; i < 5 && spool->len > 0; i++) {
            guint index = (guint)g_rand_int_range(random, 0, (int)spool->len);
            world_deliver(self, g_ptr_array_steal_index(spool, index));
        }
        if (one_in(random, 100)) {
            scratch_store_tidy(self->store);
            scratch_store_reopen(self->store);
        }
    }
}

/* Twice the error, and the drift since two minutes before the oldest row that counts. */
static int64_t bound_at(world *self, int64_t ts)
{
    return world_value(self,
                       "WITH t(t) AS (SELECT %" G_GINT64_FORMAT "),"
                       " oldest(since) AS (SELECT coalesce(max(ts), (SELECT min(ts) FROM clocks))"
                       "  FROM clocks, t WHERE ts + slew <= t)"
                       " SELECT 2 * max(error) + (abs(t - since) + ns('2m')) * %d / 1000000"
                       " FROM clocks, t, oldest WHERE ts BETWEEN since AND max(t, since)",
                       ts, (int)ABS(self->drift_ppm));
}

static void times_keep_their_order_and_stay_within_the_bound(G_GNUC_UNUSED void **state)
{
    static const int64_t wrongs[] = {0, -6 * TMK_HOUR, 3 * TMK_SECOND};
    g_autoptr(GRand) random = g_rand_new_with_seed(history_seed());
    for (int round = 0; round < 6; round++) {
        g_autoptr(world) self = world_new(wrongs[round % 3]);
        self->drift_ppm = round < 3 ? 0 : g_rand_int_range(random, -100, 101);
        live_at_random(self, random);
        assert_tables_agree(self);
        assert_order_holds(self);
        assert_in_range(
            world_value(self, "SELECT max(abs(dur - %d)) FROM spans", (int)WORLD_DURATION_NS), 0,
            WORLD_DURATION_NS / 1000);
        for (int number = 1; number <= (int)self->truths->len; number += 3) {
            int64_t miss_ns = world_miss(self, number);
            int64_t ts = g_array_index(self->truths, int64_t, number - 1) + miss_ns;
            assert_in_range(ABS(miss_ns), 0, bound_at(self, ts));
        }
    }
}

static void a_clock_that_agrees_within_the_error_is_kept(G_GNUC_UNUSED void **state)
{
    g_autoptr(world) self = world_new(0);
    for (int second = 0; second < 70; second++) {
        world_ask_time(self, 9 * WAY_NS, WAY_NS);
        world_deliver(self, world_record(self));
    }
    assert_answer(self->engine, "SELECT count(*), min(offset), max(abs(applied)) FROM clocks",
                  "2,400000,0");
    assert_int_equal(world_miss(self, 70), 0);
}

static void each_boot_has_its_own_offset_or_else_its_own_clock(G_GNUC_UNUSED void **state)
{
    g_autoptr(world) self = world_new(-6 * TMK_HOUR);
    live(self, 1);
    self->wall_offset_ns += TMK_HOUR;
    GBytes *measured = world_record(self);
    world_reboot(self, 7 * TMK_SECOND);
    GBytes *never_measured = world_record(self);
    world_reboot(self, 3 * TMK_SECOND);
    live(self, 1);
    world_deliver(self, never_measured);
    world_deliver(self, measured);
    assert_int_equal(world_miss(self, 2), 0);
    assert_int_equal(world_miss(self, 3), 7 * TMK_SECOND);
    assert_int_equal(world_miss(self, 4), 0);
    assert_tables_agree(self);
}

static void drift_is_spread_over_an_outage(G_GNUC_UNUSED void **state)
{
    g_autoptr(world) self = world_new(0);
    self->drift_ppm = 50;
    live(self, 1);
    world_pass(self, 5 * TMK_HOUR);
    GBytes *midway = world_record(self);
    world_pass(self, 5 * TMK_HOUR);
    live(self, 1);
    world_deliver(self, midway);
    for (int number = 2; number <= 3; number++) {
        int64_t miss_ns = world_miss(self, number);
        assert_in_range(ABS(miss_ns), 0, 3 * WAY_NS);
    }
}

static void a_small_step_of_the_collector_is_slewed(G_GNUC_UNUSED void **state)
{
    g_autoptr(world) self = world_new(-6 * TMK_HOUR);
    live(self, 5);
    self->store->now.wall_ns -= 3 * TMK_SECOND;
    live(self, 65);
    assert_order_holds(self);
    assert_tables_agree(self);
    assert_in_range(world_value(self, "SELECT min(dur) FROM spans"), WORLD_DURATION_NS * 94 / 100,
                    WORLD_DURATION_NS * 96 / 100);
    assert_int_equal(world_miss(self, 5), 0);
    assert_int_equal(world_miss(self, 70), 0);
}

static void a_large_step_of_the_collector_is_followed_at_once(G_GNUC_UNUSED void **state)
{
    for (int sign = -1; sign <= 1; sign += 2) {
        g_autoptr(world) self = world_new(3 * TMK_SECOND);
        live(self, 2);
        GBytes *late = world_record(self);
        live(self, 1);
        self->store->now.wall_ns += sign * TMK_HOUR;
        live(self, 2);
        world_deliver(self, late);
        for (int number = 1; number <= 6; number++) {
            assert_int_equal(world_miss(self, number), 0);
        }
        assert_tables_agree(self);
    }
}

static void a_reading_that_cannot_be_true_is_ignored(G_GNUC_UNUSED void **state)
{
    g_autoptr(world) self = world_new(3 * TMK_SECOND);
    live(self, 1);
    const Telemark__V1__ClockReading good = self->filter.given;
    Telemark__V1__ClockReading *reading = &self->filter.given;
    int64_t *fields[] = {&reading->time, &reading->offset, &reading->error, &reading->wall_offset};
    static const int64_t wild[] = {INT64_MIN, -TMK_HOUR, TMK_HOUR, INT64_MAX};
    for (size_t i = 0; i < G_N_ELEMENTS(fields) * G_N_ELEMENTS(wild); i++) {
        world_pass(self, TMK_MINUTE);
        *reading = good;
        reading->time = self->boot_ns;
        *fields[i / G_N_ELEMENTS(wild)] = wild[i % G_N_ELEMENTS(wild)];
        world_deliver(self, world_record(self));
        assert_int_equal(world_miss(self, (int)self->truths->len), 0);
    }
    assert_int_equal(world_value(self, "SELECT count(*) FROM clocks"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_keep_their_order_and_stay_within_the_bound),
        cmocka_unit_test(a_clock_that_agrees_within_the_error_is_kept),
        cmocka_unit_test(each_boot_has_its_own_offset_or_else_its_own_clock),
        cmocka_unit_test(drift_is_spread_over_an_outage),
        cmocka_unit_test(a_small_step_of_the_collector_is_slewed),
        cmocka_unit_test(a_large_step_of_the_collector_is_followed_at_once),
        cmocka_unit_test(a_reading_that_cannot_be_true_is_ignored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
