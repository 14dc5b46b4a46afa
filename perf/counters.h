/* Counts a list of events on whole CPUs, which may go and come. No event is pinned, so other users
 * of the PMU get their turns.
 *
 * Threads: one at a time for each object. */
#pragma once

#include "perf/events.h"

enum {
    TMK_PERF_RESERVED_FILES = 256 /* Descriptors that are left to the rest of the program. */
};

typedef struct tmk_perf_counters tmk_perf_counters;

/* Borrows its arguments, and runs the self-test. The caller owns the result. Freeing it releases
 * the PMU. */
tmk_perf_counters *tmk_perf_counters_new(const tmk_perf_kernel *kernel,
                                         const tmk_perf_events *events);
void tmk_perf_counters_free(tmk_perf_counters *counters);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_perf_counters, tmk_perf_counters_free)

/* Counts on these CPUs and no others, raising the limit on open files if it must. Those that stay
 * go on counting, and whatever could not be opened is tried again. */
void tmk_perf_counters_place(tmk_perf_counters *counters, const unsigned *cpus, size_t cpu_count);

typedef struct {
    bool open;       /* It is being counted on this CPU, so `coverage` holds. */
    bool counted;    /* It ran since the last reading, so `total` holds too. */
    uint64_t total;  /* Scaled for multiplexing. It never falls within one baseline. */
    double coverage; /* The part of the time behind its increase that was really counted. */
} tmk_perf_value;

typedef struct {
    const tmk_perf_value *values; /* By event. Borrowed until the next reading. */
    uint64_t baseline;            /* Changes when the totals do not continue the earlier ones. */
    const tmk_perf_pmu *core_pmu; /* The kind of core, or NULL if no hardware event is open. */
} tmk_perf_cpu_reading;

/* `cpu` is one of those placed. */
tmk_perf_cpu_reading tmk_perf_counters_read(tmk_perf_counters *counters, unsigned cpu);

/* Whether the event is open on any CPU. */
bool tmk_perf_counters_is_open(const tmk_perf_counters *counters, size_t event);

/* For each event, why it is not counted everywhere, or NULL. Borrowed until the next call. */
GError *const *tmk_perf_counters_problems(tmk_perf_counters *counters);
