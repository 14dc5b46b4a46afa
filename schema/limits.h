/* The limits on what a host may publish. The collector refuses a batch that is past one, so
 * whoever makes batches splits below them. docs/wire-format.md lists them. */
#pragma once

/* The host under which a collector keeps its own counters. No other may publish as it, and it is
 * not in `hosts`. */
#define TMK_OWN_HOST "(collector)"

enum {
    TMK_MAX_BATCH_BYTES = 4 << 20,
    TMK_MAX_MESSAGE_BYTES = 16 << 20, /* Any RPC message. */
    TMK_MAX_NAME_BYTES = 255,         /* Of a host, space, stream or tile. */
    TMK_MAX_STREAMS = 4096,           /* In a space. */
    TMK_MAX_TILES = 65536,            /* In a layout. */
    TMK_MAX_FRAME_CELLS = 1 << 20,    /* Streams times tiles. */
    TMK_MAX_BATCH_CELLS = 4 << 20,    /* Over all its frames, absent cells included. */
    TMK_MAX_BATCH_FRAMES = 65536,
    TMK_MAX_CAPTURE_SECONDS = 600,        /* On each side of the moment that it is asked for. */
    TMK_MAX_TRIGGER_TEXT_BYTES = 255,     /* Of a rule, and of what it saw. */
    TMK_MAX_BLOCK_RECORDS = 1 << 18,      /* In a timeline block, over all its tables. */
    TMK_MAX_BLOCK_STRING_BYTES = 16 << 20 /* In a timeline block, before compression. */
};
