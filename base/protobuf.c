#include "base/protobuf.h"

#include <stdalign.h>
#include <stddef.h>
#include <string.h>

enum {
    GROWTH_LIMIT = 32,
    GROWTH_ALLOWANCE_BYTES = 1 << 20,
    ALIGNMENT = 8,
};

/* The first block of an arena starts with the message, so the message leads back to the arena. */
typedef struct block {
    struct block *next;
    alignas(ALIGNMENT) uint8_t bytes[];
} block;

typedef struct {
    block *first;
    uint8_t *free;
    size_t free_bytes;
    size_t next_block_bytes;
    size_t allowed_bytes;
    bool exhausted;
} arena;

static size_t aligned(size_t size)
{
    return (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
}

static void arena_grow(arena *memory, size_t size)
{
    size = MAX(size, MIN(memory->next_block_bytes, memory->allowed_bytes));
    block *added = g_malloc(sizeof *added + size);
    if (memory->first == NULL) {
        added->next = NULL;
        memory->first = added;
    } else {
        added->next = memory->first->next;
        memory->first->next = added;
    }
    memory->free = added->bytes;
    memory->free_bytes = size;
    memory->next_block_bytes = size;
}

static void *arena_take(void *data, size_t size)
{
    arena *memory = data;
    size = aligned(size);
    if (size > memory->allowed_bytes) {
        memory->exhausted = true;
        return NULL;
    }
    if (size > memory->free_bytes) {
        arena_grow(memory, size);
    }
    void *taken = memory->free;
    memory->free += size;
    memory->free_bytes -= size;
    memory->allowed_bytes -= size;
    return taken;
}

static void arena_give_back(void *data G_GNUC_UNUSED, void *pointer G_GNUC_UNUSED)
{
}

static void free_blocks(block *first)
{
    while (first != NULL) {
        block *next = first->next;
        g_free(first);
        first = next;
    }
}

typedef struct {
    const uint8_t *at;
    const uint8_t *end;
} cursor;

static bool read_varint(cursor *input, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64 && input->at < input->end; shift += 7) {
        uint8_t byte = *input->at++;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            return true;
        }
    }
    return false;
}

/* Steps over one field. `payload` is empty for a varint. */
static bool read_field(cursor *input, uint64_t *tag, cursor *payload)
{
    if (!read_varint(input, tag) || *tag > UINT32_MAX || *tag >> 3 == 0) {
        return false;
    }
    uint64_t size = 0;
    bool known = true;
    switch (*tag & 7) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        known = read_varint(input, &size);
        size = 0;
        break;
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
        known = read_varint(input, &size);
        break;
    case PROTOBUF_C_WIRE_TYPE_64BIT:
        size = 8;
        break;
    case PROTOBUF_C_WIRE_TYPE_32BIT:
        size = 4;
        break;
    default:
        known = false;
    }
    if (!known || size > (size_t)(input->end - input->at)) {
        return false;
    }
    *payload = (cursor){input->at, input->at + size};
    input->at = payload->end;
    return true;
}

static bool fail_malformed(const ProtobufCMessageDescriptor *type, GError **error)
{
    return tmk_fail(error, TMK_INVALID_ARGUMENT, "the bytes are not a %s message", type->name);
}

/* Checks depth and strings on the wire, and adds to *needed about what unpacking will take. */
static bool inspect(const ProtobufCMessageDescriptor *type, cursor input, int depth, size_t *needed,
                    GError **error)
{
    if (depth > TMK_MESSAGE_MAX_DEPTH) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT, "a %s message is nested more than %d deep",
                        type->name, TMK_MESSAGE_MAX_DEPTH);
    }
    *needed += aligned(type->sizeof_message);
    while (input.at < input.end) {
        uint64_t tag;
        cursor payload;
        if (!read_field(&input, &tag, &payload)) {
            return fail_malformed(type, error);
        }
        if ((tag & 7) != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED) {
            continue;
        }
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(type, (unsigned)(tag >> 3));
        size_t size = (size_t)(payload.end - payload.at);
        *needed += sizeof(ProtobufCBinaryData);
        if (field != NULL && field->type == PROTOBUF_C_TYPE_MESSAGE) {
            if (!inspect(field->descriptor, payload, depth + 1, needed, error)) {
                return false;
            }
            continue;
        }
        if (field != NULL && field->type == PROTOBUF_C_TYPE_STRING &&
            !g_utf8_validate_len((const char *)payload.at, size, NULL)) {
            return tmk_fail(error, TMK_INVALID_ARGUMENT, "%s.%s must be UTF-8 without a NUL",
                            type->name, field->name);
        }
        *needed += aligned(size + 1);
    }
    return true;
}

void *tmk_message_unpack(const ProtobufCMessageDescriptor *type, const uint8_t *data, size_t size,
                         GError **error)
{
    if (size == 0) {
        data = (const uint8_t *)""; /* It may be NULL. */
    }
    size_t needed = 256;
    if (!inspect(type, (cursor){data, data + size}, 1, &needed, error)) {
        return NULL;
    }
    size_t limit = GROWTH_LIMIT * size + GROWTH_ALLOWANCE_BYTES;
    arena memory = {.next_block_bytes = needed, .allowed_bytes = limit};
    ProtobufCAllocator allocator = {arena_take, arena_give_back, &memory};
    void *message = protobuf_c_message_unpack(type, &allocator, size, data);
    if (message != NULL) {
        g_assert(message == memory.first->bytes);
        return message;
    }
    free_blocks(memory.first);
    if (memory.exhausted) {
        g_set_error(
            error, TMK_ERROR, TMK_RESOURCE_EXHAUSTED,
            "a %s message of %zu bytes would take more than %zu to unpack; send it in parts",
            type->name, size, limit);
    } else {
        fail_malformed(type, error);
    }
    return NULL;
}

void tmk_message_free(void *message)
{
    if (message != NULL) {
        free_blocks((block *)((uint8_t *)message - offsetof(block, bytes)));
    }
}

GBytes *tmk_message_pack(const ProtobufCMessage *message)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    uint8_t *data = g_malloc(MAX(size, 1));
    protobuf_c_message_pack(message, data);
    return g_bytes_new_take(data, size);
}

void *tmk_message_copy(const ProtobufCMessage *message, GError **error)
{
    g_autoptr(GBytes) packed = tmk_message_pack(message);
    ProtobufCBinaryData bytes = tmk_message_borrow_bytes(packed);
    return tmk_message_unpack(message->descriptor, bytes.data, bytes.len, error);
}
