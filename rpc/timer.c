#include "rpc/timer.h"

#include "base/clock.h"

static struct {
    GMutex lock;
    GCond changed;
    GSequence *pending; /* Soonest first. */
    int64_t wakes_ns;   /* When the thread will next look by itself. */
} timers;

int64_t tmk_rpc_time_after(int64_t duration_ns)
{
    int64_t sum;
    return __builtin_add_overflow(tmk_clock_boot_ns(), duration_ns, &sum) ? INT64_MAX : sum;
}

gboolean tmk_rpc_wait_until(GCond *cond, GMutex *lock, int64_t due_ns)
{
    int64_t now_ns = tmk_clock_boot_ns();
    if (due_ns <= now_ns) {
        return FALSE;
    }
    int64_t wait_us = MIN(due_ns - now_ns, TMK_HOUR) / TMK_US + 1;
    g_cond_wait_until(cond, lock, g_get_monotonic_time() + wait_us);
    return TRUE;
}

static int compare_due(const void *left, const void *right, G_GNUC_UNUSED void *data)
{
    const tmk_rpc_timer *a = left;
    const tmk_rpc_timer *b = right;
    return (a->due_ns > b->due_ns) - (a->due_ns < b->due_ns);
}

static tmk_rpc_timer *wait_for_next(void)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&timers.lock);
    for (;;) {
        GSequenceIter *first = g_sequence_get_begin_iter(timers.pending);
        tmk_rpc_timer *timer = g_sequence_iter_is_end(first) ? NULL : g_sequence_get(first);
        timers.wakes_ns = timer != NULL ? timer->due_ns : INT64_MAX;
        if (!tmk_rpc_wait_until(&timers.changed, &timers.lock, timers.wakes_ns) && timer != NULL) {
            g_clear_pointer(&timer->position, g_sequence_remove);
            return timer;
        }
    }
}

static void *run_timers(G_GNUC_UNUSED void *data)
{
    for (;;) {
        tmk_rpc_timer *timer = wait_for_next();
        timer->fire(timer->owner);
        timer->unref(timer->owner);
    }
    return NULL;
}

void tmk_rpc_timer_start(tmk_rpc_timer *timer, int64_t due_ns)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&timers.lock);
    if (timers.pending == NULL) {
        timers.pending = g_sequence_new(NULL);
        g_thread_unref(g_thread_new("rpc-timer", run_timers, NULL));
    }
    timer->due_ns = due_ns;
    if (timer->position != NULL) {
        g_sequence_sort_changed(timer->position, compare_due, NULL);
    } else {
        g_atomic_rc_box_acquire(timer->owner);
        timer->position = g_sequence_insert_sorted(timers.pending, timer, compare_due, NULL);
    }
    if (due_ns < timers.wakes_ns) {
        timers.wakes_ns = due_ns;
        g_cond_signal(&timers.changed);
    }
}

void tmk_rpc_timer_stop(tmk_rpc_timer *timer)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&timers.lock);
    if (timer->position != NULL) {
        g_clear_pointer(&timer->position, g_sequence_remove);
        timer->unref(timer->owner);
    }
}
