/* Spans that were reported open and have not ended. They are few, and may be superseded at any
 * time, so they are rows of a table and never part of a chunk. Reports may come in any order.
 *
 * Failures go to the connection's sticky error. Threads: the connection's. */
#pragma once

#include "storage/timeline_chunk.h"

/* Takes note of the block's open and ended spans. Its times are the store's. */
void tmk_open_spans_update(tmk_db *db, int64_t host, int64_t run_started, const tmk_origin *origin,
                           const tmk_timeline *block);

/* Replaces the contents of `set` with the host's open spans in the window. Those that an
 * agent left behind, and that its successor did not find, are given as ended. */
void tmk_open_spans_read(tmk_db *db, int64_t host, const tmk_window *window, tmk_timeline_set *set);
