/* One-shot timers on tmk_clock_boot_ns, all run by one thread. The library never gives nng a
 * timeout: an aio that has had one expires early when it is reused.
 *
 * Threads: any, under any lock. The callbacks run with no lock held and must not block. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Lives inside `owner`, a g_atomic_rc_box, and holds a reference to it while it is pending or
 * firing. Whoever starts or stops it must hold one too. */
typedef struct {
    void *owner;
    void (*fire)(void *owner);
    GDestroyNotify unref;
    /* Private. */
    int64_t due_ns;
    GSequenceIter *position;
} tmk_rpc_timer;

/* Moves it if it is pending. A time in the past means as soon as possible. */
void tmk_rpc_timer_start(tmk_rpc_timer *timer, int64_t due_ns);

/* A timer that is about to fire still does. */
void tmk_rpc_timer_stop(tmk_rpc_timer *timer);

/* Now plus `duration_ns`, or INT64_MAX if that is later. */
int64_t tmk_rpc_time_after(int64_t duration_ns);

/* One wait on `cond`, which may end early. Gives false, without waiting, once `due_ns` is past. */
gboolean tmk_rpc_wait_until(GCond *cond, GMutex *lock, int64_t due_ns);
