/* What is remembered of one tile, and how its raw values become a row of a frame.
 *
 * Threads: those of its sampler. */
#pragma once

#include "agent/sources/counter.h"
#include "schema/frame.h"

typedef struct tmk_tile_cell tmk_tile_cell;

struct tmk_tile {
    tmk_tile_cell *cells; /* One for each field. NULL while the tile is left out. */
    uint64_t identity;
    uint64_t seen_in; /* The last reading that named it. */
    size_t row;       /* In the layout. */
    bool excluded;
    bool continues; /* Its totals go on from those of its previous frame. */
    size_t name_length;
    char name[];
};

tmk_tile *tmk_tile_new(const char *name);
void tmk_tile_free(tmk_tile *tile);

/* Gives the tile its cells, or makes those that it has absent. */
void tmk_tile_begin(tmk_tile *tile, size_t field_count);

/* Sets the cells and the flags of the tile's row. */
void tmk_tile_write(tmk_tile *tile, const tmk_source_context *context, tmk_frame *frame);
