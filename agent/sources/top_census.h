/* How busy and how large each process is. A host may have more processes than one reading can
 * afford, so each call takes up the list of /proc where the last one left it.
 *
 * Threads: those of the source. */
#pragma once

#include "agent/sources/host.h"
#include "agent/sources/process_stat.h"

typedef struct {
    int pid;
    uint32_t sweep; /* The last pass through /proc that met it. */
    int64_t start_ticks;
    int64_t cpu_ns, measured_ns;
    float cpus; /* Used between its last two measurements, or since its start. */
    float resident_pages;
} tmk_top_process;

typedef struct tmk_top_census tmk_top_census;

tmk_top_census *tmk_top_census_open(const tmk_host *host, GError **error);
void tmk_top_census_close(tmk_top_census *census);

/* Measures the next share of the processes. */
void tmk_top_census_advance(tmk_top_census *census, int64_t now_ns);

/* Measures one process now, unless it has been at this time. False if it has gone. */
bool tmk_top_census_measure(tmk_top_census *census, int pid, int64_t now_ns,
                            tmk_process_stat *stat);

/* Its keys are tmk_top_process. */
GHashTable *tmk_top_census_processes(const tmk_top_census *census);
