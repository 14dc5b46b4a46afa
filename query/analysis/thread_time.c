#include "query/analysis/thread_time.h"

#include "base/clock.h"

/* How far a program's times and the kernel's may disagree, as while a clock is slewed. */
#define TOLERANCE_NS (200 * TMK_US)

typedef struct {
    tmk_schedule *schedule;
    const tmk_thread_span *span;
    int64_t reached, end_ts;
    GArray *stints;
    GArray *rivals;
} walk;

/* Adds the time from where the last stint ended up to `until`, if there is any. */
static tmk_stint *add(walk *walking, tmk_thread_state state, int64_t until)
{
    until = MIN(until, walking->end_ts);
    if (until <= walking->reached) {
        return NULL;
    }
    tmk_stint stint = {.state = state,
                       .ts = walking->reached,
                       .end_ts = until,
                       .faults = -1,
                       .rival = "",
                       .blocked_in = "",
                       .blocked_on = ""};
    walking->reached = until;
    g_array_append_val(walking->stints, stint);
    return &g_array_index(walking->stints, tmk_stint, walking->stints->len - 1);
}

static void add_running(walk *walking, const tmk_slice *slice)
{
    tmk_stint *stint = add(walking, TMK_THREAD_RUNNING, slice->end_ts);
    if (stint == NULL) {
        return;
    }
    stint->row_ns = tmk_saturating_sub(slice->end_ts, slice->ts);
    if (slice->faults >= 0) {
        stint->faults = (double)slice->faults *
                        (double)tmk_saturating_sub(stint->end_ts, stint->ts) /
                        (double)stint->row_ns;
    }
}

static void add_rival(walk *walking, const char *rival, bool woken, int64_t until)
{
    tmk_stint *stint = add(walking, TMK_THREAD_PREEMPTED, until);
    if (stint != NULL) {
        stint->woken = woken;
        stint->cpu_idle =
            rival == NULL && !tmk_schedule_is_partial(walking->schedule, walking->span->host);
        stint->rival = rival != NULL ? rival : "";
    }
}

static void add_preempted(walk *walking, int64_t cpu, bool woken, int64_t until)
{
    until = MIN(until, walking->end_ts);
    if (until <= walking->reached) {
        return;
    }
    if (walking->rivals == NULL) {
        walking->rivals = g_array_new(FALSE, FALSE, sizeof(tmk_slice));
    }
    tmk_slice_request request = {.host = walking->span->host,
                                 .order = TMK_BY_CPU,
                                 .key = cpu,
                                 .ts = walking->reached,
                                 .end_ts = until,
                                 .reach = {walking->reached, until}};
    tmk_schedule_find(walking->schedule, &request, walking->rivals);
    for (size_t i = 0; i < walking->rivals->len; i++) {
        const tmk_slice *rival = &g_array_index(walking->rivals, tmk_slice, i);
        add_rival(walking, NULL, woken, MIN(rival->ts, until));
        add_rival(walking, rival->comm, woken, MIN(rival->end_ts, until));
    }
    add_rival(walking, NULL, woken, until);
}

static bool holds_well(tmk_range range, int64_t ts)
{
    return tmk_saturating_sub(ts, range.first) > TOLERANCE_NS &&
           tmk_saturating_sub(range.last, ts) > TOLERANCE_NS;
}

/* The time between two rows is a wait only if no row is missing between them. */
static bool is_recorded(const walk *walking, tmk_range between)
{
    const tmk_thread_span *span = walking->span;
    return !holds_well(between, span->ts) && !holds_well(between, span->end_ts) &&
           !tmk_schedule_has_loss(walking->schedule, span->host, between) &&
           !tmk_schedule_has_hole(walking->schedule, span->host, between);
}

static void add_wait(walk *walking, const tmk_slice *before, const tmk_slice *after)
{
    if (MIN(after->ts, walking->end_ts) <= walking->reached) {
        return;
    }
    if (before == NULL || !is_recorded(walking, (tmk_range){before->end_ts, after->ts})) {
        add(walking, TMK_THREAD_UNKNOWN, after->ts);
    } else if (before->preempted) {
        add_preempted(walking, before->cpu, false, after->ts);
    } else {
        tmk_stint *stint = add(walking, TMK_THREAD_BLOCKED,
                               tmk_saturating_sub(after->ts, MAX(after->queued_ns, 0)));
        if (stint != NULL) {
            stint->blocked_in = before->blocked_in;
            stint->blocked_on = before->blocked_on;
            stint->waker_tid = after->waker_tid;
        }
        add_preempted(walking, after->cpu, true, after->ts);
    }
}

void tmk_thread_time(tmk_schedule *schedule, const tmk_thread_span *span, int64_t ts,
                     int64_t end_ts, GArray *stints)
{
    g_array_set_size(stints, 0);
    /* Before its span, a thread may have been waiting for work for any time. */
    int64_t from = ts < span->ts ? tmk_saturating_sub(ts, TMK_SECOND) : span->ts;
    tmk_slice_request request = {.host = span->host,
                                 .order = TMK_BY_THREAD,
                                 .key = span->tid,
                                 .ts = ts,
                                 .end_ts = end_ts,
                                 .reach = {tmk_saturating_sub(from, TOLERANCE_NS),
                                           tmk_saturating_add(span->end_ts, TOLERANCE_NS)}};
    g_autoptr(GArray) slices = g_array_sized_new(FALSE, FALSE, sizeof(tmk_slice), 4);
    tmk_schedule_find(schedule, &request, slices);
    walk walking = {
        .schedule = schedule, .span = span, .reached = ts, .end_ts = end_ts, .stints = stints};
    for (size_t i = 0; i < slices->len; i++) {
        const tmk_slice *slice = &g_array_index(slices, tmk_slice, i);
        add_wait(&walking, i > 0 ? slice - 1 : NULL, slice);
        add_running(&walking, slice);
    }
    add(&walking, TMK_THREAD_UNKNOWN, end_ts);
    g_clear_pointer(&walking.rivals, g_array_unref);
}
