/* What each thread was called, and when. A name is kept after its thread has dropped it or ended,
 * for the slices that are still in a ring.
 *
 * Threads: one at a time. Calls may read /proc, but nothing there that waits. */
#pragma once

#include "perf/record.h"

#include <glib.h>

enum {
    TMK_MAX_PAST_NAMES = 100000 /* Past this the oldest are forgotten early. */
};

typedef struct tmk_sched_names tmk_sched_names;

/* Reads the names of the threads in `proc_path`, which may be NULL. The caller owns the result. */
tmk_sched_names *tmk_sched_names_new(const char *proc_path);
void tmk_sched_names_free(tmk_sched_names *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_sched_names, tmk_sched_names_free)

/* Sorts and applies an array of tmk_perf_record: all that any CPU has since the last call. If some
 * were lost it reads /proc again. */
void tmk_sched_names_apply(tmk_sched_names *names, GArray *records);

/* "" if it is unknown. Borrowed until the next call. */
const char *tmk_sched_names_find(tmk_sched_names *names, int tid, int64_t ts);

/* Forgets the names that were out of use by `ts`. */
void tmk_sched_names_forget(tmk_sched_names *names, int64_t ts);
