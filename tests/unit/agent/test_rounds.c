#include "agent/grid.h"
#include "agent/rounds.h"
#include "tests/unit/agent/rig.h"

static tmk_rounds start_rounds(rig *self)
{
    tmk_rounds rounds = {.source = "toy", .interval_ns = TMK_SECOND, .batcher = self->batcher};
    tmk_rounds_skip(&rounds, self->now_ns, "stalled");
    tmk_rounds_finish(&rounds, self->now_ns, NULL);
    return rounds;
}

static const Telemark__V1__Batch *seal(rig *self)
{
    tmk_batcher_seal(self->batcher, self->now_ns);
    rig_store_sealed(self);
    return self->stored->pdata[self->stored->len - 1];
}

static void hosts_booted_at_any_time_read_at_the_same_wall_instants(void **state)
{
    (void)state;
    int64_t wall_ns = 1700000000 * TMK_SECOND + 1;
    for (int i = 0; i < 100; i++) {
        int64_t boot_ns = (int64_t)g_random_int() * 1001;
        int64_t offset_ns = wall_ns - boot_ns;
        assert_int_equal(tmk_grid_next(boot_ns, 10 * TMK_SECOND, offset_ns) + offset_ns,
                         1700000010 * TMK_SECOND);
    }
    assert_int_equal(tmk_grid_next(10, 10, 0), 20);
    assert_int_equal(tmk_grid_next(10, 10, -33), 13);
}

static void a_stamp_loses_at_most_a_ten_thousandth_of_the_interval(void **state)
{
    (void)state;
    assert_int_equal(tmk_grid_stamp(5000234560, TMK_SECOND, 7) + 7, 5000200000);
    assert_int_equal(tmk_grid_stamp(5000234560, 999 * TMK_MS, 7) + 7, 5000230000);
    assert_int_equal(tmk_grid_stamp(5000234560, 10 * TMK_MS, 7) + 7, 5000234000);
}

static void the_second_reading_never_follows_the_first_too_closely(void **state)
{
    rig *self = *state;
    static const struct {
        int64_t interval_ns, early_ns, pause_ns;
    } cases[] = {
        {TMK_SECOND, TMK_MS, 1001 * TMK_MS},
        {TMK_SECOND, 600 * TMK_MS, 600 * TMK_MS},
        {100 * TMK_MS, 40 * TMK_MS, 140 * TMK_MS},
        {TMK_HOUR, TMK_SECOND, TMK_SECOND},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        int64_t interval_ns = cases[i].interval_ns;
        tmk_rounds rounds = {.source = "toy", .interval_ns = interval_ns, .batcher = self->batcher};
        int64_t first_ns =
            tmk_grid_next(TMK_HOUR, interval_ns, RIG_WALL_OFFSET_NS) - cases[i].early_ns;
        tmk_rounds_skip(&rounds, first_ns, "stalled");
        tmk_rounds_finish(&rounds, first_ns, NULL);
        assert_int_equal(rounds.due_ns - first_ns, cases[i].pause_ns);
        assert_int_equal(rounds.missed.count, 0);
    }
}

static void a_suspend_is_one_gap_and_no_burst_of_catching_up(void **state)
{
    rig *self = *state;
    tmk_rounds rounds = start_rounds(self);
    int64_t due_ns = rounds.due_ns;
    int64_t woken_ns = due_ns + TMK_HOUR + 300 * TMK_MS;
    tmk_rounds_skip(&rounds, woken_ns, "stalled");
    tmk_rounds_finish(&rounds, woken_ns, NULL);
    assert_int_equal(rounds.due_ns, due_ns + TMK_HOUR + TMK_SECOND);

    const Telemark__V1__Batch *batch = seal(self);
    assert_int_equal(batch->n_gaps, 1);
    assert_int_equal(batch->gaps[0]->count, 3600);
    assert_int_equal(batch->gaps[0]->start_wall, due_ns + RIG_WALL_OFFSET_NS);
    assert_int_equal(batch->gaps[0]->duration, TMK_HOUR);
}

static void a_late_round_and_a_stepped_clock_are_no_gaps(void **state)
{
    rig *self = *state;
    tmk_rounds rounds = start_rounds(self);
    int64_t now_ns = rounds.due_ns + 900 * TMK_MS;
    int64_t stepped_ns = RIG_WALL_OFFSET_NS - 6 * TMK_HOUR - 250 * TMK_MS;
    tmk_batcher_follow_wall_clock(self->batcher, stepped_ns, now_ns);
    tmk_rounds_skip(&rounds, now_ns, "stalled");
    tmk_rounds_finish(&rounds, now_ns, NULL);
    assert_int_equal(rounds.due_ns, now_ns + 350 * TMK_MS);
    tmk_rounds_report(&rounds);
    assert_int_equal(seal(self)->n_gaps, 0);
}

static void a_lasting_failure_is_reported_once_a_minute(void **state)
{
    rig *self = *state;
    tmk_rounds rounds = start_rounds(self);
    size_t rows = 0;
    for (int second = 0; second < 150; second++) {
        tmk_rounds_finish(&rounds, rounds.due_ns, "failed");
        rows += seal(self)->n_gaps;
    }
    assert_int_equal(rows, 2);
    tmk_rounds_finish(&rounds, rounds.due_ns, NULL);
    seal(self);
    assert_int_equal(rig_lost(self, "toy", "failed"), 150);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(hosts_booted_at_any_time_read_at_the_same_wall_instants),
        rig_test(a_stamp_loses_at_most_a_ten_thousandth_of_the_interval),
        rig_test(the_second_reading_never_follows_the_first_too_closely),
        rig_test(a_suspend_is_one_gap_and_no_burst_of_catching_up),
        rig_test(a_late_round_and_a_stepped_clock_are_no_gaps),
        rig_test(a_lasting_failure_is_reported_once_a_minute),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
