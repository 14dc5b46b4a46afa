/* Matches wake-ups to the switches that they led to. A wake-up is in the ring of the waker's CPU,
 * so every CPU's records are noted before any CPU's are sliced.
 *
 * Threads: one at a time. */
#pragma once

#include "perf/record.h"

typedef struct {
    int64_t ts; /* 0 if there is none. */
    int32_t waker_tid;
} tmk_wakeup;

typedef struct tmk_wakeups tmk_wakeups;

tmk_wakeups *tmk_wakeups_new(void);
void tmk_wakeups_free(tmk_wakeups *wakeups);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_wakeups, tmk_wakeups_free)

/* `records` is an array of tmk_perf_record, from one CPU. */
void tmk_wakeups_note(tmk_wakeups *wakeups, const GArray *records);

/* Some CPU's records before `ts` are missing, so a thread that was woken then may have run unseen.
 */
void tmk_wakeups_note_loss(tmk_wakeups *wakeups, int64_t ts);

/* The wake-up that the thread had been waiting since, when it got a CPU at `ts`. */
tmk_wakeup tmk_wakeups_find(tmk_wakeups *wakeups, int32_t tid, int64_t ts);

/* Forgets all but the wake-ups from `since_ns` on whose threads are still waiting. */
void tmk_wakeups_forget(tmk_wakeups *wakeups, int64_t since_ns);
