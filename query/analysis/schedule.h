/* Finds rows of the kernel's schedule by thread or by CPU. It keeps the pieces that it used last,
 * up to a bound, so ask about one host at a time, in order of time.
 *
 * Failures go to the connection's sticky error. Threads: the connection's. */
#pragma once

#include "storage/db.h"
#include "storage/piece.h"

/* A row of `sched`. Its texts last as long as the schedule, and equal ones are one pointer. */
typedef struct {
    int64_t ts, end_ts, cpu, tid;
    const char *comm, *blocked_in, *blocked_on;
    bool preempted;
    int64_t queued_ns, waker_tid, faults;
} tmk_slice;

typedef enum {
    TMK_BY_THREAD,
    TMK_BY_CPU,
    TMK_SLICE_ORDERS
} tmk_slice_order;

typedef struct {
    int64_t host;
    tmk_slice_order order;
    int64_t key;        /* The tid or the CPU. */
    int64_t ts, end_ts; /* What to find, */
    tmk_range reach;    /* and how far to look for the rows just before and after it. */
} tmk_slice_request;

typedef struct tmk_schedule tmk_schedule;

/* It will be asked only about times in `range`. */
tmk_schedule *tmk_schedule_new(tmk_db *db, tmk_range range);
void tmk_schedule_free(tmk_schedule *schedule);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_schedule, tmk_schedule_free)

/* Replaces `slices` with those from the last that starts by `ts` to the first that starts from
 * `end_ts` on, in order of time. */
void tmk_schedule_find(tmk_schedule *schedule, const tmk_slice_request *request, GArray *slices);

/* Whether seconds on end pass within `range` with no row for any thread: nothing was recorded. */
bool tmk_schedule_has_hole(tmk_schedule *schedule, int64_t host, tmk_range range);

/* Whether `gaps` says that rows were lost within `range`. */
bool tmk_schedule_has_loss(tmk_schedule *schedule, int64_t host, tmk_range range);

/* Whether the host's source `sched` last said that it misses some threads or CPUs. A CPU with no
 * row may then have been busy. */
bool tmk_schedule_is_partial(tmk_schedule *schedule, int64_t host);
