/* A reel is some consecutive frames of one host and space, whole and in memory.
 *
 * Failures go to the connection's sticky error. Threads: the connection's. */
#pragma once

#include "storage/frame_scan.h"

enum {
    TMK_REEL_MAX_CELLS = 4 << 20
};

typedef struct {
    tmk_cell value;
    double rate; /* Per second since the tile's previous value; NaN if that cannot be told. */
    tmk_cell_type type;
} tmk_reel_cell;

typedef struct {
    int64_t ts;
    const tmk_space *space; /* As it was described then. The catalog lends it. */
    GBytes *note;           /* A packed FrameNote, or NULL. */
    size_t tile_count;      /* The reel's later tiles are not in this frame. */
    size_t stream_count;
    tmk_reel_cell *cells; /* Tile after tile. */
    uint8_t *flags;
} tmk_reel_frame;

typedef struct {
    GStrv streams;
    GPtrArray *tiles;  /* The names of all that any frame has, in the order in which they came. */
    GPtrArray *frames; /* Of tmk_reel_frame, oldest first. */
} tmk_reel;

typedef struct {
    int64_t host;
    const char *space;
    const char *stream; /* Only the frames that have a value of it. NULL: all. */
    bool all_streams;   /* Otherwise just `stream`, and what gives its maximum. */
    tmk_range ts;
    size_t count;  /* At most so many frames: the range's last, */
    bool earliest; /* or its first. */
} tmk_reel_request;

/* Fails with TMK_RESOURCE_EXHAUSTED past TMK_REEL_MAX_CELLS. */
tmk_reel *tmk_reel_load(tmk_catalog *catalog, const tmk_reel_request *request, GError **error);
void tmk_reel_free(tmk_reel *reel);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_reel, tmk_reel_free)

/* The stream's index in the reel, or -1. */
int tmk_reel_column(const tmk_reel *reel, const char *stream);

/* An absent one for a tile that the frame lacks, or a column of -1. */
const tmk_reel_cell *tmk_reel_cell_at(const tmk_reel_frame *frame, size_t tile, int column);

/* Whether the frame says anything of the tile. */
bool tmk_reel_has_tile(const tmk_reel_frame *frame, size_t tile);

/* NULL if the space has no such stream. */
const tmk_stream *tmk_space_stream(const tmk_space *space, const char *name);
