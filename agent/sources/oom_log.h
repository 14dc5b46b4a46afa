/* Finds the OOM killer's victims in the kernel's log, dev/kmsg.
 *
 * Threads: those of the source. No call waits for the log. */
#pragma once

#include "agent/sources/host.h"

typedef struct {
    uint64_t sequence; /* Of its line in the log. */
    int64_t log_ns;    /* By the log's own clock, which is near CLOCK_MONOTONIC. */
    int pid;
    bool repeats;     /* The kernel killed and counted it again, with the rest of its cgroup. */
    const char *name; /* Any bytes. */
    const char *args; /* A JSON object. */
} tmk_oom_kill;

typedef struct tmk_oom_log tmk_oom_log;

/* It starts at the oldest line that the kernel still has. */
tmk_oom_log *tmk_oom_log_open(const tmk_host *host, GError **error);
void tmk_oom_log_close(tmk_oom_log *log);

/* Visits the kills among the lines that are new, and gives the sequence number of the next line. */
uint64_t tmk_oom_log_read(tmk_oom_log *log, void (*visit)(const tmk_oom_kill *kill, void *data),
                          void *data);
