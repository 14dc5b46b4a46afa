/* A cgroup's use of CPU and its limit, from whichever hierarchy has the controller.
 *
 * Threads: those of the source. */
#pragma once

#include "agent/sources/cgroup_tree.h"
#include "agent/sources/fields.h"

typedef enum {
    TMK_CGROUP_PERIODS,
    TMK_CGROUP_THROTTLED_PERIODS,
    TMK_CGROUP_THROTTLED_TIME,
    TMK_CGROUP_CPU_TIME,
    TMK_CGROUP_SYSTEM_TIME,
    TMK_CGROUP_CPU_TOTALS
} tmk_cgroup_cpu_total;

/* The fields of those, which a source puts first. */
#define TMK_CGROUP_CPU_FIELDS                                                                      \
    TMK_TOTAL(NULL, "periods", "", "Periods of its CPU limit in which it had work"),               \
        TMK_TOTAL(NULL, "throttled_periods", "", "Periods in which it used up its CPU limit"),     \
        TMK_TOTAL(NULL, "throttled_time", "ns", "Time held back by its limit, summed over CPUs"),  \
        TMK_TOTAL(NULL, "cpu_time", "ns", "CPU time used, in user and kernel mode",                \
                  .stream.leads = true),                                                           \
        TMK_TOTAL(NULL, "system_time", "ns", "The part of cpu_time in kernel mode")

typedef struct {
    int64_t totals[TMK_CGROUP_CPU_TOTALS]; /* -1: not measured. */
} tmk_cgroup_cpu;

tmk_cgroup_cpu tmk_cgroup_cpu_read(tmk_cgroup_tree *tree, const tmk_cgroup *cgroup);
void tmk_cgroup_cpu_fill(const tmk_cgroup_cpu *cpu, tmk_tile *tile);

/* Its own limit, in CPUs. 0 if it has none. */
double tmk_cgroup_cpu_limit(tmk_cgroup_tree *tree, const tmk_cgroup *cgroup);
