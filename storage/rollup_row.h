/* A roll-up is a row of a frame table that stands for a stretch of frames within one minute. Each
 * stream has TMK_ROLLUP_FIELDS columns, which hold each tile's tmk_partial (docs/file-format.md).
 *
 * The roll-ups of the space with id N lie in frame chunks under the id -N. */
#pragma once

#include "base/clock.h"
#include "storage/bucket.h"

#define TMK_ROLLUP_NS TMK_MINUTE

enum {
    TMK_ROLLUP_FIELDS = 11
};

/* A roll-up's time is its first frame's, its arrival is the oldest of them, and this key is the
 * time from the first to the last. */
#define TMK_KEY_WIDTH TMK_KEY_SEQUENCE

/* The space of a space's roll-ups. Each stream's fields bear its name. The caller owns it. */
tmk_space *tmk_rollup_space_new(const tmk_space *space);

/* One series' place in a table of roll-ups. */
typedef struct {
    const tmk_frame_table *table;
    const tmk_tile_rows *tile;
    size_t stream, row;
} tmk_rollup_cell;

/* The row's keys are set, the cell is still absent, and the partial has samples. A tile that starts
 * a baseline in any of the row's frames has that flag in the row. */
void tmk_rollup_put(tmk_rollup_cell cell, tmk_stream_kind kind, const tmk_partial *partial);
void tmk_rollup_get(tmk_rollup_cell cell, tmk_stream_kind kind, tmk_partial *partial);

bool tmk_rollup_has_samples(tmk_rollup_cell cell);
