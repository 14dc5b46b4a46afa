/* The shelf holds undelivered batches and the layouts that they need: in the spool, or in memory
 * for as long as the spool cannot be written. No failure of the disk gets past it.
 *
 * Threads: one at a time. Calls wait for the disk. Time is passed in. */
#pragma once

#include "agent/uplink/batcher.h"
#include "agent/uplink/spool.h"

typedef struct tmk_shelf tmk_shelf;

/* A batch on the shelf. It is valid until it is removed, or the shelf closes. */
typedef struct {
    tmk_spool_row row;
    bool written, resting;
    int layout_requests; /* The outbox's own. */
    GBytes *batch;       /* NULL once it is only in the spool. */
    GBytes *summary;     /* Likewise. */
} tmk_shelved;

typedef struct {
    uint64_t hash;
    size_t size; /* 0 if damage took it: the next batch that uses it brings it back. */
    unsigned users;
    bool used_lately;
    bool delivered;    /* The outbox's own. */
    GBytes *unwritten; /* NULL once it is in the spool. */
} tmk_shelved_layout;

/* Appends the tmk_shelved of earlier runs to `found`, oldest first. An unclean stop or damage goes
 * to the batcher as a gap, and the spool's health as the status of the source `spool`. Fails only
 * for a spool of a newer format. */
tmk_shelf *tmk_shelf_open(const char *path, tmk_batcher *batcher, int64_t now_ns, GQueue *found,
                          GError **error);
void tmk_shelf_close(tmk_shelf *shelf);

/* Puts and removals reach the spool together, at the next commit. */
tmk_shelved *tmk_shelf_put(tmk_shelf *shelf, const tmk_batch *batch);
void tmk_shelf_remove(tmk_shelf *shelf, tmk_shelved *shelved);
void tmk_shelf_commit(tmk_shelf *shelf, int64_t now_ns);

/* Gives up the copy in memory, as soon as the spool has the batch. */
void tmk_shelf_rest(tmk_shelved *shelved);

/* Removes the layouts that no batch needs. */
void tmk_shelf_sweep(tmk_shelf *shelf);

size_t tmk_shelf_bytes(const tmk_shelf *shelf);
size_t tmk_shelf_unwritten_bytes(const tmk_shelf *shelf);

/* The layouts that a batch needs, from index 0 until NULL. */
tmk_shelved_layout *tmk_shelf_next_layout(tmk_shelf *shelf, const tmk_shelved *shelved,
                                          size_t *index);
tmk_shelved_layout *tmk_shelf_find_layout(tmk_shelf *shelf, uint64_t hash);

/* These give NULL for what is damaged. The caller owns the result. */
GBytes *tmk_shelf_read_batch(tmk_shelf *shelf, const tmk_shelved *shelved);
GBytes *tmk_shelf_read_summary(tmk_shelf *shelf, const tmk_shelved *shelved);
GBytes *tmk_shelf_read_layout(tmk_shelf *shelf, const tmk_shelved_layout *layout);
