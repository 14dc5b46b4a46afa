/* The host's PMUs, and the events that they describe in sysfs.
 *
 * Threads: one at a time for each object. */
#pragma once

#include "perf/kernel.h"

#define TMK_PERF_DEVICES "sys/bus/event_source/devices"

typedef struct {
    char *name;
    uint32_t type;
    bool core; /* It is a CPU's own: the generic hardware events are counted on it. */
} tmk_perf_pmu;

/* Of tmk_perf_pmu, in order of name. The caller owns the result. */
GPtrArray *tmk_perf_pmus_find(const tmk_perf_kernel *kernel);

/* None means no hardware counters, and more than one a hybrid CPU. */
size_t tmk_perf_pmus_count_cores(const GPtrArray *pmus);

/* Whether `name` means this PMU. As in perf, "imc" and "uncore_imc" mean "uncore_imc_0" too. */
bool tmk_perf_pmu_matches(const tmk_perf_pmu *pmu, const char *name);

/* The CPUs on which to open its events, as a list such as "0-3,8", or NULL for all. It changes as
 * CPUs go and come. The caller frees it. */
char *tmk_perf_pmu_cpus(const tmk_perf_kernel *kernel, const tmk_perf_pmu *pmu);
bool tmk_perf_cpus_include(const char *cpus, unsigned cpu);

/* Appends the names of its events to an array that frees them. */
void tmk_perf_pmu_aliases(const tmk_perf_kernel *kernel, const tmk_perf_pmu *pmu, GPtrArray *names);

/* Whether it counts for a whole socket, whichever task runs, as an uncore PMU does. Takes NULL. */
bool tmk_perf_pmu_is_per_socket(const tmk_perf_kernel *kernel, const tmk_perf_pmu *pmu);
