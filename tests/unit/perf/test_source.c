/* The agent's sources perf and cgroup_perf, through their sampler, on made-up PMUs. */
#include "agent/sources/perf.h"
#include "agent/sources/sampler.h"
#include "base/clock.h"
#include "tests/unit/perf/fake.h"

#include <errno.h>

#define ABSENT (-1)

static fake_host *fake;
static tmk_host *host;
static tmk_source source;
static tmk_sampler *sampler;
static const tmk_frame *frame;
static int64_t now_ns;
static int refusal;

static bool open_fake(tmk_source_context *context, GError **error)
{
    return tmk_source_perf_open(context, fake->kernel.calls, fake, error);
}

static int setup(void **state)
{
    fake_setup(state);
    fake = *state;
    host = tmk_host_new(fake->root);
    source = tmk_source_perf;
    source.open = open_fake;
    return 0;
}

/* The fake's own teardown fails if closing the source did not release every event. */
static int teardown(void **state)
{
    g_clear_pointer(&sampler, tmk_sampler_free);
    tmk_host_free(host);
    return fake_teardown(state);
}

static void step(uint64_t milliseconds, double share, uint64_t rate)
{
    fake_advance(fake, milliseconds, share, rate);
    now_ns += (int64_t)milliseconds * TMK_MS;
    frame = tmk_sampler_read(sampler, now_ns);
}

static void start_on(const char *events, const tmk_cpu_set *cpus)
{
    const char *const list[] = {events, NULL};
    g_clear_pointer(&sampler, tmk_sampler_free);
    sampler = tmk_sampler_new(
        &source, host,
        &(tmk_source_settings){.events = events != NULL ? list : NULL, .cpus = cpus});
    step(1, 1, 0);
}

static void start(const char *events)
{
    start_on(events, NULL);
}

static double value(const char *tile, const char *name)
{
    assert_non_null(frame);
    const tmk_space *space = frame->layout->space;
    for (size_t t = 0; t < frame->layout->tile_count; t++) {
        for (size_t s = 0; s < space->stream_count; s++) {
            size_t i = tmk_frame_index(frame, t, s);
            if (strcmp(frame->layout->tiles[t], tile) == 0 &&
                strcmp(space->streams[s].name, name) == 0 && frame->present[i]) {
                return space->streams[s].real ? frame->cells[i].real
                                              : (double)frame->cells[i].integer;
            }
        }
    }
    return ABSENT;
}

#define assert_value(tile, name, expected) assert_float_equal(value(tile, name), expected, 1e-3)

static void assert_status(tmk_source_state state, const char *reason)
{
    assert_contains(tmk_sampler_status(sampler)->reason, reason);
    assert_int_equal(tmk_sampler_status(sampler)->state, state);
}

static void each_interval_of_each_group_is_scaled_alone(G_GNUC_UNUSED void **state)
{
    fake_add_cpu_pmu(fake);
    start(NULL);
    step(1000, 0.25, 100);
    assert_value("0", "cycles", 100000);
    assert_value("0", "cycles.coverage", 0.25);
    assert_value("0", "page-faults", 100000);
    assert_value("0", "page-faults.coverage", 1);
    step(1000, 1, 1); /* Scaling the total would now make it fall, to 41,600. */
    assert_value("1", "cycles", 101000);
    assert_status(TMK_SOURCE_OK, "");
}

static void an_interval_with_no_running_time_is_absent(G_GNUC_UNUSED void **state)
{
    start("cycles");
    step(10, 0, 100);
    assert_value("0", "cycles", ABSENT);
    assert_value("0", "cycles.coverage", 0);
    step(10, 1, 100);
    assert_value("0", "cycles", 2000);
    assert_value("0", "cycles.coverage", 0.5);
    assert_status(TMK_SOURCE_OK, "");
}

static void a_frozen_event_is_reported_and_its_gap_not_invented(G_GNUC_UNUSED void **state)
{
    start("cycles,cs");
    step(5000, 0, 100);
    assert_value("0", "cycles", ABSENT);
    assert_status(TMK_SOURCE_PARTIAL, "cycles: it never gets a counter");
    step(1000, 1, 100);
    assert_value("0", "cycles", 100000);
    assert_true(frame->tile_flags[0] & TMK_TILE_BASELINE);
    assert_status(TMK_SOURCE_OK, "");
}

static void a_pmu_that_counts_next_to_nothing_is_not_used(G_GNUC_UNUSED void **state)
{
    fake->self_test_count = 3;
    start(NULL);
    step(1000, 1, 1);
    assert_value("0", "instructions", ABSENT);
    assert_value("0", "page-faults", 1000);
    assert_status(TMK_SOURCE_PARTIAL, "failed its self-test, counting 3 instructions");
}

static int refuse_other_core(const struct perf_event_attr *attr, int cpu, G_GNUC_UNUSED int leader)
{
    bool atom = attr->type == FAKE_ATOM_TYPE || attr->config >> 32 == FAKE_ATOM_TYPE;
    return cpu < 0 || atom == (cpu == 1) ? 0 : ENOENT;
}

static void a_hybrid_cpu_counts_on_both_kinds_of_core(G_GNUC_UNUSED void **state)
{
    fake_make_hybrid(fake);
    fake->refuse = refuse_other_core;
    start("cycles,r3c");
    step(1000, 1, 1);
    assert_value("0", "cycles", 1000);
    assert_value("1", "cycles", 1000);
    assert_value("1", "r3c", 1000);
    assert_value("1", "core.cpu_atom", 1);
    assert_value("0", "core.cpu_atom", ABSENT);
    assert_status(TMK_SOURCE_OK, "");
}

static void uncore_pmus_are_summed_on_their_cpu_in_bytes(G_GNUC_UNUSED void **state)
{
    fake_add_memory_controllers(fake);
    start("imc/cas_count_read/");
    step(1000, 1, 1);
    assert_value("1", "imc/cas_count_read/", 2 * 1000 * 64);
    assert_string_equal(frame->layout->space->streams[0].unit, "bytes");
    assert_int_equal(fake_count_open(fake, 0), 0);
}

static void energy_has_the_unit_of_the_other_sources(G_GNUC_UNUSED void **state)
{
    fake_pmu_file(fake, "power", "type", "30");
    fake_pmu_file(fake, "power", "events/energy-pkg", "config=2");
    fake_pmu_file(fake, "power", "events/energy-pkg.scale", "0.25");
    fake_pmu_file(fake, "power", "events/energy-pkg.unit", "Joules");
    start("power/energy-pkg/");
    step(1000, 1, 1);
    assert_value("0", "power/energy-pkg/", 250);
    assert_string_equal(frame->layout->space->streams[0].unit, "joules");
}

static void energy_goes_on_when_the_kernels_count_wraps(G_GNUC_UNUSED void **state)
{
    const uint64_t joules = UINT64_C(1) << 27; /* Five days of a large processor. */
    fake_pmu_file(fake, "power", "type", "30");
    fake_pmu_file(fake, "power", "events/energy-pkg", "config=2");
    fake_pmu_file(fake, "power", "events/energy-pkg.scale", "2.3283064365386962890625e-10");
    start("power/energy-pkg/");
    unsigned baselines = 0;
    for (int i = 0; i < 70; i++) {
        double before = value("0", "power/energy-pkg/");
        step(1, 1, joules << 32);
        if (frame->tile_flags[0] & TMK_TILE_BASELINE) {
            baselines++;
        } else {
            assert_true(value("0", "power/energy-pkg/") - before == (double)joules);
        }
    }
    assert_in_range(baselines, 1, 14);
}

static int refuse_guests(const struct perf_event_attr *attr, G_GNUC_UNUSED int cpu,
                         G_GNUC_UNUSED int leader)
{
    return attr->exclude_guest ? 0 : EOPNOTSUPP;
}

static void a_pmu_that_cannot_count_guests_counts_the_host(G_GNUC_UNUSED void **state)
{
    fake_add_cpu_pmu(fake);
    fake->refuse = refuse_guests;
    start("cycles,branches:G");
    step(1000, 1, 1);
    assert_value("0", "cycles", 1000);
    assert_status(TMK_SOURCE_PARTIAL, "branches:G: this host's PMU cannot count it in this way");
}

/* As Arm's driver does with two counters. */
static int refuse_a_third_member(G_GNUC_UNUSED const struct perf_event_attr *attr,
                                 G_GNUC_UNUSED int cpu, int leader)
{
    size_t members = 0;
    for (int fd = 0; leader >= 0 && fd < fake->next_fd; fd++) {
        const fake_event *event = &fake->events[fd];
        members += event->open && event->leader == leader &&
                   (!event->attr.disabled || event->attr.enable_on_exec);
    }
    return members == 2 ? EINVAL : 0;
}

static void a_group_that_is_one_too_large_for_arm_is_named(G_GNUC_UNUSED void **state)
{
    fake_add_cpu_pmu(fake);
    fake->refuse = refuse_a_third_member;
    start("{instructions,branches,branch-misses}");
    assert_status(TMK_SOURCE_PARTIAL, "branch-misses: its group has more events than the PMU");
}

static void the_file_limit_is_raised_and_then_budgeted(G_GNUC_UNUSED void **state)
{
    fake_write(fake, "sys/devices/system/cpu/online", "0-127");
    fake->hard_limit = 4096;
    start(NULL);
    assert_int_equal(fake_count_open(fake, -1), 1280);
    assert_status(TMK_SOURCE_OK, "");
    fake->soft_limit = fake->hard_limit = 1024;
    start(NULL);
    assert_int_equal(fake_count_open(fake, -1), 768);
    assert_status(TMK_SOURCE_PARTIAL, "limit of 1024 open files has too few left (EMFILE)");
}

static void isolated_cpus_are_left_alone_unless_asked_for(G_GNUC_UNUSED void **state)
{
    fake_write(fake, "sys/devices/system/cpu/isolated", "1");
    start("cs");
    assert_int_equal(fake_count_open(fake, 0), 1);
    assert_int_equal(fake_count_open(fake, 1), 0);
    start_on("cs", &(tmk_cpu_set){.words = {3}});
    assert_int_equal(fake_count_open(fake, 1), 1);
}

static void an_offline_cpu_ends_its_series_and_returns_anew(G_GNUC_UNUSED void **state)
{
    start("cycles");
    step(1000, 1, 1);
    fake_unplug(fake, 1);
    fake_write(fake, "sys/devices/system/cpu/online", "0,70");
    step(1000, 1, 1);
    assert_value("1", "cycles", ABSENT);
    assert_int_equal(fake_count_open(fake, 1), 0);
    fake_write(fake, "sys/devices/system/cpu/online", "0-1,70");
    step(1000, 1, 1);
    assert_true(frame->tile_flags[1] & TMK_TILE_BASELINE);
    step(1000, 1, 1);
    assert_value("0", "cycles", 4000);
    assert_value("1", "cycles", 1000);
    assert_value("70", "cycles", 2000);
}

static void a_cpu_that_goes_and_returns_unseen_is_reopened(G_GNUC_UNUSED void **state)
{
    start("cycles,cs,faults");
    step(1000, 1, 1);
    fake_unplug(fake, 1);
    step(1000, 1, 1);
    assert_true(frame->tile_flags[1] & TMK_TILE_BASELINE);
    assert_false(frame->tile_flags[0] & TMK_TILE_BASELINE);
    step(1000, 1, 1);
    assert_value("1", "cycles", 1000);
    assert_value("1", "faults", 1000);
}

static int refuse_hardware(const struct perf_event_attr *attr, G_GNUC_UNUSED int cpu,
                           G_GNUC_UNUSED int leader)
{
    return attr->type == PERF_TYPE_SOFTWARE ? 0 : refusal;
}

static void with_no_pmu_the_software_events_go_on(G_GNUC_UNUSED void **state)
{
    fake->refuse = refuse_hardware;
    refusal = ENOENT;
    start(NULL);
    step(1000, 1, 1);
    assert_value("0", "page-faults", 1000);
    assert_value("0", "cycles", ABSENT);
    assert_status(TMK_SOURCE_PARTIAL, "branch-misses: this host has no hardware PMU");
}

static void a_busy_pmu_is_tried_again(G_GNUC_UNUSED void **state)
{
    fake_add_cpu_pmu(fake);
    fake->refuse = refuse_hardware;
    refusal = EBUSY;
    start("cycles,cs");
    assert_status(TMK_SOURCE_PARTIAL, "EBUSY");
    refusal = 0;
    step(60000, 1, 1);
    step(1000, 1, 1);
    assert_value("0", "cycles", 1000);
    assert_status(TMK_SOURCE_OK, "");
}

static void each_refusal_names_its_cause(G_GNUC_UNUSED void **state)
{
    static const struct {
        int number;
        const char *status, *paranoid, *reason;
    } cases[] = {
        {EACCES, "\nCapEff:\t0\nSeccomp:\t2", "2", "paranoid is 2 (EACCES); grant CAP_PERFMON"},
        {EACCES, "\nCapEff:\t0", "3", "all but root"},
        {EPERM, "\nCapEff:\t0\nSeccomp:\t2", "2", "seccomp"},
        {EACCES, "\nCapEff:\t0000004000000000", "2", "although this process has the capability"},
        {EMFILE, "", "2", "ulimit -n"},
        {ENOSYS, "", "2", "CONFIG_PERF_EVENTS"},
        {ENOENT, "", "2", "PMU does not count it"},
    };
    fake_add_cpu_pmu(fake);
    fake->refuse = refuse_hardware;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *status = g_strconcat("Name:\tagent", cases[i].status, NULL);
        fake_write(fake, "proc/self/status", status);
        fake_write(fake, "proc/sys/kernel/perf_event_paranoid", cases[i].paranoid);
        refusal = cases[i].number;
        start("cycles");
        assert_null(frame);
        assert_contains(tmk_sampler_status(sampler)->reason, cases[i].reason);
    }
}

static int refuse_instructions(const struct perf_event_attr *attr, int cpu,
                               G_GNUC_UNUSED int leader)
{
    return cpu >= 0 && attr->config == PERF_COUNT_HW_INSTRUCTIONS ? ENOENT : 0;
}

static void a_member_that_is_refused_does_not_shift_its_groups_counts(G_GNUC_UNUSED void **state)
{
    fake_add_cpu_pmu(fake);
    fake->refuse = refuse_instructions;
    start("{cycles,instructions,branches,branch-misses}");
    for (int fd = 0; fd < fake->next_fd; fd++) {
        fake->events[fd].count = 100 + fake->events[fd].attr.config;
    }
    step(1000, 1, 0);
    assert_value("0", "instructions", ABSENT);
    assert_value("0", "branches", 100 + PERF_COUNT_HW_BRANCH_INSTRUCTIONS);
    assert_value("0", "branch-misses", 100 + PERF_COUNT_HW_BRANCH_MISSES);
}

static bool open_fake_cgroups(tmk_source_context *context, GError **error)
{
    return tmk_source_cgroup_perf_open(context, fake->kernel.calls, fake, error);
}

static void start_for_a_cgroup(const char *events)
{
    fake_write(fake, "sys/fs/cgroup/cgroup.controllers", "cpu");
    fake_write(fake, "sys/fs/cgroup/job/cpu.stat", "");
    source = *tmk_source_find("cgroup_perf");
    source.open = open_fake_cgroups;
    tmk_source_settings settings = {.events = (const char *[]){events, NULL},
                                    .include = (const char *[]){"/job", NULL}};
    g_clear_pointer(&sampler, tmk_sampler_free);
    sampler = tmk_sampler_new(&source, host, &settings);
    step(1, 1, 0);
}

static void
a_cgroups_events_are_scaled_summed_and_level_while_it_is_idle(G_GNUC_UNUSED void **state)
{
    start_for_a_cgroup("cycles,cs");
    step(1000, 0.25, 100);
    assert_value("/job", "cycles", 2 * 100000);
    step(0, 0, 0);
    assert_value("/job", "cycles", 2 * 100000);
    assert_int_equal(frame->tile_flags[0], 0);
    assert_status(TMK_SOURCE_OK, "");
}

static void a_cgroups_event_that_freezes_is_absent_and_reported(G_GNUC_UNUSED void **state)
{
    start_for_a_cgroup("cycles,cs");
    step(1000, 1, 100);
    step(5000, 0, 100);
    assert_value("/job", "cycles", ABSENT);
    assert_value("/job", "cs", 2 * 600000);
    assert_status(TMK_SOURCE_PARTIAL, "cycles: it never gets a counter");
    step(1000, 1, 100);
    assert_value("/job", "cycles", 2 * 200000);
    assert_int_equal(frame->tile_flags[0], TMK_TILE_BASELINE);
    assert_status(TMK_SOURCE_OK, "");
}

static void a_pmu_that_miscounts_is_not_used_for_cgroups(G_GNUC_UNUSED void **state)
{
    fake->self_test_count = 3;
    start_for_a_cgroup("cycles,cs");
    step(1000, 1, 1);
    assert_value("/job", "cycles", ABSENT);
    assert_value("/job", "cs", 2 * 1000);
    assert_status(TMK_SOURCE_PARTIAL, "cycles: the PMU failed its self-test");
}

static int refuse_cpus(G_GNUC_UNUSED const struct perf_event_attr *attr, int cpu,
                       G_GNUC_UNUSED int leader)
{
    return cpu >= 0 ? refusal : 0;
}

static void a_kernel_that_cannot_count_by_cgroup_is_told_from_a_pmu(G_GNUC_UNUSED void **state)
{
    fake_add_cpu_pmu(fake);
    fake_add_memory_controllers(fake);
    static const struct {
        int (*refuse)(const struct perf_event_attr *, int, int);
        int number;
        const char *events, *reason;
    } cases[] = {
        {refuse_cpus, EINVAL, "cycles", "CONFIG_CGROUP_PERF"},
        {refuse_cpus, ENOENT, "cycles", "controller on cgroup v2"},
        {refuse_hardware, ENOENT, "cycles", "PMU does not count it"},
        {refuse_hardware, EINVAL, "imc/cas_count_read/", "a whole socket"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        fake->refuse = cases[i].refuse;
        refusal = cases[i].number;
        start_for_a_cgroup(cases[i].events);
        assert_status(TMK_SOURCE_PARTIAL, cases[i].reason);
    }
}

#define source_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        source_test(each_interval_of_each_group_is_scaled_alone),
        source_test(an_interval_with_no_running_time_is_absent),
        source_test(a_frozen_event_is_reported_and_its_gap_not_invented),
        source_test(a_pmu_that_counts_next_to_nothing_is_not_used),
        source_test(a_hybrid_cpu_counts_on_both_kinds_of_core),
        source_test(uncore_pmus_are_summed_on_their_cpu_in_bytes),
        source_test(energy_has_the_unit_of_the_other_sources),
        source_test(energy_goes_on_when_the_kernels_count_wraps),
        source_test(a_pmu_that_cannot_count_guests_counts_the_host),
        source_test(a_group_that_is_one_too_large_for_arm_is_named),
        source_test(the_file_limit_is_raised_and_then_budgeted),
        source_test(isolated_cpus_are_left_alone_unless_asked_for),
        source_test(an_offline_cpu_ends_its_series_and_returns_anew),
        source_test(a_cpu_that_goes_and_returns_unseen_is_reopened),
        source_test(with_no_pmu_the_software_events_go_on),
        source_test(a_busy_pmu_is_tried_again),
        source_test(each_refusal_names_its_cause),
        source_test(a_member_that_is_refused_does_not_shift_its_groups_counts),
        source_test(a_cgroups_events_are_scaled_summed_and_level_while_it_is_idle),
        source_test(a_cgroups_event_that_freezes_is_absent_and_reported),
        source_test(a_pmu_that_miscounts_is_not_used_for_cgroups),
        source_test(a_kernel_that_cannot_count_by_cgroup_is_told_from_a_pmu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
