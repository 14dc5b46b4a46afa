/* What captures keep. Their rows lie in ordinary chunks for as long as those last. When retention
 * deletes a chunk, the rows that a capture covers move to a chunk of the class TMK_CLASS_CAPTURED.
 * So a capture costs nothing until then, and holds no more than its window afterwards.
 *
 * Failures go to the connection's sticky error. Threads: the connection's. */
#pragma once

#include "storage/catalog.h"
#include "storage/piece.h"
#include "storage/store.h"

/* Deletes the chunk, but for the rows that a capture covers. */
void tmk_captured_delete_rest(tmk_catalog *catalog, tmk_chunk_id chunk);

/* Of a capture that was released: frees what only it kept of one host, or else forgets it. */
void tmk_captured_free_some(tmk_catalog *catalog, int64_t capture);

typedef enum {
    TMK_UNCAPTURED,
    TMK_CAPTURED_ELSEWHERE, /* Only on other hosts. */
    TMK_CAPTURED
} tmk_coverage;

/* Whether one capture's window holds all of `ts`. */
tmk_coverage tmk_captured_coverage(tmk_db *db, int64_t host, tmk_range ts);
