/* An outlet is one thread's way into one buffer. Nothing here blocks or calls the kernel. */
#pragma once

#include "sdk/buffer.h"

typedef struct {
    sdk_chunk *chunk; /* NULL if it has none; then `room` is 0. */
    uint32_t filled, room;
    sdk_buffer buffer;
    uint32_t lane;
    const sdk_named *greeting; /* A record that goes first into the next chunk, or NULL. */
} sdk_outlet;

/* Gives up the chunk. */
void tmk_sdk_outlet_seal(sdk_outlet *outlet);

/* Writes a record piece by piece. One that is all zeros only adds up `written`. */
typedef struct {
    sdk_outlet *outlet;
    uint8_t *at;
    size_t room, written;
    const uint16_t *run; /* The chunks of a record that needs several, or NULL. */
} sdk_pen;

enum {
    SDK_MAX_RUN = SDK_MAX_RECORD_BYTES / SDK_CHUNK_ROOM + 1
};

/* Gives false if there is no room. Otherwise put exactly `size` bytes, and close. `run` is scratch
 * space of SDK_MAX_RUN entries. */
bool tmk_sdk_pen_open(sdk_pen *pen, sdk_outlet *outlet, size_t size, uint16_t *run);
void tmk_sdk_pen_put(sdk_pen *pen, const void *bytes, size_t size);
void tmk_sdk_pen_close(sdk_pen *pen);

SDK_INLINE void sdk_outlet_commit(sdk_outlet *outlet, uint32_t size)
{
    outlet->filled += size;
    outlet->room -= size;
    SDK_STORE(outlet->chunk->filled, outlet->filled);
}

/* Writes a whole record if the present chunk has room for it. */
SDK_INLINE bool sdk_outlet_try(sdk_outlet *outlet, const void *record, uint32_t size)
{
    if (SDK_UNLIKELY(outlet->room < size)) {
        return false;
    }
    memcpy(outlet->chunk->bytes + outlet->filled, record, size);
    sdk_outlet_commit(outlet, size);
    return true;
}

static inline void sdk_count_drop(const sdk_buffer *buffer, sdk_loss_kind kind)
{
    SDK_ADD(buffer->header->dropped[kind], 1);
}
