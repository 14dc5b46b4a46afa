#include "agent/scheduler.h"

#include "agent/grid.h"
#include "agent/rounds.h"
#include "agent/sources/sampler.h"
#include "agent/stats.h"
#include "base/clock.h"
#include "base/values.h"
#include "sdk/include/telemark.h"

#define MAX_BACK_OFF_NS TMK_MINUTE

/* How long one call may hold the shared lane: half of the shortest interval. */
#define PATIENCE_NS (5 * TMK_MS)
/* A quick source looks slow when its thread is preempted, so this many quick readings undo that. */
#define PROBATION_READINGS 60

static const char agent_stalled[] = "the agent was stalled, or the host suspended";
static const char source_slow[] = "the source was slow, or the agent was stalled in reading it";
static const char source_stuck[] = "the source was stuck";
static const char source_failed[] = "the source could not be read";

typedef struct lane lane;

typedef struct {
    const tmk_planned_source *planned;
    lane *lane;
    tmk_sampler *sampler; /* NULL while it is closed. Only its lane calls it. */
    int quick_readings;   /* In a row, since it was last slow. */
    tmk_rounds rounds;
    bool off;       /* By the plan that it has followed. */
    bool replanned; /* Its lane has yet to follow a change. */
    bool reopens;   /* That change needs a new sampler. */
    bool yields;    /* It gives frames when it works, so a round without one is a gap. */
    bool stuck;
    uint64_t status_changes;
    int64_t back_off_ns, resting_until_ns;
    int64_t between_ns; /* When it is next read between rounds, or 0. */
} task;

struct lane {
    tmk_scheduler *scheduler;
    GThread *thread;
    task *reading; /* The task whose source it is inside, or NULL. */
    int64_t reading_since_ns;
    bool abandoned; /* It was the shared lane, and still has the other sources' files open. */
    bool ended;
    /* The thread's own. */
    tmk_host *host;
    int64_t round_ns;
};

/* The lock guards everything but what is a thread's own. No source is called under it. */
struct tmk_scheduler {
    const tmk_plan *plan;
    tmk_batcher *batcher;
    tmk_frame_ring *ring;
    tmk_triggers *triggers;
    GMutex lock;
    GCond orders, progress;
    bool stopping;
    task *tasks;
    size_t task_count;
    GPtrArray *lanes;
    lane *shared;
    GThread *lookout;
};

static void set_status(const task *one, tmk_source_state state, const char *reason)
{
    tmk_batcher_set_status(one->rounds.batcher, one->rounds.source, tmk_source_state_name(state),
                           reason);
}

static void declare_stuck(const tmk_scheduler *scheduler, task *one)
{
    g_autofree char *timeout = tmk_print_duration(scheduler->plan->timeout_ns);
    g_autofree char *reason = g_strdup_printf(
        "a reading has taken more than %s, so it is tried less often; look for a hung device or "
        "mount, or raise --source-timeout",
        timeout);
    set_status(one, TMK_SOURCE_STUCK, reason);
    one->stuck = true;
}

static void take_result(lane *self, task *one, const tmk_source_status *status, tmk_frame *frame)
{
    tmk_scheduler *scheduler = self->scheduler;
    int64_t now_ns = tmk_clock_boot_ns();
    int64_t read_ns = self->round_ns;
    if (now_ns - self->reading_since_ns > scheduler->plan->timeout_ns) {
        declare_stuck(scheduler, one);
        one->back_off_ns =
            MIN(MAX(2 * one->back_off_ns, scheduler->plan->timeout_ns), MAX_BACK_OFF_NS);
        one->resting_until_ns = now_ns + one->back_off_ns;
        tmk_rounds_skip(&one->rounds, now_ns, source_stuck);
        read_ns = now_ns;
    } else if (one->stuck || one->status_changes != status->changes) {
        set_status(one, status->state, status->reason);
        one->status_changes = status->changes;
        one->stuck = false;
        one->back_off_ns = 0;
    }
    if (frame != NULL) {
        frame->ts = tmk_grid_stamp(read_ns, one->rounds.interval_ns,
                                   tmk_batcher_collector_offset(scheduler->batcher));
        tmk_batcher_add_frame(scheduler->batcher, one->rounds.source, frame);
        tmk_triggers_see_frame(scheduler->triggers, frame);
    }
    bool failed = status->state != TMK_SOURCE_OK && status->state != TMK_SOURCE_PARTIAL &&
                  status->state != TMK_SOURCE_OFF;
    tmk_source_stats_count(one->rounds.source, now_ns - self->reading_since_ns,
                           one->stuck || status->state == TMK_SOURCE_STUCK ||
                               status->state == TMK_SOURCE_FAILING || (failed && one->yields));
    one->yields = frame != NULL || (one->yields && failed);
    tmk_rounds_finish(&one->rounds, read_ns, frame == NULL && one->yields ? source_failed : NULL);
    tmk_rounds_skip(&one->rounds, now_ns, one->yields ? source_slow : NULL);
}

/* Reading perf's events interrupts every CPU, which on a large host would hold up the others. */
static bool needs_own_lane(const tmk_source *source)
{
    return source->may_hang || g_str_equal(source->name, TMK_PERF_SOURCE);
}

static void enter_source(lane *self, task *one, int64_t now_ns)
{
    self->reading = one;
    self->reading_since_ns = now_ns;
    g_mutex_unlock(&self->scheduler->lock);
}

static void leave_source(lane *self)
{
    g_mutex_lock(&self->scheduler->lock);
    self->reading = NULL;
}

static void rejoin_if_quick(lane *self, task *one)
{
    bool quick = tmk_clock_boot_ns() - self->reading_since_ns < PATIENCE_NS;
    one->quick_readings = quick ? MIN(one->quick_readings + 1, PROBATION_READINGS) : 0;
    if (one->quick_readings == PROBATION_READINGS && self != self->scheduler->shared &&
        !needs_own_lane(one->planned->source) && !self->scheduler->stopping) {
        one->lane = self->scheduler->shared;
        g_cond_broadcast(&self->scheduler->orders);
    }
}

static tmk_frame *sample(lane *self, task *one, int64_t due_ns, int64_t now_ns)
{
    /* Sources that are read within a moment share one time, and the files that they both need. */
    if (self->round_ns < due_ns ||
        now_ns - self->round_ns > MIN(one->rounds.interval_ns / 20, TMK_MS)) {
        self->round_ns = now_ns;
    }
    if (one->sampler == NULL) {
        one->sampler = tmk_sampler_new(one->planned->source, self->host, &one->planned->settings);
        one->status_changes = UINT64_MAX;
    }
    tmk_sampler_move(one->sampler, self->host);
    enter_source(self, one, now_ns);
    TMK_SPAN("source", one->rounds.source);
    tmk_frame *frame = tmk_sampler_read(one->sampler, self->round_ns);
    tmk_timeline *events = tmk_sampler_events(one->sampler);
    if (events != NULL) {
        tmk_batcher_add_timeline(self->scheduler->batcher, one->rounds.source, events);
        tmk_timeline_clear(events);
    }
    leave_source(self);
    return frame;
}

/* None falls just before a round, nor while the source gives nothing. */
static void plan_between(const tmk_scheduler *scheduler, task *one, bool yielded)
{
    int64_t interval_ns = one->planned->capture_interval_ns;
    one->between_ns = 0;
    if (interval_ns > 0 && yielded && !one->stuck) {
        int64_t next_ns = tmk_grid_next(tmk_clock_boot_ns(), interval_ns,
                                        tmk_batcher_collector_offset(scheduler->batcher));
        one->between_ns = next_ns < one->rounds.due_ns - interval_ns / 2 ? next_ns : 0;
    }
}

static void read_source(lane *self, task *one, int64_t now_ns)
{
    tmk_frame *frame = sample(self, one, one->rounds.due_ns, now_ns);
    take_result(self, one, tmk_sampler_status(one->sampler), frame);
    plan_between(self->scheduler, one, frame != NULL);
    rejoin_if_quick(self, one);
}

static bool starts_baseline(const tmk_frame *frame)
{
    unsigned flags = 0;
    for (size_t tile = 0; tile < frame->layout->tile_count; tile++) {
        flags |= frame->tile_flags[tile];
    }
    return flags & TMK_TILE_BASELINE;
}

/* A frame that starts a baseline is published at once, since the next round's totals rest on it. */
static void read_between(lane *self, task *one, int64_t now_ns)
{
    tmk_scheduler *scheduler = self->scheduler;
    int64_t interval_ns = one->planned->capture_interval_ns;
    tmk_frame *frame = sample(self, one, one->between_ns, now_ns);
    if (frame != NULL) {
        frame->ts = tmk_grid_stamp(self->round_ns, interval_ns,
                                   tmk_batcher_collector_offset(scheduler->batcher));
        if (starts_baseline(frame)) {
            tmk_batcher_add_frame(scheduler->batcher, one->rounds.source, frame);
        } else {
            tmk_frame_ring_add(scheduler->ring, one->rounds.source, frame);
        }
        tmk_triggers_see_frame(scheduler->triggers, frame);
    }
    plan_between(scheduler, one, frame != NULL);
}

static void close_source(lane *self, task *one)
{
    tmk_sampler *sampler = g_steal_pointer(&one->sampler);
    if (sampler != NULL) {
        tmk_sampler_move(sampler, self->host);
        enter_source(self, one, tmk_clock_boot_ns());
        tmk_sampler_free(sampler);
        leave_source(self);
    }
}

static const char *off_reason(const tmk_planned_source *planned)
{
    return planned->enabled ? planned->paused : TMK_NOT_CHOSEN_REASON;
}

/* The plan may change again while the source is closing, so it is looked at afterwards. */
static void follow_plan(lane *self, task *one)
{
    if (one->reopens) {
        close_source(self, one);
    }
    tmk_rounds_report(&one->rounds);
    const char *reason = off_reason(one->planned);
    one->replanned = one->reopens = false;
    one->off = reason != NULL;
    one->rounds.interval_ns = one->planned->interval_ns;
    if (one->sampler != NULL) {
        one->rounds.due_ns = tmk_grid_next(tmk_clock_boot_ns(), one->rounds.interval_ns,
                                           tmk_batcher_collector_offset(self->scheduler->batcher));
        plan_between(self->scheduler, one, one->yields);
        return;
    }
    one->rounds.due_ns = one->between_ns = one->back_off_ns = one->resting_until_ns = 0;
    one->rounds.started = one->yields = one->stuck = false;
    if (one->off) {
        set_status(one, TMK_SOURCE_OFF, reason);
    }
}

static void serve(lane *self, task *one)
{
    if (one->replanned) {
        follow_plan(self, one);
    }
    if (one->off) {
        return;
    }
    int64_t now_ns = tmk_clock_boot_ns();
    if (now_ns < one->rounds.due_ns) {
        if (one->between_ns != 0 && now_ns >= one->between_ns) {
            read_between(self, one, now_ns);
        }
        return;
    }
    tmk_batcher_follow_wall_clock(self->scheduler->batcher, tmk_clock_wall_offset_ns(), now_ns);
    tmk_rounds_skip(&one->rounds, now_ns, one->yields ? agent_stalled : NULL);
    if (now_ns < one->resting_until_ns) {
        tmk_rounds_finish(&one->rounds, now_ns, source_stuck);
    } else {
        read_source(self, one, now_ns);
    }
}

/* When the lane next has work. A wait's clock stands still in a suspend, so it is never far off. */
static int64_t next_due(const lane *self, int64_t now_ns, bool rounds_only)
{
    const tmk_scheduler *scheduler = self->scheduler;
    int64_t due_ns = now_ns + 2 * TMK_SECOND;
    for (size_t i = 0; i < scheduler->task_count; i++) {
        const task *one = &scheduler->tasks[i];
        if (one->lane == self && (one->replanned || !one->off)) {
            due_ns = MIN(due_ns, one->replanned ? now_ns : one->rounds.due_ns);
            due_ns = one->between_ns != 0 && !rounds_only ? MIN(due_ns, one->between_ns) : due_ns;
        }
    }
    return MAX(due_ns, now_ns);
}

static void wait_for_orders(tmk_scheduler *scheduler, int64_t duration_ns)
{
    if (duration_ns > 0 && !scheduler->stopping) {
        g_cond_wait_until(&scheduler->orders, &scheduler->lock,
                          g_get_monotonic_time() + duration_ns / TMK_US + 2);
    }
}

static size_t count_tasks(const lane *self)
{
    size_t count = 0;
    for (size_t i = 0; i < self->scheduler->task_count; i++) {
        count += self->scheduler->tasks[i].lane == self;
    }
    return count;
}

static void *run_lane(void *data)
{
    lane *self = data;
    tmk_scheduler *scheduler = self->scheduler;
    g_mutex_lock(&scheduler->lock);
    while (!scheduler->stopping && (self == scheduler->shared || count_tasks(self) > 0)) {
        for (size_t i = 0; i < scheduler->task_count && !scheduler->stopping; i++) {
            if (scheduler->tasks[i].lane == self) {
                serve(self, &scheduler->tasks[i]);
            }
        }
        if (self->abandoned) {
            tmk_host_close_files(self->host);
            self->abandoned = false;
        }
        g_cond_broadcast(&scheduler->progress);
        int64_t now_ns = tmk_clock_boot_ns();
        wait_for_orders(scheduler, next_due(self, now_ns, false) - now_ns);
    }
    for (size_t i = 0; i < scheduler->task_count; i++) {
        if (scheduler->tasks[i].lane == self) {
            close_source(self, &scheduler->tasks[i]);
        }
    }
    self->ended = true;
    g_cond_broadcast(&scheduler->progress);
    g_mutex_unlock(&scheduler->lock);
    return NULL;
}

/* Under the lock, so the lane starts once it has been given its tasks. */
static lane *add_lane(tmk_scheduler *scheduler, const char *name)
{
    lane *added = g_new0(lane, 1);
    added->scheduler = scheduler;
    added->host = tmk_host_new(scheduler->plan->root);
    added->thread = g_thread_new(name, run_lane, added);
    g_ptr_array_add(scheduler->lanes, added);
    return added;
}

static void free_lane(void *data)
{
    lane *self = data;
    g_thread_join(self->thread);
    tmk_host_free(self->host);
    g_free(self);
}

/* The source that is being read keeps the thread. The others take their samplers with them. */
static void abandon_shared_lane(tmk_scheduler *scheduler)
{
    lane *held = scheduler->shared;
    held->abandoned = true;
    scheduler->shared = add_lane(scheduler, "sampling");
    for (task *one = scheduler->tasks; one < scheduler->tasks + scheduler->task_count; one++) {
        if (one->lane == held && one != held->reading) {
            one->lane = scheduler->shared;
        }
    }
}

/* It wakes once a round, just after the shared lane should have finished. */
static void *run_lookout(void *data)
{
    tmk_scheduler *scheduler = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scheduler->lock);
    while (!scheduler->stopping) {
        const lane *shared = scheduler->shared;
        int64_t now_ns = tmk_clock_boot_ns();
        int64_t since_ns =
            shared->reading != NULL ? shared->reading_since_ns : next_due(shared, now_ns, true);
        if (now_ns - since_ns >= PATIENCE_NS) {
            abandon_shared_lane(scheduler);
        } else {
            wait_for_orders(scheduler, since_ns + PATIENCE_NS - now_ns);
        }
    }
    return NULL;
}

/* Such a source waits on the shared lane until it is first on, so that it costs no thread. */
static void give_lane_if_needed(tmk_scheduler *scheduler, task *one)
{
    if (one->lane == scheduler->shared && needs_own_lane(one->planned->source) &&
        off_reason(one->planned) == NULL) {
        one->lane = add_lane(scheduler, one->rounds.source);
    }
}

tmk_scheduler *tmk_scheduler_start(const tmk_plan *plan, tmk_batcher *batcher, tmk_frame_ring *ring,
                                   tmk_triggers *triggers)
{
    tmk_scheduler *scheduler = g_new(tmk_scheduler, 1);
    *scheduler = (tmk_scheduler){.plan = plan,
                                 .batcher = batcher,
                                 .ring = ring,
                                 .triggers = triggers,
                                 .tasks = g_new(task, plan->source_count),
                                 .lanes = g_ptr_array_new_with_free_func(free_lane)};
    g_mutex_init(&scheduler->lock);
    g_cond_init(&scheduler->orders);
    g_cond_init(&scheduler->progress);
    for (size_t i = 0; i < plan->source_count; i++) {
        const tmk_planned_source *planned = &plan->sources[i];
        task one = {.planned = planned,
                    .rounds = {.source = planned->source->name,
                               .interval_ns = planned->interval_ns,
                               .batcher = batcher}};
        one.off = off_reason(planned) != NULL;
        if (one.off) {
            set_status(&one, TMK_SOURCE_OFF, off_reason(planned));
        }
        scheduler->tasks[scheduler->task_count++] = one;
    }
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scheduler->lock);
    scheduler->shared = add_lane(scheduler, "sampling");
    scheduler->lookout = g_thread_new("lookout", run_lookout, scheduler);
    for (task *one = scheduler->tasks; one < scheduler->tasks + scheduler->task_count; one++) {
        one->lane = scheduler->shared;
        give_lane_if_needed(scheduler, one);
    }
    return scheduler;
}

static bool has_round_pending(const tmk_scheduler *scheduler, int64_t now_ns)
{
    for (const task *one = scheduler->tasks; one < scheduler->tasks + scheduler->task_count;
         one++) {
        if (one->rounds.due_ns <= now_ns && !one->stuck && !one->off) {
            return true;
        }
    }
    return false;
}

void tmk_scheduler_wait(tmk_scheduler *scheduler, int64_t timeout_ns)
{
    int64_t now_ns = tmk_clock_boot_ns();
    int64_t deadline_us = g_get_monotonic_time() + timeout_ns / TMK_US;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scheduler->lock);
    while (has_round_pending(scheduler, now_ns) &&
           g_cond_wait_until(&scheduler->progress, &scheduler->lock, deadline_us)) {
    }
}

static void forget_ended_lanes(tmk_scheduler *scheduler)
{
    for (guint i = scheduler->lanes->len; i-- > 0 && !scheduler->stopping;) {
        if (((const lane *)scheduler->lanes->pdata[i])->ended) {
            g_ptr_array_remove_index(scheduler->lanes, i);
        }
    }
}

void tmk_scheduler_watch(tmk_scheduler *scheduler)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scheduler->lock);
    int64_t now_ns = tmk_clock_boot_ns();
    for (task *one = scheduler->tasks; one < scheduler->tasks + scheduler->task_count; one++) {
        if (one->lane->reading != one || one->sampler == NULL ||
            now_ns - one->lane->reading_since_ns <= scheduler->plan->timeout_ns) {
            continue;
        }
        if (!one->stuck) {
            declare_stuck(scheduler, one);
        }
        tmk_rounds_skip(&one->rounds, now_ns, source_stuck);
    }
    forget_ended_lanes(scheduler);
}

void tmk_scheduler_replan(tmk_scheduler *scheduler, const tmk_plan *plan)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scheduler->lock);
    scheduler->plan = plan;
    for (size_t i = 0; i < scheduler->task_count; i++) {
        task *one = &scheduler->tasks[i];
        const tmk_planned_source *next = &plan->sources[i];
        one->reopens |= g_strcmp0(off_reason(one->planned), off_reason(next)) != 0 ||
                        !tmk_plan_opens_alike(one->planned, next);
        one->replanned |= one->reopens || one->planned->interval_ns != next->interval_ns ||
                          one->planned->capture_interval_ns != next->capture_interval_ns;
        one->planned = next;
        give_lane_if_needed(scheduler, one);
    }
    g_cond_broadcast(&scheduler->orders);
}

static const task *find_replanned(const tmk_scheduler *scheduler)
{
    for (size_t i = 0; i < scheduler->task_count; i++) {
        if (scheduler->tasks[i].replanned) {
            return &scheduler->tasks[i];
        }
    }
    return NULL;
}

const char *tmk_scheduler_settle(tmk_scheduler *scheduler, int64_t timeout_ns)
{
    int64_t deadline_us = g_get_monotonic_time() + timeout_ns / TMK_US;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scheduler->lock);
    while (find_replanned(scheduler) != NULL && !scheduler->stopping &&
           g_cond_wait_until(&scheduler->progress, &scheduler->lock, deadline_us)) {
    }
    const task *late = find_replanned(scheduler);
    return late != NULL ? late->rounds.source : NULL;
}

static bool have_lanes_ended(const tmk_scheduler *scheduler)
{
    for (guint i = 0; i < scheduler->lanes->len; i++) {
        if (!((const lane *)scheduler->lanes->pdata[i])->ended) {
            return false;
        }
    }
    return true;
}

bool tmk_scheduler_stop(tmk_scheduler *scheduler, int64_t timeout_ns)
{
    int64_t deadline_us = g_get_monotonic_time() + timeout_ns / TMK_US;
    g_mutex_lock(&scheduler->lock);
    scheduler->stopping = true;
    g_cond_broadcast(&scheduler->orders);
    while (!have_lanes_ended(scheduler) &&
           g_cond_wait_until(&scheduler->progress, &scheduler->lock, deadline_us)) {
    }
    for (size_t i = 0; i < scheduler->task_count; i++) {
        tmk_rounds_report(&scheduler->tasks[i].rounds);
    }
    bool ended = have_lanes_ended(scheduler);
    g_mutex_unlock(&scheduler->lock);
    return ended;
}

void tmk_scheduler_free(tmk_scheduler *scheduler)
{
    g_thread_join(scheduler->lookout);
    g_ptr_array_unref(scheduler->lanes);
    g_free(scheduler->tasks);
    g_cond_clear(&scheduler->progress);
    g_cond_clear(&scheduler->orders);
    g_mutex_clear(&scheduler->lock);
    g_free(scheduler);
}
