/* Makes rows of `sched` from slices, and gaps from losses, and hands both to the batcher. It
 * remembers the times that it has dealt with, so that a ring which is read twice is stored once.
 *
 * Threads: one at a time. */
#pragma once

#include "agent/timeline/sched_cpus.h"
#include "agent/timeline/sched_names.h"
#include "agent/timeline/sched_slicer.h"
#include "agent/uplink/batcher.h"
#include "perf/ring.h"

#define TMK_SCHED_SOURCE "sched"

/* A longer slice is several rows, so that a query knows how far back to look. */
#define TMK_SCHED_MAX_ROW_NS TMK_SECOND

typedef struct tmk_sched_rows tmk_sched_rows;

/* Borrows both. The caller owns the result. */
tmk_sched_rows *tmk_sched_rows_new(tmk_sched_names *names, tmk_batcher *batcher);
void tmk_sched_rows_free(tmk_sched_rows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_sched_rows, tmk_sched_rows_free)

/* Reads the wake-ups of all CPUs, for the calls that then drain each CPU up to the window's end,
 * or recall the window from each. */
void tmk_sched_rows_read_wakeups(tmk_sched_rows *rows, const tmk_sched_cpus *cpus,
                                 tmk_window window);

/* Takes a forward ring's records up to `now_ns`. The slice that is still running is stored too if
 * it has lasted for `patience_ns`. */
void tmk_sched_rows_drain(tmk_sched_rows *rows, tmk_perf_ring *ring, tmk_slicer *slicer,
                          int64_t now_ns, int64_t patience_ns);

/* The parts of `window` that no earlier call has claimed, as a set that the caller owns. */
GArray *tmk_sched_rows_claim(tmk_sched_rows *rows, tmk_window window);

/* Stores what an overwrite ring holds of `window`, which has passed. `life` is when the ring was
 * written to. Gives the start of the window if that has been overwritten. */
tmk_window tmk_sched_rows_recall(tmk_sched_rows *rows, const tmk_perf_ring *ring, unsigned cpu,
                                 tmk_window life, tmk_window window);

/* Records that some CPU's schedule is missing for that time, which may be empty. */
void tmk_sched_rows_add_gap(tmk_sched_rows *rows, tmk_window time, const char *reason);

/* How much of `window` has no gap. */
int64_t tmk_sched_rows_held_ns(const tmk_sched_rows *rows, tmk_window window);

/* Forgets the claims and gaps that ended before `ts`. */
void tmk_sched_rows_forget(tmk_sched_rows *rows, int64_t ts);

/* Hands the batcher the rows so far, and gives how many there have ever been. */
uint64_t tmk_sched_rows_hand_over(tmk_sched_rows *rows);
