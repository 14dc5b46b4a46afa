/* What a thread did during a span, by the kernel's schedule.
 *
 * Failures go to the connection's sticky error. Threads: the connection's. */
#pragma once

#include "query/analysis/schedule.h"

typedef enum {
    TMK_THREAD_RUNNING,
    TMK_THREAD_PREEMPTED, /* It could have run: it lost its CPU, or was woken and had none yet. */
    TMK_THREAD_BLOCKED,
    TMK_THREAD_UNKNOWN, /* The schedule was not recorded. */
    TMK_THREAD_STATES
} tmk_thread_state;

/* A stretch of time in one state. Its texts last as long as the schedule, and are never NULL. */
typedef struct {
    tmk_thread_state state;
    int64_t ts, end_ts;

    /* Running: its part of a row's page faults, or less than 0; and that row's length. */
    double faults;
    int64_t row_ns;

    /* Preempted: whether it had been woken, and whether the CPU stood idle or else who had it.
     * A partial schedule may tell neither. */
    bool woken, cpu_idle;
    const char *rival;

    /* Blocked, as in `sched`. */
    const char *blocked_in, *blocked_on;
    int64_t waker_tid;
} tmk_stint;

typedef struct {
    int64_t host, tid;
    int64_t ts, end_ts; /* Of a sync span, at both of which the thread must have been running. */
} tmk_thread_span;

/* Replaces `stints` with tmk_stint that cover the time from `ts` up to `end_ts` exactly, in order.
 * That is the span's own, a part of it, or the time just before it. */
void tmk_thread_time(tmk_schedule *schedule, const tmk_thread_span *span, int64_t ts,
                     int64_t end_ts, GArray *stints);
