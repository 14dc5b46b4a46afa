/* The collector's own counters (base/stats.h). Any thread may call. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef enum {
    TMK_WRITER_BATCHES,
    TMK_WRITER_BYTES,
    TMK_WRITER_DUPLICATES,
    TMK_WRITER_REFUSED,
    TMK_WRITER_DEFERRED,
    TMK_WRITER_TURNED_AWAY,
    TMK_WRITER_COMMITS,
    TMK_WRITER_FAILED_COMMITS,
    TMK_WRITER_COMMIT_TIME,
    TMK_WRITER_COMPACTION_TIME
} tmk_writer_stat;

void tmk_writer_stats_add(tmk_writer_stat stat, int64_t amount);

/* A query runs from the one until the other. */
void tmk_query_stats_begin(void);
void tmk_query_stats_end(int64_t duration_ns, bool failed);

/* A worker is watched from its start until it has ended, which must be told before it is reaped.
 * Noting it reads its peak memory, which its end takes with it. */
void tmk_worker_stats_watch(pid_t pid);
void tmk_worker_stats_note(pid_t pid);
void tmk_worker_stats_forget(pid_t pid);
