#include "sdk/outlet.h"

void tmk_sdk_outlet_seal(sdk_outlet *outlet)
{
    if (outlet->chunk != NULL) {
        SDK_STORE(outlet->chunk->filled, outlet->filled | SDK_CHUNK_SEALED);
        outlet->chunk = NULL;
        outlet->room = 0;
    }
}

/* Takes `count` chunks from the queue, or none. They are read before the head moves, because from
 * then on the tap may reuse their places. */
static bool claim(const sdk_buffer *buffer, size_t count, uint16_t *run)
{
    uint64_t head = SDK_LOAD(buffer->header->head);
    do {
        if (SDK_LOAD(buffer->header->tail) - head < count) {
            return false;
        }
        for (size_t i = 0; i < count; i++) {
            uint32_t index = SDK_LOAD(buffer->queue[(head + i) % buffer->chunk_count]);
            run[i] = index < buffer->chunk_count ? index : 0; /* The program may have scribbled. */
        }
    } while (!SDK_SWAP_IF(buffer->header->head, &head, head + count));
    /* ThreadSanitizer cannot see the agent pass a chunk from one thread to the next. This read, of
     * what the last owner wrote last, shows it the order. */
    for (size_t i = 0; i < count; i++) {
        (void)SDK_LOAD(buffer->chunks[run[i]].filled);
    }
    return true;
}

static bool make_room(sdk_outlet *outlet, size_t size)
{
    while (outlet->room < size) {
        tmk_sdk_outlet_seal(outlet);
        uint16_t index;
        if (!claim(&outlet->buffer, 1, &index)) {
            return false;
        }
        outlet->chunk = &outlet->buffer.chunks[index];
        outlet->filled = 0;
        outlet->room = SDK_CHUNK_ROOM;
        SDK_STORE(outlet->chunk->lane, outlet->lane);
        if (outlet->greeting != NULL) {
            sdk_outlet_try(outlet, outlet->greeting, sdk_head_size(outlet->greeting->head));
            outlet->greeting = NULL;
        }
    }
    return true;
}

bool tmk_sdk_pen_open(sdk_pen *pen, sdk_outlet *outlet, size_t size, uint16_t *run)
{
    size = sdk_padded(size);
    if (size <= SDK_CHUNK_ROOM) {
        if (!make_room(outlet, size)) {
            return false;
        }
        *pen = (sdk_pen){outlet, outlet->chunk->bytes + outlet->filled, size, 0, NULL};
        return true;
    }
    size_t count = (size + SDK_CHUNK_ROOM - 1) / SDK_CHUNK_ROOM;
    if (size > SDK_MAX_RECORD_BYTES || !claim(&outlet->buffer, count, run)) {
        return false;
    }
    tmk_sdk_outlet_seal(outlet); /* What follows this record must go into a later chunk. */
    sdk_chunk *first = &outlet->buffer.chunks[run[0]];
    SDK_STORE(first->lane, outlet->lane);
    *pen = (sdk_pen){outlet, first->bytes, SDK_CHUNK_ROOM, 0, run};
    return true;
}

void tmk_sdk_pen_put(sdk_pen *pen, const void *bytes, size_t size)
{
    if (pen->outlet == NULL) {
        pen->written += size;
        return;
    }
    for (const uint8_t *from = bytes; size > 0;) {
        if (pen->room == 0 && pen->run != NULL) {
            pen->at = pen->outlet->buffer.chunks[pen->run[pen->written / SDK_CHUNK_ROOM]].bytes;
            pen->room = SDK_CHUNK_ROOM;
        }
        size_t part = size < pen->room ? size : pen->room;
        pen->at = mempcpy(pen->at, from, part);
        pen->room -= part;
        pen->written += part;
        from += part;
        size -= part;
    }
}

void tmk_sdk_pen_close(sdk_pen *pen)
{
    size_t size = sdk_padded(pen->written);
    memset(pen->at, 0, size - pen->written);
    if (pen->run == NULL) {
        sdk_outlet_commit(pen->outlet, size);
        return;
    }
    for (size_t i = (size + SDK_CHUNK_ROOM - 1) / SDK_CHUNK_ROOM; i-- > 0;) {
        SDK_STORE(pen->outlet->buffer.chunks[pen->run[i]].filled,
                  i == 0 ? size | SDK_CHUNK_LARGE : 0);
    }
}
