#include "agent/recorders.h"

#include "agent/apps/drainer.h"
#include "agent/scheduler.h"
#include "agent/timeline/process_watcher.h"
#include "base/clock.h"
#include "schema/limits.h"

#define STOP_SOURCES_NS (500 * TMK_MS)
#define STOP_DRAINER_NS TMK_SECOND
#define RELEASED_REASON                                                                            \
    "the PMU was released on request; tune pmu=take, or send the agent its --release-signal, to "  \
    "take it back"

/* A counted reference to one of these, so that a change need not wait for an order that uses it. */
typedef struct {
    tmk_sched_recorder *sched;
    tmk_drainer *drainer;
} lease;

struct tmk_recorders {
    tmk_batcher *batcher;
    tmk_triggers *triggers;
    tmk_frame_ring *ring;
    tmk_scheduler *scheduler;
    _Atomic bool fills_ring;

    GMutex changing; /* Held while recorders start and stop. It guards what follows. */
    tmk_options *options;
    tmk_plan *plan;
    tmk_sched_settings sched_settings; /* Of the recorder that runs. */
    bool drainer_is_stopping;          /* It has been told to, and its disk is slow. */
    bool incomplete;                   /* Something has yet to start or stop. */

    GMutex lock; /* Never held for long. Changing what follows takes both locks. */
    tmk_process_watcher *processes; /* NULL until that source is first on. */
    lease *sched, *drainer;         /* NULL while off. */
};

static void clear_lease(void *data)
{
    lease *last = data;
    g_clear_pointer(&last->sched, tmk_sched_recorder_free);
    g_clear_pointer(&last->drainer, tmk_drainer_free);
}

static void give_back(lease *held)
{
    g_atomic_rc_box_release_full(held, clear_lease);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(lease, give_back)

static lease *borrow(tmk_recorders *self, lease *const *slot)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
    return *slot != NULL ? g_atomic_rc_box_acquire(*slot) : NULL;
}

/* `next` is NULL, or is copied. */
static void replace(tmk_recorders *self, lease **slot, lease *next)
{
    g_mutex_lock(&self->lock);
    g_autoptr(lease) old = *slot;
    *slot = next != NULL ? g_atomic_rc_box_dup(sizeof *next, next) : NULL;
    g_mutex_unlock(&self->lock);
}

/* For a source that is not running: it is off, or `error` kept it from starting. */
static void say_why_not(tmk_recorders *self, const char *source, const char *off_reason,
                        const GError *error)
{
    tmk_batcher_set_status(self->batcher, source, error != NULL ? "failing" : "off",
                           error != NULL ? error->message : off_reason);
    self->incomplete |= error != NULL;
}

static void align_processes(tmk_recorders *self)
{
    const tmk_plan *plan = self->plan;
    if (self->processes != NULL) {
        tmk_process_watcher_adjust(self->processes, plan->processes, plan->process_poll_ns);
        return;
    }
    g_autoptr(GError) error = NULL;
    tmk_process_watcher *started =
        plan->processes ? tmk_process_watcher_start(plan->root, tmk_batcher_origin(self->batcher),
                                                    plan->process_poll_ns, self->batcher, &error)
                        : NULL;
    if (started == NULL) {
        say_why_not(self, TMK_PROCESS_SOURCE, TMK_NOT_CHOSEN_REASON, error);
    }
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
    self->processes = started;
}

/* The old rings go first, since both sets may not fit in the limit on locked memory. */
static void align_sched(tmk_recorders *self)
{
    tmk_sched_settings wanted = self->plan->sched;
    if (self->sched != NULL) {
        if (wanted.mode == self->sched_settings.mode &&
            wanted.detail == self->sched_settings.detail &&
            wanted.ring_bytes == self->sched_settings.ring_bytes) {
            return;
        }
        tmk_sched_recorder_stop(self->sched->sched);
        replace(self, &self->sched, NULL);
    }
    g_autoptr(GError) error = NULL;
    lease started = {0};
    if (wanted.mode != TMK_SCHED_OFF) {
        started.sched = tmk_sched_recorder_start(self->plan->root, wanted, self->batcher, &error);
    }
    if (started.sched == NULL) {
        say_why_not(self, TMK_SCHED_SOURCE, TMK_SCHED_OFF_REASON, error);
        return;
    }
    self->sched_settings = wanted;
    replace(self, &self->sched, &started);
}

/* A new one waits for the last to end, because only one thread may spool parcels. */
static void align_drainer(tmk_recorders *self, int64_t patience_ns)
{
    if (self->drainer != NULL && (!self->plan->applications || self->drainer_is_stopping)) {
        self->drainer_is_stopping = !tmk_drainer_stop(self->drainer->drainer, patience_ns);
        if (self->drainer_is_stopping) {
            self->incomplete = true;
            return;
        }
        replace(self, &self->drainer, NULL);
    }
    g_autoptr(GError) error = NULL;
    if (self->drainer == NULL && self->plan->applications) {
        lease started = {.drainer =
                             tmk_drainer_start(tmk_options_text(self->options, "socket"),
                                               (size_t)tmk_options_int(self->options, "max-series"),
                                               self->batcher, self->triggers, &error)};
        replace(self, &self->drainer, started.drainer != NULL ? &started : NULL);
    }
    if (self->drainer == NULL) {
        say_why_not(self, TMK_SDK_SOURCE, TMK_NOT_CHOSEN_REASON, error);
        return;
    }
    tmk_drainer_set_categories(self->drainer->drainer,
                               tmk_options_text(self->options, "categories"));
}

static void align(tmk_recorders *self, int64_t patience_ns)
{
    bool fills_ring = false;
    for (size_t i = 0; i < self->plan->source_count; i++) {
        fills_ring |=
            self->plan->sources[i].enabled && self->plan->sources[i].capture_interval_ns > 0;
    }
    self->fills_ring = fills_ring;
    self->incomplete = false;
    align_processes(self);
    align_sched(self);
    align_drainer(self, patience_ns);
}

static const char *pmu_pause_of(const tmk_options *options)
{
    return g_str_equal(tmk_options_text(options, "pmu"), "release") ? RELEASED_REASON : NULL;
}

static tmk_plan *make_plan(const tmk_options *options, GError **error)
{
    tmk_plan *plan = tmk_plan_new(options, error);
    for (size_t i = 0; plan != NULL && i < plan->source_count; i++) {
        if (tmk_source_holds_pmu(plan->sources[i].source)) {
            plan->sources[i].paused = pmu_pause_of(options);
        }
    }
    return plan;
}

static bool check(void *data G_GNUC_UNUSED, const tmk_options *options, GError **error)
{
    g_autoptr(tmk_plan) plan = tmk_plan_new(options, error);
    return plan != NULL;
}

static bool apply(void *data, const tmk_options *options, GError **error)
{
    tmk_recorders *self = data;
    g_autoptr(tmk_options) kept = tmk_options_clone(options);
    tmk_plan *plan = make_plan(kept, error);
    if (plan == NULL) {
        return false;
    }
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->changing);
    tmk_scheduler_replan(self->scheduler, plan);
    tmk_plan_free(self->plan);
    tmk_options_free(self->options);
    self->plan = plan;
    self->options = g_steal_pointer(&kept);
    align(self, STOP_DRAINER_NS);
    return true;
}

static const char *const live_names[] = {"sources",         "interval",         "intervals",
                                         "events",          "perf-cpus",        "pmu",
                                         "include",         "exclude",          "sched",
                                         "sched-detail",    "sched-ring-size",  "categories",
                                         "capture-sources", "capture-interval", NULL};

const tmk_live_part tmk_recorders_part = {.names = live_names, .check = check, .apply = apply};

tmk_recorders *tmk_recorders_start(const tmk_options *options, tmk_batcher *batcher,
                                   tmk_triggers *triggers, GError **error)
{
    g_autoptr(tmk_options) kept = tmk_options_clone(options);
    tmk_plan *plan = make_plan(kept, error);
    if (plan == NULL) {
        return NULL;
    }
    tmk_recorders *self = g_new(tmk_recorders, 1);
    *self = (tmk_recorders){
        .batcher = batcher, .triggers = triggers, .options = g_steal_pointer(&kept), .plan = plan};
    self->ring = tmk_frame_ring_new(batcher, (size_t)tmk_options_int(options, "capture-memory"));
    g_mutex_init(&self->changing);
    g_mutex_init(&self->lock);
    align(self, 0);
    self->scheduler = tmk_scheduler_start(plan, batcher, self->ring, triggers);
    return self;
}

void tmk_recorders_tend(tmk_recorders *recorders)
{
    tmk_scheduler_watch(recorders->scheduler);
    if (g_mutex_trylock(&recorders->changing)) {
        if (recorders->incomplete) {
            align(recorders, 0);
        }
        g_mutex_unlock(&recorders->changing);
    }
}

static tmk_process_watcher *watcher_of(tmk_recorders *self)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
    return self->processes;
}

const char *tmk_recorders_settle(tmk_recorders *recorders, int64_t timeout_ns)
{
    const char *late = tmk_scheduler_settle(recorders->scheduler, timeout_ns);
    tmk_process_watcher *processes = watcher_of(recorders);
    if (late == NULL && processes != NULL && !tmk_process_watcher_settle(processes, timeout_ns)) {
        late = TMK_PROCESS_SOURCE;
    }
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&recorders->changing);
    return late == NULL && recorders->drainer_is_stopping ? TMK_SDK_SOURCE : late;
}

void tmk_recorders_nudge_programs(tmk_recorders *recorders)
{
    g_autoptr(lease) programs = borrow(recorders, &recorders->drainer);
    if (programs != NULL) {
        tmk_drainer_nudge(programs->drainer);
    }
}

void tmk_recorders_gather(tmk_recorders *recorders, int64_t patience_ns)
{
    tmk_recorders_nudge_programs(recorders);
    tmk_scheduler_wait(recorders->scheduler, patience_ns);
    tmk_process_watcher *processes = watcher_of(recorders);
    if (processes != NULL) {
        tmk_process_watcher_flush(processes, patience_ns);
    }
    g_autoptr(lease) schedule = borrow(recorders, &recorders->sched);
    if (schedule != NULL) {
        tmk_sched_recorder_flush(schedule->sched);
    }
}

bool tmk_recorders_flush_programs(tmk_recorders *recorders, int64_t timeout_ns, GError **error)
{
    g_autoptr(lease) programs = borrow(recorders, &recorders->drainer);
    return programs == NULL || tmk_drainer_flush(programs->drainer, timeout_ns, error);
}

static bool capture_sched(tmk_recorders *self, tmk_window window, tmk_sched_capture *capture,
                          GError **error)
{
    g_autoptr(lease) schedule = borrow(self, &self->sched);
    return schedule != NULL ? tmk_sched_recorder_capture(schedule->sched, window, capture, error)
                            : tmk_fail(error, TMK_FAILED_PRECONDITION, TMK_SCHED_OFF_REASON);
}

bool tmk_recorders_capture(tmk_recorders *recorders, tmk_window window,
                           Telemark__V1__CaptureResult *result, GError **error)
{
    int64_t now_ns = tmk_clock_boot_ns();
    if (window.end_ns > now_ns + TMK_MAX_CAPTURE_SECONDS * TMK_SECOND + TMK_MINUTE) {
        return tmk_fail(error, TMK_OUT_OF_RANGE,
                        "the window ends too far in this host's future; check the clocks");
    }
    uint64_t mark = tmk_frame_ring_begin(recorders->ring, window);
    tmk_sched_capture sched = {0};
    g_autoptr(GError) problem = NULL;
    if (!capture_sched(recorders, window, &sched, &problem) && !recorders->fills_ring) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return false;
    }
    if (!tmk_frame_ring_finish(recorders->ring, window.end_ns, mark, &result->frames)) {
        return tmk_fail(error, TMK_ABORTED, "the agent stopped before the window's end");
    }
    result->began_wall = now_ns + tmk_batcher_collector_offset(recorders->batcher);
    result->sched_held_ns = sched.held_ns;
    result->sched_rows = sched.rows;
    result->sched_problem = g_utf8_make_valid(problem != NULL ? problem->message : "", -1);
    return true;
}

bool tmk_recorders_stop(tmk_recorders *recorders)
{
    tmk_frame_ring_stop(recorders->ring);
    bool ended = tmk_scheduler_stop(recorders->scheduler, STOP_SOURCES_NS);
    if (recorders->processes != NULL) {
        ended &= tmk_process_watcher_stop(recorders->processes, STOP_SOURCES_NS);
    }
    if (recorders->sched != NULL) {
        tmk_sched_recorder_stop(recorders->sched->sched);
    }
    if (recorders->drainer != NULL) {
        ended &= tmk_drainer_stop(recorders->drainer->drainer, STOP_DRAINER_NS);
    }
    return ended;
}

void tmk_recorders_free(tmk_recorders *recorders)
{
    replace(recorders, &recorders->drainer, NULL);
    replace(recorders, &recorders->sched, NULL);
    g_clear_pointer(&recorders->processes, tmk_process_watcher_free);
    tmk_scheduler_free(recorders->scheduler);
    tmk_frame_ring_free(recorders->ring);
    tmk_plan_free(recorders->plan);
    tmk_options_free(recorders->options);
    g_mutex_clear(&recorders->lock);
    g_mutex_clear(&recorders->changing);
    g_free(recorders);
}
