/* Turns one CPU's records into slices: the stretches for which one thread ran. Slices come in
 * order and never overlap, whatever the records say. The idle task has none.
 *
 * Threads: one at a time for each slicer. */
#pragma once

#include "agent/timeline/sched_windows.h"
#include "perf/record.h"

typedef struct {
    tmk_window time;
    unsigned cpu;
    tmk_perf_thread thread;
    bool preempted;
} tmk_slice;

typedef struct {
    void (*slice)(void *data, const tmk_slice *slice);
    void (*loss)(void *data, tmk_window time);
    void *data;
} tmk_slice_sink;

/* It starts as {.cpu = N, .since_ns = the time from which no record is missing}. */
typedef struct {
    unsigned cpu;
    int64_t since_ns;        /* When the slice that is running began. */
    int64_t seen_ns;         /* The time of the last record. */
    tmk_perf_thread running; /* Zeroes until a record tells. */
} tmk_slicer;

/* `records` is an array of tmk_perf_record. */
void tmk_slicer_feed(tmk_slicer *slicer, const GArray *records, const tmk_slice_sink *sink);

/* Gives the running slice so far; the rest will be another. All records up to `ts` have been fed.
 */
void tmk_slicer_cut(tmk_slicer *slicer, int64_t ts, const tmk_slice_sink *sink);
