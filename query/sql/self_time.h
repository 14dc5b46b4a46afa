/* Reads a host's spans, each with its self time: its duration, less the time covered by its sync
 * children that are on its thread and start within it. An open child covers the rest of it.
 *
 * It holds one piece at a time, and 24 bytes for each child whose parent is in another piece.
 * Failures go to the connection's sticky error. */
#pragma once

#include "storage/timeline_chunk.h"

/* What a span has instead of a self time. */
enum {
    TMK_SELF_OPEN = -1,
    TMK_SELF_LEFT_OUT = -2 /* It starts outside the range, or a later report supersedes it. */
};

/* Lends a piece, and a self time for each of its spans. */
typedef void (*tmk_self_time_visitor)(const tmk_timeline *block, const int64_t *self_ns,
                                      void *data);

void tmk_self_time_visit(tmk_db *db, int64_t host, tmk_range starts, tmk_self_time_visitor visit,
                         void *data);
