/* The memory that a program writes and a tap reads. docs/trace-format.md has the protocol.
 *
 * Records go into chunks. A thread takes a chunk from the head of a queue and fills it alone; the
 * tap puts it back at the tail. A running span is shown in a cell, so that it outlives a kill. */
#pragma once

#include "sdk/format.h"

#define SDK_BUFFER_MAGIC "\x89TMKBUF\n"
#define SDK_CHUNK_SEALED (UINT32_C(1) << 31)
#define SDK_CHUNK_LARGE (UINT32_C(1) << 30)
#define SDK_CHUNK_SIZE_MASK (SDK_CHUNK_LARGE - 1)

enum {
    SDK_BUFFER_VERSION = 1,
    SDK_CHUNK_BYTES = 2048,
    SDK_CHUNK_ROOM = SDK_CHUNK_BYTES - 8,
    SDK_MIN_CHUNKS = 2,
    SDK_MAX_CHUNKS = 16384,
    SDK_MIN_LANES = 64, /* A lane is the place of one live thread. */
    SDK_MAX_LANES = 4096,
    SDK_LANE_CELLS = 32,
    SDK_ASYNC_CELLS = 1024,
    SDK_CELL_WORDS = 14,
    SDK_OPEN_AFTER_NS = 100 * 1000 * 1000
};

typedef struct {
    uint32_t filled; /* Bytes of whole records, and SDK_CHUNK_ flags. */
    uint32_t lane;
    uint8_t bytes[SDK_CHUNK_ROOM];
} sdk_chunk;

/* The tap's notes on a chunk, for the next tap. */
typedef struct {
    uint64_t ticket; /* Its latest position in the queue. */
    uint32_t released, prepared;
} sdk_mark;

enum {
    SDK_CELL_FREE,
    SDK_CELL_TAKEN, /* Being filled. */
    SDK_CELL_OPEN,
    SDK_CELL_CLOSING,
    SDK_CELL_PARKED, /* It ended when there was no chunk, and the tap had shown it as open. */
    SDK_CELL_DRAINED,
    SDK_CELL_PREPARED,
    SDK_CELL_STATE = 7
};

typedef struct {
    uint64_t tag;  /* The span's serial number (48 bits), a lane (13) and the state (3). */
    uint64_t seen; /* The serial number of the last span here that a tap showed as open. */
    uint64_t record[SDK_CELL_WORDS];
} sdk_cell;

static inline uint64_t sdk_make_tag(uint64_t serial, uint32_t lane, uint32_t state)
{
    return serial << 16 | lane << 3 | state;
}

enum {
    SDK_PHASE_IDLE,
    SDK_PHASE_PREPARED,
    SDK_PHASE_RELEASING
};

typedef struct {
    char magic[8];
    uint32_t version, chunk_count;
    sdk_origin origin;
} sdk_identity;

typedef struct {
    sdk_identity identity;

    /* The program writes these. */
    _Alignas(512) uint64_t head;
    _Alignas(64) uint64_t dropped[SDK_LOSS_KINDS];
    _Alignas(64) uint64_t lanes_used;
    uint64_t parkings, flushes_asked;

    /* The tap writes these. */
    _Alignas(1024) uint64_t tail;
    uint64_t flushes_done, phase;
    uint64_t dropped_released[SDK_LOSS_KINDS], dropped_prepared[SDK_LOSS_KINDS];
    uint8_t token[48];
    int64_t released_ts; /* Or 0. */
} sdk_header;

/* Where the parts lie in one mapping. It is kept outside, where nobody else can change it. */
typedef struct {
    sdk_header *header;
    char *texts;
    sdk_chunk *chunks;
    sdk_mark *marks;
    uint32_t *queue;
    sdk_cell *cells; /* The async spans' first, then each lane's. */
    uint32_t chunk_count, lane_count;
    size_t size;
} sdk_buffer;

size_t tmk_sdk_buffer_size(uint32_t chunk_count);
sdk_buffer tmk_sdk_buffer_at(void *memory, uint32_t chunk_count);

/* With a `descriptor` to fill, it can be shared. Gives 0 or a negative errno. */
int tmk_sdk_buffer_create(sdk_buffer *buffer, uint32_t chunk_count, const sdk_origin *origin,
                          int *descriptor);

/* Checks and maps another process's buffer. Gives NULL, or the reason for refusing. */
const char *tmk_sdk_buffer_map(sdk_buffer *buffer, int descriptor);
void tmk_sdk_buffer_unmap(const sdk_buffer *buffer);

/* A lane's cells get their memory at its first use. Gives false if there is none. */
bool tmk_sdk_buffer_open_lane(const sdk_buffer *buffer, uint32_t lane);

static inline uint32_t sdk_first_cell(uint32_t lane)
{
    return SDK_ASYNC_CELLS + lane * SDK_LANE_CELLS;
}

static inline uint64_t sdk_free_chunks(const sdk_buffer *buffer)
{
    uint64_t head = SDK_LOAD(buffer->header->head);
    return SDK_LOAD(buffer->header->tail) - head;
}
