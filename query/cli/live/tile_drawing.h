/* Draws the rows of the SQL tables `tiles` and `tile_history`, which have decided all but the
 * glyphs. A tile is a block as high as its shade, so it reads without colour too. */
#pragma once

#include "query/cli/live/sheet.h"
#include "query/results/row.h"

/* What the rows of `tiles` must have. */
#define TMK_SQL_TILE_COLUMNS "kind, name, tile, state, shade, separator, link, label, text"

enum {
    TMK_TILE_KIND,
    TMK_TILE_NAME,
    TMK_TILE_TILE,
    TMK_TILE_STATE,
    TMK_TILE_SHADE,
    TMK_TILE_HAS_SEPARATOR,
    TMK_TILE_HAS_LINK,
    TMK_TILE_LABEL,
    TMK_TILE_TEXT
};

/* And those of `tile_history`. */
#define TMK_SQL_HISTORY_COLUMNS "ts, event, shades, tiles, low, high"

enum {
    TMK_HISTORY_TS,
    TMK_HISTORY_EVENT,
    TMK_HISTORY_SHADES,
    TMK_HISTORY_TILES,
    TMK_HISTORY_LOW,
    TMK_HISTORY_HIGH
};

/* It borrows everything. */
typedef struct {
    const char *counter, *tile_title;
    bool is_enum;
    tmk_ink ink;
    GPtrArray *tiles, *legend, *summaries; /* The frame's rows, by kind. */
    const GPtrArray *details;              /* The selected tile's, for every stream. */
    const GPtrArray *history;
    int selected;
} tmk_tile_picture;

/* Fills what is left of the sheet. */
void tmk_tile_picture_draw(const tmk_tile_picture *picture, tmk_sheet *sheet);
