/* The rings of the CPUs whose schedule is recorded: all that are online and not isolated.
 *
 * Threads: one at a time. */
#pragma once

#include "agent/sources/sampler.h"
#include "agent/timeline/sched_slicer.h"
#include "perf/ring.h"

typedef struct {
    tmk_perf_ring *switches, *tasks;
    tmk_perf_ring *wakings; /* Or NULL. */
    /* When its rings were written to. The end is INT64_MAX until the CPU goes offline. */
    tmk_window life;
    tmk_slicer slicer; /* For the owner's use. It starts with the rings. */
} tmk_sched_cpu;

typedef struct tmk_sched_cpus tmk_sched_cpus;

/* Opens the rings of switches with these settings. The caller owns the result. */
tmk_sched_cpus *tmk_sched_cpus_new(const char *root, bool overwrite, size_t ring_bytes,
                                   bool detail);
void tmk_sched_cpus_free(tmk_sched_cpus *cpus);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_sched_cpus, tmk_sched_cpus_free)

/* Catches up with hotplug, and now and then tries again what failed. A CPU that has left keeps its
 * rings until it returns. Gives the time that some CPU may have run unrecorded before it got new
 * rings; that is empty if none did. */
tmk_window tmk_sched_cpus_follow(tmk_sched_cpus *cpus, int64_t now_ns);

/* Of tmk_sched_cpu. Borrowed, and changed by tmk_sched_cpus_follow. */
const GPtrArray *tmk_sched_cpus_list(const tmk_sched_cpus *cpus);

/* The caller frees *reason, which is "" if all is well. Missing detail loses no row, so it is
 * TMK_SOURCE_OK with a reason. */
tmk_source_state tmk_sched_cpus_state(const tmk_sched_cpus *cpus, char **reason);

static inline bool tmk_sched_cpu_is_online(const tmk_sched_cpu *cpu)
{
    return cpu->life.end_ns == INT64_MAX;
}
