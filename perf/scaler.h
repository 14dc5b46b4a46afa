/* Turns one group's readings into totals that never fall, by scaling each interval alone. Scaling
 * the totals themselves would move all their past whenever the group's share of the PMU changes.
 *
 * Threads: one at a time for each scaler. */
#pragma once

#include "perf/group.h"

/* The kernel gives each group a turn far more often than this. One that waits longer is starved. */
#define TMK_PERF_STARVED_NS UINT64_C(1000000000)
#define TMK_PERF_STARVED_REASON                                                                    \
    "it never gets a counter, because pinned events hold them; stop the other profiler, set the "  \
    "sysctl kernel.nmi_watchdog to 0, or make its group smaller"

/* It starts as {0}. */
typedef struct {
    tmk_perf_reading last; /* When the group was last seen to have run. */
    uint64_t enabled_ns;   /* At the last reading. */
    uint64_t totals[TMK_PERF_MAX_GROUP];
    double coverage; /* The part of the time behind the last increase that was really counted. */
    bool starved;
} tmk_perf_scaler;

typedef enum {
    TMK_PERF_COUNTED,
    TMK_PERF_RESUMED, /* Counted, but the totals lack a starved time, or begin again. */
    TMK_PERF_WAITING, /* It did not run. The totals are old, and must not be reported. */
    TMK_PERF_DEAD,    /* Its clock has stopped, as it does for good when the CPU goes offline. */
} tmk_perf_progress;

tmk_perf_progress tmk_perf_scaler_add(tmk_perf_scaler *scaler, const tmk_perf_reading *reading,
                                      size_t member_count);
