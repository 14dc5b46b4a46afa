/* Spans that were reported open and have not ended. They are few, and may be superseded at any
 * time, so they are rows of a table and never part of a chunk. Reports may come in any order.
 *
 * Failures go to the connection's sticky error. Threads: the connection's. */
#pragma once

#include "schema/message.h"
#include "storage/timeline_chunk.h"

/* Takes note of the block's open and ended spans. Its times are the store's. */
void tmk_open_spans_update(tmk_db *db, int64_t host, int64_t run_started, const tmk_origin *origin,
                           const tmk_timeline *block);

/* Replaces the contents of `set` with the host's open spans in the window. Those that an
 * agent left behind, and that its successor did not find, are given as ended, and so are those
 * whose ends were lost. */
void tmk_open_spans_read(tmk_db *db, int64_t host, const tmk_window *window, tmk_timeline_set *set);

/* Call it for a batch with its host's description. An agent sends that again after a loss, and soon
 * afterwards every span that is still open. So one that it leaves out has ended. */
void tmk_open_spans_expect_repeat(tmk_db *db, int64_t run, const Telemark__V1__Batch *batch);

/* In SQL, for the row `o` of tmk_open_spans: if its end was in a batch that never came, the time of
 * the last batch before those, or else NULL. */
#define TMK_LOST_END_SQL                                                                           \
    "(SELECT sealed FROM tmk_received WHERE run = o.run AND first <= o.sequence"                   \
    " AND EXISTS (SELECT 1 FROM tmk_runs r CROSS JOIN tmk_received later"                          \
    "  WHERE r.id = o.run AND later.run = o.run"                                                   \
    "  AND later.first BETWEEN o.sequence + 1 AND repeated AND later.uptime >= repeated_by)"       \
    " ORDER BY first DESC LIMIT 1)"
