/* The journal: frame blocks and timeline blocks as they arrived, until compaction has taken them.
 *
 * Failures go to the connection's sticky error. Threads: the connection's. */
#pragma once

#include "storage/db.h"
#include "storage/piece.h"

typedef enum {
    TMK_JOURNAL_FRAMES,
    TMK_JOURNAL_TIMELINE
} tmk_journal_kind;

typedef struct {
    int64_t id;
    int64_t host;
    tmk_journal_kind kind;
    tmk_origin origin;
    int64_t shift_ns;   /* Added to a time in the body, it gives the store's time. */
    tmk_range ts;       /* Shifted. */
    tmk_reader summary; /* Of a timeline block. */
    tmk_reader body;
} tmk_journal_entry;

/* Ids are never used twice, and grow with the arrival number. */
void tmk_journal_append(tmk_db *db, const tmk_journal_entry *entry);

/* Makes the entries up to `last_id`, which span `ts`, visible under their arrival number. */
void tmk_journal_mark_slab(tmk_db *db, int64_t arrival, int64_t last_id, tmk_range ts);

/* Appends a tmk_piece for each of the host's entries that may touch the window and are not yet in
 * chunks. */
void tmk_journal_list(tmk_db *db, int64_t host, tmk_journal_kind kind, const tmk_window *window,
                      GArray *pieces);

/* Fills `entry`, which borrows from the result. If the entry is damaged its body is failed. NULL
 * only after a failure. */
tmk_rows *tmk_journal_read(tmk_db *db, int64_t id, tmk_journal_entry *entry);

/* Deletes some of the oldest entries, none past `last_id`. Gives the bytes of their bodies, and
 * sets *more if others remain. */
int64_t tmk_journal_delete_some(tmk_db *db, int64_t last_id, bool *more);
