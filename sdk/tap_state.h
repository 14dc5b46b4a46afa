/* The inside of a tap, for its own files and for the readers of the in-process buffer. */
#pragma once

#include "sdk/buffer.h"
#include "sdk/decoder.h"
#include "sdk/tap.h"

enum {
    SDK_CHUNK_DONE = 0xffff /* As an offset: all of it was read, and no more will come. */
};

/* A chunk that the program has taken. */
typedef struct {
    uint64_t ticket;
    uint16_t index;
    uint16_t drained, prepared; /* Offsets. */
} sdk_taken_chunk;

struct tmk_tap {
    sdk_buffer buffer;
    bool owns_mapping;

    /* The tap's own copy of the queue, and the chunks that have left it, in the order that they
     * did. Between them they hold each chunk once, whatever the buffer says. */
    uint64_t head, tail;
    uint16_t *queue;
    sdk_taken_chunk *taken;
    uint32_t taken_count;

    bool in_doubt, is_prepared;
    uint8_t token[TMK_TAP_TOKEN_BYTES];
    uint64_t dropped[SDK_LOSS_KINDS], damaged;

    /* A flush is answered once every chunk taken before it was asked has been read. */
    uint64_t flush_asked, flush_ticket, flush_drained, flush_prepared;

    uint64_t parkings;
    bool has_drained_cells, has_prepared_cells;
    uint64_t *last_serials; /* For each lane, that of the last span in its chunks. */

    /* If set, it is given each run of records that was decoded. */
    void (*on_records)(const void *records, size_t size, void *data);
    sdk_scratch copy;
    sdk_decoder decoder;
};

/* A tap on memory that stays the caller's. Gives NULL and a reason on failure. */
tmk_tap *tmk_sdk_tap_open(const sdk_buffer *buffer, const char **why);

/* Decodes a private copy of some records, or counts them as damaged. */
void tmk_sdk_tap_decode(tmk_tap *tap, const void *records, size_t size);

/* Hands over the spans that ended in their cells. Gives what is left of the budget. */
size_t tmk_sdk_tap_drain_cells(tmk_tap *tap, size_t budget_bytes);

/* Moves every cell in one SDK_CELL_ state to another. */
void tmk_sdk_tap_move_cells(tmk_tap *tap, uint32_t from, uint32_t to);

/* Hands over every open span, however young, and leaves no mark. */
void tmk_sdk_tap_peek_open(tmk_tap *tap);
