/* Timeline pieces in memory and in the store. A timeline chunk is one timeline block made of many
 * batches' rows, in the order they arrived (docs/file-format.md).
 *
 * Failures go to the connection's sticky error. Threads: the connection's. */
#pragma once

#include "schema/timeline.h"
#include "storage/journal.h"

/* A run of rows that came in one batch. */
typedef struct {
    tmk_origin origin;
    int64_t rows[TMK_TIMELINE_TABLES];
} tmk_timeline_part;

typedef struct {
    tmk_timeline *block; /* In the store's time. */
    GArray *parts;       /* Of tmk_timeline_part, which cover the rows in order. */
} tmk_timeline_set;

tmk_timeline_set *tmk_timeline_set_new(void);
void tmk_timeline_set_free(tmk_timeline_set *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_timeline_set, tmk_timeline_set_free)

void tmk_timeline_set_clear(tmk_timeline_set *set);

/* Appends all of `from` but its open spans. */
void tmk_timeline_set_append(tmk_timeline_set *to, const tmk_timeline_set *from);

/* These replace the contents of `set` with the given tables of a piece. False if it is damaged. */
bool tmk_timeline_set_decode_entry(tmk_timeline_set *set, const tmk_journal_entry *entry,
                                   unsigned tables);
bool tmk_timeline_set_read(tmk_timeline_set *set, tmk_db *db, const tmk_piece *piece,
                           unsigned tables);

/* For queries: damage is a warning on the connection too. */
bool tmk_timeline_set_read_or_warn(tmk_timeline_set *set, tmk_db *db, const tmk_piece *piece,
                                   unsigned tables);

/* A chunk that is not `final` is expected to be joined with later rows. */
void tmk_timeline_chunk_write(tmk_db *db, tmk_owner owner, const tmk_timeline_set *set, bool final);

/* Makes an entry a final chunk as it is, of the run `import` unless that is 0. */
void tmk_timeline_chunk_adopt(tmk_db *db, const tmk_journal_entry *entry, int64_t import,
                              const tmk_timeline_part *part);

/* The part that is all of a block. */
tmk_timeline_part tmk_timeline_part_of(const tmk_timeline *block, tmk_origin origin);
