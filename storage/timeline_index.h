/* Finds the timeline pieces of a host, in chunks and journal alike, with their summaries.
 *
 * Failures go to the connection's sticky error. Threads: the connection's. */
#pragma once

#include "storage/db.h"
#include "storage/timeline_summary.h"

/* The summary is only lent. */
typedef void (*tmk_timeline_piece_visitor)(const tmk_piece *piece,
                                           const tmk_timeline_summary *summary, void *data);

/* Visits the pieces that may have a row which starts in the window. Rows that have no time are
 * found with TMK_RANGE_ALL. Open spans are in none of them: storage/open_spans.h. */
void tmk_timeline_index_visit(tmk_db *db, int64_t host, const tmk_window *window,
                              tmk_timeline_piece_visitor visit, void *data);

/* The last of those arrival numbers that can be read with the first, if about `records` are enough.
 */
int64_t tmk_timeline_index_reach(tmk_db *db, int64_t host, tmk_range arrival, int64_t records);
