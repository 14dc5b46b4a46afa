/* Frames of one host and space in memory, by column. Its tiles are all those that any of its frames
 * had, so a tile that stays is one column however many come and go around it.
 *
 * Compaction fills one to write a chunk; a scan fills one with just the streams that it wants. */
#pragma once

#include "schema/frame.h"
#include "storage/piece.h"

typedef enum {
    TMK_ABSENT,
    TMK_INTEGER,
    TMK_REAL
} tmk_cell_type;

/* What identifies a row, in the order that rows sort by. From arrival on they take no part in that.
 */
typedef enum {
    TMK_KEY_TS,
    TMK_KEY_RUN,
    TMK_KEY_SEQUENCE,
    TMK_KEY_ARRIVAL,
    TMK_STORED_KEYS,
    TMK_KEY_SPACE = TMK_STORED_KEYS, /* Its id. Only a scan sets it. */
    TMK_KEYS
} tmk_frame_key;

typedef struct {
    char *name;
    int64_t *values; /* Column c starts at c * capacity. A double is held as its bits. */
    uint8_t *types;  /* Likewise, of tmk_cell_type. The tile's flags follow as one more column. */
} tmk_tile_rows;

typedef struct {
    size_t rows;
    size_t capacity;
    size_t columns;
    int64_t *keys[TMK_KEYS];
    GBytes **notes;
    GPtrArray *tiles; /* Of tmk_tile_rows. */

    /* Private. */
    char *only_tile;
    GHashTable *tiles_by_name;
    tmk_layout *last_layout;
    GPtrArray *last_layout_tiles;
} tmk_frame_table;

/* Unless `only_tile` is NULL, other tiles are not kept. */
tmk_frame_table *tmk_frame_table_new(size_t columns, const char *only_tile);
void tmk_frame_table_free(tmk_frame_table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_frame_table, tmk_frame_table_free)

static inline int64_t *tmk_tile_values(const tmk_frame_table *table, const tmk_tile_rows *tile,
                                       size_t column)
{
    return tile->values + column * table->capacity;
}

static inline uint8_t *tmk_tile_types(const tmk_frame_table *table, const tmk_tile_rows *tile,
                                      size_t column)
{
    return tile->types + column * table->capacity;
}

static inline uint8_t *tmk_tile_flags(const tmk_frame_table *table, const tmk_tile_rows *tile)
{
    return tmk_tile_types(table, tile, table->columns);
}

/* The cells that it would hold, at most, with so many more rows and tiles. */
size_t tmk_frame_table_cells(const tmk_frame_table *table, size_t more_rows, size_t more_tiles);

/* Makes room for so many rows in all. */
void tmk_frame_table_reserve(tmk_frame_table *table, size_t rows);

/* Adds rows in which every cell is absent. Their keys are for the caller to set. */
void tmk_frame_table_grow(tmk_frame_table *table, size_t count);

/* Adds the tile if it is new. NULL if it is not one to keep. */
tmk_tile_rows *tmk_frame_table_tile(tmk_frame_table *table, const char *name);

/* `column_of` gives each stream's column, or -1 to leave it out. NULL: the stream's own index. */
bool tmk_frame_table_add_group(tmk_frame_table *table, const tmk_frame_group *group,
                               tmk_layout *layout, const int *column_of, int64_t shift_ns,
                               const tmk_origin *origin);

/* Both have the same columns, and `to` keeps every tile. */
void tmk_frame_table_append(tmk_frame_table *to, const tmk_frame_table *from);

/* Stable, and quick when the rows are in order already. */
void tmk_frame_table_sort(tmk_frame_table *table);

/* Keeps the rows from `first` up to `end`, and the tiles that have anything in them. */
void tmk_frame_table_keep(tmk_frame_table *table, size_t first, size_t end);
