/* A frame is one reading of a whole space. A frame block is the frames of one batch, as bytes.
 *
 * Threads: one at a time for each object. */
#pragma once

#include "schema/layout.h"

typedef union {
    int64_t integer;
    double real;
} tmk_cell;

typedef enum {
    TMK_TILE_BASELINE = 1 << 0, /* Its totals do not continue those of its previous frame. */
    TMK_TILE_SUSPECT = 1 << 1,  /* The source gave an impossible value, which was left out. */
    /* How an application wants the tile drawn. */
    TMK_TILE_BACKGROUND = 1 << 2,
    TMK_TILE_UNUSED = 1 << 3,
    TMK_TILE_SEPARATOR = 1 << 4,
    TMK_TILE_LINK = 1 << 5,
} tmk_tile_flag;

typedef struct {
    tmk_layout *layout;
    int64_t ts;
    tmk_cell *cells;     /* Indexed by tmk_frame_index. */
    uint8_t *present;    /* Likewise. 0: not measured. */
    uint8_t *tile_flags; /* For each tile, its tmk_tile_flag bits. */
    GBytes *note;        /* A packed FrameNote that the frame owns, or NULL. */
} tmk_frame;

/* Every cell starts absent. Takes a reference to the layout. */
tmk_frame *tmk_frame_new(tmk_layout *layout);
void tmk_frame_free(tmk_frame *frame);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_frame, tmk_frame_free)

/* The same in the caller's memory, and with no reference. */
size_t tmk_frame_room_bytes(const tmk_layout *layout);
tmk_frame tmk_frame_in(void *room, tmk_layout *layout);

/* Makes every cell absent, and drops the flags and the note. */
void tmk_frame_clear(tmk_frame *frame);

static inline size_t tmk_frame_index(const tmk_frame *frame, size_t tile, size_t stream)
{
    return tile * frame->layout->space->stream_count + stream;
}

static inline void tmk_frame_set(tmk_frame *frame, size_t tile, size_t stream, tmk_cell value)
{
    size_t index = tmk_frame_index(frame, tile, stream);
    frame->cells[index] = value;
    frame->present[index] = 1;
}

/* Gathers frames, of any layouts and in any order, into a block. */
typedef struct tmk_frame_writer tmk_frame_writer;

tmk_frame_writer *tmk_frame_writer_new(void);
void tmk_frame_writer_free(tmk_frame_writer *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_frame_writer, tmk_frame_writer_free)

void tmk_frame_writer_add(tmk_frame_writer *writer, const tmk_frame *frame);

/* Whether the block should be finished now, to keep its batch within schema/limits.h. */
bool tmk_frame_writer_is_full(const tmk_frame_writer *writer);

/* Gives the block, which is empty if there were no frames, and starts a new one. Adds a reference
 * to each layout that the block uses to `layouts`, unless that is NULL. */
GBytes *tmk_frame_writer_finish(tmk_frame_writer *writer, GPtrArray *layouts);

/* The frames of one layout within a block. It points into the block. */
typedef struct {
    uint64_t layout_hash;
    size_t frame_count;
    const uint8_t *start; /* Of its header, which `data` follows. */
    const uint8_t *data;
    size_t size;
} tmk_frame_group;

/* Appends the block's tmk_frame_group to `groups`. Fails with TMK_INVALID_ARGUMENT. */
bool tmk_frame_block_split(const uint8_t *data, size_t size, GArray *groups, GError **error);

/* Calls `visit` for each frame, which it may only borrow. Fails with TMK_INVALID_ARGUMENT. */
typedef void (*tmk_frame_visitor)(const tmk_frame *frame, void *data);
bool tmk_frame_group_decode(const tmk_frame_group *group, tmk_layout *layout,
                            tmk_frame_visitor visit, void *data, GError **error);
