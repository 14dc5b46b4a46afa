/* Keeps the collector's queries from growing the WAL past its room. SQLite can empty the WAL only
 * at a moment with no reader, and overlapping queries, however short, may never leave one.
 *
 * Threads: the writer's. It waits only for queries that it has ended, and then for up to a second.
 */
#pragma once

#include "collector/queries.h"
#include "storage/store.h"

/* Set the first two, and zero the rest. */
typedef struct {
    tmk_queries *queries;
    int64_t room_bytes;

    enum {
        TMK_WAL_FREE,
        TMK_WAL_DRAINING, /* No query starts, and those that run may finish. */
        TMK_WAL_DRAINED,  /* They have finished, or been ended. */
        TMK_WAL_PINNED    /* By some other reader, so holding queries back is no use. */
    } state;
    int64_t since_ns;
    int64_t pinned_at; /* How far checkpoints got then. */
} tmk_wal_guard;

/* Between transactions, and several times a second. */
void tmk_wal_guard_step(tmk_wal_guard *guard, tmk_store *store, int64_t now_ns);
