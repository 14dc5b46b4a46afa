/* The spool's file: batches and layouts in SQLite. docs/delivery.md has the format; what goes in
 * and when it leaves is the outbox's business.
 *
 * Threads: one at a time. Calls wait for the disk, never for the network. */
#pragma once

#include "base/error.h"

#include <stdint.h>

enum {
    TMK_SPOOL_VERSION = 1
};

typedef struct tmk_spool tmk_spool;

/* A batch, without its bytes. */
typedef struct {
    int64_t id; /* Grows in the order of spooling. */
    uint64_t run_id;
    uint64_t sequence;
    bool report;
    size_t size;     /* Of the batch and its summary. */
    GBytes *layouts; /* The hashes of those it needs, as little-endian uint64. */
} tmk_spool_row;

/* How far the latest run got. */
typedef struct {
    int64_t sealed_wall_ns;
    int64_t wall_offset_ns; /* That time was read under this offset, */
    uint64_t boot;          /* and in this boot. */
    bool running;
    uint64_t run_id;
    uint64_t parcels; /* How many of its parcels have been put in the spool. */
} tmk_spool_progress;

/* Creates the file if it is missing. If it is damaged, keeps whatever can be read and sets
 * *repaired. Fails with TMK_FAILED_PRECONDITION if a newer version wrote it. */
tmk_spool *tmk_spool_open(const char *path, bool *repaired, GError **error);
void tmk_spool_close(tmk_spool *spool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_spool, tmk_spool_close)

/* Calls `visit` for each batch, oldest first. It borrows the row. */
void tmk_spool_list(tmk_spool *spool, void (*visit)(const tmk_spool_row *row, void *data),
                    void *data);
void tmk_spool_list_layouts(tmk_spool *spool, void (*visit)(uint64_t hash, size_t size, void *data),
                            void *data);
tmk_spool_progress tmk_spool_read_progress(tmk_spool *spool);

/* These give NULL for what is missing, unreadable or fails its checksum. The caller owns the
 * result. */
GBytes *tmk_spool_read_batch(tmk_spool *spool, int64_t id);
GBytes *tmk_spool_read_summary(tmk_spool *spool, int64_t id);
GBytes *tmk_spool_read_layout(tmk_spool *spool, uint64_t hash);

/* Changes. The first opens a transaction, and tmk_spool_commit reports any failure. */
void tmk_spool_put(tmk_spool *spool, const tmk_spool_row *row, GBytes *batch, GBytes *summary);
void tmk_spool_put_layout(tmk_spool *spool, uint64_t hash, GBytes *layout);
void tmk_spool_put_progress(tmk_spool *spool, tmk_spool_progress progress);
void tmk_spool_remove(tmk_spool *spool, int64_t id);
void tmk_spool_remove_layout(tmk_spool *spool, uint64_t hash);

/* All the changes or none, without waiting for a sync. Fails with TMK_DATA_LOSS if the file is
 * damaged: opening it again repairs it. */
bool tmk_spool_commit(tmk_spool *spool, GError **error);

/* Makes what has been committed outlast a loss of power. */
bool tmk_spool_sync(tmk_spool *spool, GError **error);
