/* Turns one CPU's records into slices: the stretches for which one thread ran. Slices come in
 * order and never overlap, whatever the records say. The idle task has none. A count of page
 * faults also ends a slice, so that a burst of them is placed in time.
 *
 * Threads: one at a time for each slicer. */
#pragma once

#include "agent/timeline/sched_wakeups.h"
#include "agent/timeline/sched_windows.h"
#include "perf/record.h"

typedef struct {
    tmk_window time;
    unsigned cpu;
    tmk_perf_thread thread;
    bool preempted;
    tmk_blocking blocking;
    tmk_wakeup wakeup;
    int64_t faults; /* Those counted since the slice before; -1 if unknown. */
} tmk_slice;

typedef struct {
    void (*slice)(void *data, const tmk_slice *slice);
    void (*loss)(void *data, tmk_window time);
    void *data;
    tmk_wakeups *wakeups; /* Has noted the records that are fed. May be NULL. */
} tmk_slice_sink;

typedef struct {
    bool known;
    uint64_t count;
} tmk_fault_count;

/* It starts as {.cpu = N, .since_ns = the time from which no record is missing}. */
typedef struct {
    unsigned cpu;
    int64_t since_ns;                      /* When the slice that is running began. */
    int64_t seen_ns;                       /* The time of the last record. */
    tmk_perf_thread running;               /* Zeroes until a record tells. */
    tmk_wakeup wakeup;                     /* That led to the slice that is running. */
    tmk_blocking blocking;                 /* For the switch that is about to come. */
    tmk_fault_count faults, faults_before; /* The latest, and the one when the slice began. */
} tmk_slicer;

/* `records` is an array of tmk_perf_record. */
void tmk_slicer_feed(tmk_slicer *slicer, const GArray *records, const tmk_slice_sink *sink);

/* Gives the running slice so far; the rest will be another. All records up to `ts` have been fed.
 */
void tmk_slicer_cut(tmk_slicer *slicer, int64_t ts, const tmk_slice_sink *sink);
