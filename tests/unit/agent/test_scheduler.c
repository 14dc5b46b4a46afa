#include "agent/scheduler.h"
#include "tests/unit/agent/rig.h"

#include <stdatomic.h>

static const tmk_field fields[] = {{.stream = {.name = "level", .kind = TMK_GAUGE}}};

static atomic_int steady_reads, hanging_reads, open_sources, openings;
static atomic_bool hang;
static GThread *_Atomic steady_thread, *_Atomic hanging_thread;

static bool open_steady(tmk_source_context *context, GError **error)
{
    (void)context;
    (void)error;
    open_sources++;
    openings++;
    return true;
}

static void close_steady(tmk_source_context *context)
{
    (void)context;
    open_sources--;
}

static bool read_steady(tmk_source_context *context, tmk_reading *reading, GError **error)
{
    if (tmk_host_read(context->host, "proc/version", error) == NULL) {
        return false;
    }
    steady_thread = g_thread_self();
    tmk_tile_set(tmk_reading_tile(reading, "", 0), 0, (uint64_t)++steady_reads);
    return true;
}

static bool read_hanging(tmk_source_context *context, tmk_reading *reading, GError **error)
{
    (void)context;
    (void)error;
    hanging_thread = g_thread_self();
    tmk_tile_set(tmk_reading_tile(reading, "", 0), 0, (uint64_t)++hanging_reads);
    while (hang) {
        g_usleep(1000);
    }
    return true;
}

static const tmk_source steady = {.name = "steady",
                                  .help = "",
                                  .fields = fields,
                                  .field_count = 1,
                                  .open = open_steady,
                                  .read = read_steady,
                                  .close = close_steady};

static tmk_source hanging = {
    .name = "hanging", .help = "", .fields = fields, .field_count = 1, .read = read_hanging};

static tmk_planned_source planned[] = {
    {.source = &hanging, .enabled = true, .interval_ns = 10 * TMK_MS},
    {.source = &steady, .enabled = true, .interval_ns = 10 * TMK_MS},
};

static tmk_plan plan = {.root = "/", .sources = planned, .source_count = 2};

static tmk_frame_ring *ring;
static tmk_triggers *triggers;

static tmk_scheduler *start(rig *self, bool may_hang, int64_t timeout_ns)
{
    steady_reads = hanging_reads = openings = 0;
    hang = false;
    hanging.may_hang = may_hang;
    plan.timeout_ns = timeout_ns;
    ring = tmk_frame_ring_new(self->batcher, 1 << 20);
    triggers = tmk_triggers_new(NULL, NULL);
    return tmk_scheduler_start(&plan, self->batcher, ring, triggers);
}

static void tick(rig *self, tmk_scheduler *scheduler, int *ticks)
{
    assert_in_range(++*ticks, 0, 6000);
    g_usleep(5000);
    tmk_scheduler_watch(scheduler);
    tmk_batcher_seal(self->batcher, tmk_clock_boot_ns());
    rig_store_sealed(self);
}

#define RUN_UNTIL(condition)                                                                       \
    for (int ticks = 0; !(condition);) {                                                           \
        tick(self, scheduler, &ticks);                                                             \
    }

static void finish(tmk_scheduler *scheduler)
{
    hang = false;
    assert_true(tmk_scheduler_stop(scheduler, TMK_MINUTE));
    tmk_scheduler_free(scheduler);
    tmk_frame_ring_free(ring);
    tmk_triggers_free(triggers);
    assert_int_equal(open_sources, 0);
}

static void a_source_that_may_hang_delays_no_other_and_does_not_hold_up_the_stop(void **state)
{
    rig *self = *state;
    tmk_scheduler *scheduler = start(self, true, TMK_HOUR);
    hang = true;
    RUN_UNTIL(hanging_reads > 0 && steady_reads > 10);
    int calls = hanging_reads;
    RUN_UNTIL(steady_reads > 20);
    assert_in_range(hanging_reads, calls, calls + 1);
    assert_false(tmk_scheduler_stop(scheduler, 20 * TMK_MS));
    finish(scheduler);
}

static void a_source_that_hangs_unexpectedly_is_left_behind_and_recovers(void **state)
{
    rig *self = *state;
    tmk_scheduler *scheduler = start(self, false, 200 * TMK_MS);
    RUN_UNTIL(hanging_reads > 1);
    hang = true;
    RUN_UNTIL(g_str_equal(rig_state(self, "hanging"), "stuck"));
    int before = steady_reads;
    RUN_UNTIL(steady_reads > before + 5);

    hang = false;
    RUN_UNTIL(g_str_equal(rig_state(self, "hanging"), "ok"));
    RUN_UNTIL(rig_lost(self, "hanging", "stuck") >= 20);
    RUN_UNTIL(open_sources == 1);
    finish(scheduler);
}

/* The timeout is an hour, so the others cannot be waiting for it. */
static void a_hang_on_the_shared_lane_neither_stops_nor_reopens_the_others(void **state)
{
    rig *self = *state;
    tmk_scheduler *scheduler = start(self, false, TMK_HOUR);
    for (int hangs = 0; hangs < 2; hangs++) {
        RUN_UNTIL(steady_reads > 0 && hanging_thread == steady_thread);
        hang = true;
        int before = steady_reads;
        RUN_UNTIL(steady_reads > before + 10 && hanging_thread != steady_thread);
        hang = false;
    }
    assert_int_equal(openings, 1);
    RUN_UNTIL(rig_lost(self, "hanging", "slow") > 0);
    finish(scheduler);
}

static int count_open(const char *path)
{
    int count = 0;
    g_autoptr(GDir) folder = g_dir_open("/proc/self/fd", 0, NULL);
    for (const char *name; (name = g_dir_read_name(folder)) != NULL;) {
        g_autofree char *link = g_build_filename("/proc/self/fd", name, NULL);
        g_autofree char *target = g_file_read_link(link, NULL);
        count += g_strcmp0(target, path) == 0;
    }
    return count;
}

static void a_slow_source_does_not_keep_the_others_files_open(void **state)
{
    rig *self = *state;
    tmk_scheduler *scheduler = start(self, false, TMK_HOUR);
    RUN_UNTIL(steady_reads > 0 && hanging_thread == steady_thread);
    hang = true;
    RUN_UNTIL(hanging_thread != steady_thread);
    int before = hanging_reads;
    hang = false;
    RUN_UNTIL(hanging_reads > before + 1);
    hang = true; /* So that it keeps its lane. */
    RUN_UNTIL(count_open("/proc/version") == 1);
    finish(scheduler);
}

static void a_paused_source_is_closed_and_said_to_be_off_until_it_is_resumed(void **state)
{
    rig *self = *state;
    tmk_scheduler *scheduler = start(self, false, TMK_HOUR);
    RUN_UNTIL(open_sources == 1);
    tmk_planned_source paused[] = {planned[0], planned[1]};
    paused[1].paused = "released";
    tmk_plan next = plan;
    next.sources = paused;
    tmk_scheduler_replan(scheduler, &next);
    RUN_UNTIL(g_str_equal(rig_state(self, "steady"), "off"));
    assert_int_equal(open_sources, 0);
    tmk_scheduler_replan(scheduler, &plan);
    RUN_UNTIL(g_str_equal(rig_state(self, "steady"), "ok"));
    assert_int_equal(open_sources, 1);
    finish(scheduler);
}

static void a_new_interval_reopens_nothing_and_new_settings_reopen_their_source(void **state)
{
    rig *self = *state;
    tmk_scheduler *scheduler = start(self, false, TMK_HOUR);
    RUN_UNTIL(steady_reads > 0);
    tmk_planned_source sources[3][2];
    tmk_plan plans[3];
    for (size_t i = 0; i < G_N_ELEMENTS(plans); i++) {
        memcpy(sources[i], planned, sizeof planned);
        plans[i] = plan;
        plans[i].sources = sources[i];
    }
    sources[0][1].interval_ns = 24 * TMK_HOUR;
    tmk_scheduler_replan(scheduler, &plans[0]);
    assert_null(tmk_scheduler_settle(scheduler, TMK_MINUTE));
    int reads = steady_reads;
    int others = hanging_reads;
    RUN_UNTIL(hanging_reads > others + 5);
    assert_in_range(steady_reads, reads, reads + 1);

    sources[1][1].settings.events = (const char *const[]){"page-faults", NULL};
    tmk_scheduler_replan(scheduler, &plans[1]);
    RUN_UNTIL(steady_reads > reads + 5);
    assert_int_equal(openings, 1);

    sources[2][1].settings.include = (const char *const[]){"*", NULL};
    tmk_scheduler_replan(scheduler, &plans[2]);
    RUN_UNTIL(openings == 2);
    finish(scheduler);
}

static void a_source_that_hangs_follows_a_change_when_it_returns(void **state)
{
    rig *self = *state;
    tmk_scheduler *scheduler = start(self, true, 20 * TMK_MS);
    hang = true;
    RUN_UNTIL(g_str_equal(rig_state(self, "hanging"), "stuck"));
    tmk_planned_source sources[] = {planned[0], planned[1]};
    sources[0].enabled = sources[1].enabled = false;
    tmk_plan next = plan;
    next.sources = sources;
    tmk_scheduler_replan(scheduler, &next);
    RUN_UNTIL(open_sources == 0);
    assert_string_equal(tmk_scheduler_settle(scheduler, 10 * TMK_MS), "hanging");
    hang = false;
    assert_null(tmk_scheduler_settle(scheduler, TMK_MINUTE));
    RUN_UNTIL(g_str_equal(rig_state(self, "hanging"), "off"));
    finish(scheduler);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(a_source_that_may_hang_delays_no_other_and_does_not_hold_up_the_stop),
        rig_test(a_source_that_hangs_unexpectedly_is_left_behind_and_recovers),
        rig_test(a_hang_on_the_shared_lane_neither_stops_nor_reopens_the_others),
        rig_test(a_slow_source_does_not_keep_the_others_files_open),
        rig_test(a_paused_source_is_closed_and_said_to_be_off_until_it_is_resumed),
        rig_test(a_new_interval_reopens_nothing_and_new_settings_reopen_their_source),
        rig_test(a_source_that_hangs_follows_a_change_when_it_returns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
