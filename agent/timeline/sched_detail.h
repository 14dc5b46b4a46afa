/* Finds what the schedule's detail needs from this host: the kernel's symbols, and its tracepoint
 * for wake-ups. Either may be missing.
 *
 * Threads: any. */
#pragma once

#include "perf/record.h"

#define TMK_SCHED_WAKEUP_COLUMNS "queued_ns or waker_tid"

typedef struct {
    tmk_perf_detail found;
    GString *missing; /* Which columns will be NULL, why, and the mend. */
} tmk_sched_detail;

/* Looks in the agent's own /proc and /sys, and for tracefs also under `root`. It mounts nothing.
 * The caller owns the result. */
tmk_sched_detail *tmk_sched_detail_find(const char *root);
void tmk_sched_detail_free(tmk_sched_detail *detail);

/* Adds to `missing`, unless it says that already. */
void tmk_sched_detail_lacks(tmk_sched_detail *detail, const char *columns, const char *reason);

/* Whether the agent has the same ids for threads as the kernel. */
bool tmk_sched_is_in_first_pid_namespace(void);
