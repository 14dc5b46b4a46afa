/* Turns journal entries of one host into chunks.
 *
 * The journal is emptied every minute or so, which alone would leave chunks too short to compress.
 * So new rows absorb the host's latest chunks while those are no more than half as large again, as
 * a binary counter carries, until a chunk is long enough to be final. A row is rewritten about
 * three times.
 *
 * Failures go to the connection's sticky error. Threads: the connection's. */
#pragma once

#include "storage/catalog.h"
#include "storage/frame_table.h"
#include "storage/journal.h"

typedef struct {
    tmk_catalog *catalog;
    tmk_owner owner;     /* An import's chunks are final at once. */
    int64_t joins_since; /* No chunk is absorbed that has rows of an earlier arrival number. */
    bool join_all;       /* Absorb every chunk that is not final, whatever its size. */
} tmk_compaction;

typedef struct {
    int64_t id;
    size_t rows, tiles;
} tmk_short_chunk;

/* The tmk_short_chunk that so many new rows absorb, newest first: of a space, or with 0 of the
 * timeline. The caller owns the array, and takes from its start as many as it has room for. */
GArray *tmk_compaction_list_absorbed(const tmk_compaction *job, int64_t space, size_t rows);

/* Adding an entry gives false if it is damaged. Finishing writes what is left and frees the
 * compactor. */
typedef struct tmk_frame_compactor tmk_frame_compactor;
tmk_frame_compactor *tmk_frame_compactor_new(const tmk_compaction *job);
bool tmk_frame_compactor_add(tmk_frame_compactor *compactor, const tmk_journal_entry *entry);
void tmk_frame_compactor_finish(tmk_frame_compactor *compactor);

/* Lends the table of a space's new rows, with room for so many more rows of so many tiles. NULL
 * if the space is damaged. */
tmk_frame_table *tmk_frame_compactor_table(tmk_frame_compactor *compactor, int64_t space,
                                           size_t rows, size_t tiles);

typedef struct tmk_timeline_compactor tmk_timeline_compactor;
tmk_timeline_compactor *tmk_timeline_compactor_new(const tmk_compaction *job);
bool tmk_timeline_compactor_add(tmk_timeline_compactor *compactor, const tmk_journal_entry *entry);
void tmk_timeline_compactor_finish(tmk_timeline_compactor *compactor);
