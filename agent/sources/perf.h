/* The perf source: what it shares with cgroup_perf, and a way to run it on other system calls than
 * this machine's. */
#pragma once

#include "agent/sources/source.h"
#include "perf/events.h"

extern const tmk_source tmk_source_perf;

/* The events that these settings ask for. The caller owns the result. */
tmk_perf_events *tmk_source_perf_events(const tmk_perf_kernel *kernel,
                                        const tmk_source_settings *settings, GError **error);

/* Of the online CPUs in `cpus`, leaves those that the settings let it count on. */
void tmk_source_perf_choose_cpus(const tmk_source_context *context, tmk_cpu_set *cpus);

/* Fails if that left none. */
bool tmk_source_perf_check_cpus(const tmk_cpu_set *cpus, GError **error);

/* The source's `open`, through `calls`, which are given `data`. */
bool tmk_source_perf_open(tmk_source_context *context, const tmk_perf_calls *calls, void *data,
                          GError **error);

/* The same for cgroup_perf. NULL stands for this machine's calls, which count by cgroup. */
bool tmk_source_cgroup_perf_open(tmk_source_context *context, const tmk_perf_calls *calls,
                                 void *data, GError **error);
