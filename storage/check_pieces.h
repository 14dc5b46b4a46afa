/* The kinds of piece that a check walks through, and how each is verified.
 *
 * Failures go to the connection's sticky error. Threads: the connection's. */
#pragma once

#include "storage/catalog.h"
#include "storage/store.h"

typedef struct {
    const char *name;
    const char *table;
    /* Gives the host, the space, and the first and last time of the piece whose rowid is ?1, and
     * perhaps a closer name for it. */
    const char *describe;
    /* Gives NULL, or what is wrong with it. */
    const char *(*verify)(tmk_catalog *catalog, int64_t id);
} tmk_piece_kind;

/* Gives NULL, or what is wrong with it. */
const char *tmk_chunk_verify(tmk_catalog *catalog, tmk_chunk_id chunk);

/* Ends with one that has no name. */
extern const tmk_piece_kind tmk_piece_kinds[];
