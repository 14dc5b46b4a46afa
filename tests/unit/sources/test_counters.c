/* Dips, wraps, resets and impossible jumps, through the sources whose files have them. */
#include "tests/unit/sources/rig.h"

#include <inttypes.h>
#include <math.h>

#define TICK (10 * TMK_MS)
#define WRAP (INT64_C(1) << 32)

static void feed_cpu(test_rig *rig, uint64_t user, uint64_t iowait, uint64_t steal)
{
    rig_feed(rig, "proc/stat", "cpu0 %" PRIu64 " 0 0 0 %" PRIu64 " 0 0 %" PRIu64 " 0 0\n", user,
             iowait, steal);
}

static void feed_disk(test_rig *rig, int minor, int64_t reads, int64_t read_ms, int64_t busy_ms)
{
    rig_feed(rig, "proc/diskstats",
             "253 %d dm-0 %" PRId64 " 0 0 %" PRId64 " 0 0 0 7 0 %" PRId64 " 0\n", minor, reads,
             read_ms, busy_ms);
}

static void a_dip_in_iowait_is_no_increase_and_no_reset(void **state)
{
    test_rig *rig = *state;
    rig_start(rig, "cpu", NULL);
    feed_cpu(rig, 100, 50, 0);
    assert_int_equal(rig_flags(rig, "0"), TMK_TILE_BASELINE);
    feed_cpu(rig, 150, 47, 0);
    assert_int_equal(rig_value(rig, "0", "iowait"), 50 * TICK);
    assert_int_equal(rig_flags(rig, "0"), 0);
    feed_cpu(rig, 200, 52, 0);
    assert_int_equal(rig_value(rig, "0", "iowait"), 52 * TICK);
}

static void a_count_dips_by_up_to_a_1024th_and_is_reset_by_more(void **state)
{
    test_rig *rig = *state;
    rig_start(rig, "vm", NULL);
    rig_feed(rig, "proc/vmstat", "pgfault 10240\n");
    rig_feed(rig, "proc/vmstat", "pgfault 10230\n");
    assert_int_equal(rig_value(rig, "", "faults"), 10240);
    assert_int_equal(rig_flags(rig, ""), 0);
    rig_feed(rig, "proc/vmstat", "pgfault 10229\n");
    assert_int_equal(rig_value(rig, "", "faults"), 10229);
    assert_int_equal(rig_flags(rig, ""), TMK_TILE_BASELINE);
}

static void steal_that_leaps_either_way_is_left_out_and_flagged(void **state)
{
    test_rig *rig = *state;
    rig_start(rig, "cpu", NULL);
    feed_cpu(rig, 100, 0, 900000000);
    static const uint64_t leaps[] = {500000000, UINT64_MAX, 700000000};
    for (size_t i = 0; i < G_N_ELEMENTS(leaps); i++) {
        feed_cpu(rig, 110 + i, 0, leaps[i]);
        assert_int_equal(rig_value(rig, "0", "steal"), ABSENT);
        assert_int_equal(rig_value(rig, "0", "user"), (110 + i) * TICK);
        assert_int_equal(rig_flags(rig, "0"), TMK_TILE_SUSPECT);
    }
    feed_cpu(rig, 120, 0, 700000005);
    assert_int_equal(rig_value(rig, "0", "steal"), 900000005 * TICK);
    assert_int_equal(rig_flags(rig, "0"), 0);
}

static void what_is_possible_depends_on_the_time_elapsed(void **state)
{
    test_rig *rig = *state;
    rig_start(rig, "cpu", NULL);
    feed_cpu(rig, 0, 0, 0);
    rig->now_ns += TMK_HOUR;
    feed_cpu(rig, 360000, 0, 0);
    assert_int_equal(rig_value(rig, "0", "user"), TMK_HOUR);
    feed_cpu(rig, 720000, 0, 0);
    assert_int_equal(rig_value(rig, "0", "user"), ABSENT);
}

static void cpu_times_that_start_again_are_a_new_baseline(void **state)
{
    test_rig *rig = *state;
    rig_start(rig, "cpu", NULL);
    feed_cpu(rig, 90000, 8000, 7000);
    feed_cpu(rig, 9, 8, 7);
    assert_int_equal(rig_flags(rig, "0"), TMK_TILE_BASELINE);
    assert_int_equal(rig_value(rig, "0", "steal"), 7 * TICK);
}

static void each_32_bit_disk_time_wraps_alone(void **state)
{
    test_rig *rig = *state;
    rig_start(rig, "disk", NULL);
    feed_disk(rig, 0, WRAP - 5, WRAP - 100, WRAP - 900);
    feed_disk(rig, 0, WRAP + 5, 400, WRAP - 200);
    assert_int_equal(rig_value(rig, "dm-0", "read_time"), (WRAP + 400) * TMK_MS);
    assert_int_equal(rig_value(rig, "dm-0", "busy_time"), (WRAP - 200) * TMK_MS);
    feed_disk(rig, 0, WRAP + 9, 500, 300);
    assert_int_equal(rig_value(rig, "dm-0", "reads"), WRAP + 9);
    assert_int_equal(rig_value(rig, "dm-0", "read_time"), (WRAP + 500) * TMK_MS);
    assert_int_equal(rig_value(rig, "dm-0", "busy_time"), (WRAP + 300) * TMK_MS);
    assert_int_equal(rig_value(rig, "dm-0", "write_time"), 7 * TMK_MS);
    assert_int_equal(rig_flags(rig, "dm-0"), 0);
}

static void a_device_recreated_between_readings_is_not_taken_for_a_wrap(void **state)
{
    test_rig *rig = *state;
    rig_start(rig, "disk", NULL);
    feed_disk(rig, 0, 5000, WRAP - 100, WRAP - 100);
    feed_disk(rig, 0, 3, 20, 10);
    assert_int_equal(rig_flags(rig, "dm-0"), TMK_TILE_BASELINE);
    assert_int_equal(rig_value(rig, "dm-0", "reads"), 3);
    assert_int_equal(rig_value(rig, "dm-0", "read_time"), 20 * TMK_MS);
    assert_int_equal(rig_value(rig, "dm-0", "busy_time"), 10 * TMK_MS);
}

static void another_device_under_the_same_name_is_a_new_baseline(void **state)
{
    test_rig *rig = *state;
    rig_start(rig, "disk", NULL);
    feed_disk(rig, 0, 10, 10, 10);
    feed_disk(rig, 1, 20, 20, 20);
    assert_int_equal(rig_flags(rig, "dm-0"), TMK_TILE_BASELINE);
    feed_disk(rig, 1, 30, 30, 30);
    assert_int_equal(rig_flags(rig, "dm-0"), 0);
}

static void a_total_that_would_overflow_starts_a_new_baseline(void **state)
{
    test_rig *rig = *state;
    rig_start(rig, "disk", NULL);
    feed_disk(rig, 0, 1, INT64_MAX / TMK_MS, 0);
    feed_disk(rig, 0, 2, INT64_MAX / TMK_MS + 1, 0);
    assert_int_equal(rig_flags(rig, "dm-0"), TMK_TILE_BASELINE | TMK_TILE_SUSPECT);
    assert_int_equal(rig_value(rig, "dm-0", "read_time"), ABSENT);
    assert_int_equal(rig_value(rig, "dm-0", "reads"), 2);
}

static void a_sum_of_interrupts_survives_one_cpus_wrap(void **state)
{
    test_rig *rig = *state;
    rig_start(rig, "interrupts", NULL);
    rig_feed(rig, "proc/interrupts", " CPU0 CPU1\nLOC: 4294967290 4000000000  Timer\n");
    rig_feed(rig, "proc/interrupts", " CPU0 CPU1\nLOC: 4 4000000001  Timer\n");
    assert_int_equal(rig_value(rig, "LOC", "count"), WRAP + 4 + 4000000001);
    assert_int_equal(rig_flags(rig, "LOC"), 0);
}

static void a_sum_of_interrupts_starts_again_when_its_cpus_change(void **state)
{
    test_rig *rig = *state;
    rig_start(rig, "interrupts", NULL);
    rig_feed(rig, "proc/interrupts", " CPU0\nLOC: 10  Timer\n");
    rig_feed(rig, "proc/interrupts", " CPU0 CPU1\nLOC: 11 900000  Timer\n");
    assert_int_equal(rig_flags(rig, "LOC"), TMK_TILE_BASELINE);
}

static void unwrapped_totals_follow_a_true_count_through_many_wraps(void **state)
{
    test_rig *rig = *state;
    g_autoptr(GRand) random = g_rand_new_with_seed(13);
    rig_start(rig, "disk", NULL);
    int64_t truth_ms = 0;
    for (int round = 0; round < 200; round++) {
        feed_disk(rig, 0, round, truth_ms % WRAP, 0);
        assert_int_equal(rig_value(rig, "dm-0", "read_time"), truth_ms * TMK_MS);
        truth_ms += g_rand_int_range(random, 0, INT32_MAX);
    }
    assert_true(truth_ms > 20 * WRAP);
}

static double meter_joules;

static bool read_meter(G_GNUC_UNUSED tmk_source_context *context, tmk_reading *reading,
                       G_GNUC_UNUSED GError **error)
{
    tmk_tile_set_real(tmk_reading_tile(reading, "", 0), 0, meter_joules);
    return true;
}

static void a_total_of_doubles_dips_and_is_reset_like_one_of_integers(void **state)
{
    test_rig *rig = *state;
    static const tmk_field field = {
        .stream = {.name = "energy", .kind = TMK_CUMULATIVE, .real = true}};
    static const tmk_source meter = {
        .name = "meter", .fields = &field, .field_count = 1, .read = read_meter};
    static const struct {
        double raw, stored;
        unsigned flags;
    } steps[] = {
        {5000.5, 5000.5, TMK_TILE_BASELINE}, {5000, 5000.5, 0},
        {NAN, 0, TMK_TILE_SUSPECT},          {5001, 5001, 0},
        {2.5, 2.5, TMK_TILE_BASELINE},       {3, 3, 0},
    };
    rig->sampler = tmk_sampler_new(&meter, rig->host, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        meter_joules = steps[i].raw;
        rig_read(rig);
        assert_int_equal(rig_flags(rig, ""), steps[i].flags);
        assert_true(isnan(meter_joules) ? rig_value(rig, "", "energy") == ABSENT
                                        : rig_real(rig, "", "energy") == steps[i].stored);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(a_dip_in_iowait_is_no_increase_and_no_reset),
        rig_test(a_count_dips_by_up_to_a_1024th_and_is_reset_by_more),
        rig_test(steal_that_leaps_either_way_is_left_out_and_flagged),
        rig_test(what_is_possible_depends_on_the_time_elapsed),
        rig_test(cpu_times_that_start_again_are_a_new_baseline),
        rig_test(each_32_bit_disk_time_wraps_alone),
        rig_test(a_device_recreated_between_readings_is_not_taken_for_a_wrap),
        rig_test(another_device_under_the_same_name_is_a_new_baseline),
        rig_test(a_total_that_would_overflow_starts_a_new_baseline),
        rig_test(a_sum_of_interrupts_survives_one_cpus_wrap),
        rig_test(a_sum_of_interrupts_starts_again_when_its_cpus_change),
        rig_test(unwrapped_totals_follow_a_true_count_through_many_wraps),
        rig_test(a_total_of_doubles_dips_and_is_reset_like_one_of_integers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
