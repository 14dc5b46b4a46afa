/* What the kernel, the allocator and SQLite know of this process, as nodes of the tree.
 *
 * Threads: any. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Adds the node `process`, and the memory owners `sqlite` and `other heap`. */
void tmk_process_stats_start(void);

typedef struct {
    int64_t resident_bytes, peak_resident_bytes, threads;
} tmk_process_status;

/* All zero for a process that has ended. */
tmk_process_status tmk_process_status_of(pid_t pid);
