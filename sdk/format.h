/* Records, as a buffer and a trace file hold them. docs/trace-format.md describes every field. */
#pragma once

#include "sdk/include/telemark_reader.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the structs are the bytes on disk");

#define SDK_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define SDK_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define SDK_INLINE static inline __attribute__((always_inline))
#define SDK_LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define SDK_STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define SDK_ADD(place, value) __atomic_add_fetch(&(place), value, __ATOMIC_SEQ_CST)
#define SDK_SWAP_IF(place, expected, value)                                                        \
    __atomic_compare_exchange_n(&(place), expected, value, false, __ATOMIC_SEQ_CST,                \
                                __ATOMIC_SEQ_CST)

/* Limits. Those of texts count the NUL. */
enum {
    SDK_CATEGORY_BYTES = 64,
    SDK_NAME_BYTES = 256,
    SDK_STRING_BYTES = 4096,
    SDK_MAX_ARGS = 64,
    SDK_MAX_STREAMS = 1024,
    SDK_MAX_TILES = 65536,
    SDK_MAX_CELLS = 1 << 20,
    SDK_MAX_ENUM_NAMES = 256,
    SDK_MAX_RECORD_BYTES = (1 << 24) - 8,
    SDK_TEXT_AREA_BYTES = TMK_TRACE_TEXT_NUMBERS * 8 /* A text's number is its offset over 8. */
};

enum {
    SDK_SPAN = 1,
    SDK_EVENT,
    SDK_COUNTER,
    SDK_FLOW,
    SDK_LABEL,
    SDK_ENTITY,
    SDK_EVENT_CLASS,
    SDK_LINK,
    SDK_THREAD,
    SDK_FRAME,
    SDK_TEXT = 128, /* These three are in files alone. */
    SDK_LOSS,
    SDK_END
};

enum {
    SDK_SPAN_STATE = 3, /* The mask of a span's TMK_TRACE_ state in its flags. */
    SDK_SPAN_ASYNC = 4,
    SDK_COUNTER_REAL = 1
};

/* What a dropped record counts as. */
typedef enum {
    SDK_LOST_SPAN,
    SDK_LOST_RECORD,
    SDK_LOST_FRAME,
    SDK_LOSS_KINDS
} sdk_loss_kind;

/* Type (8 bits), size (24), flags (8) and thread (24), from the lowest bit up. */
typedef uint64_t sdk_head;

static inline sdk_head sdk_make_head(uint32_t type, size_t size, uint32_t flags, uint32_t tid)
{
    return type | (uint64_t)size << 8 | (uint64_t)flags << 32 | (uint64_t)tid << 40;
}

static inline uint32_t sdk_head_type(sdk_head head)
{
    return head & 0xff;
}

static inline size_t sdk_head_size(sdk_head head)
{
    return head >> 8 & 0xffffff;
}

static inline uint32_t sdk_head_flags(sdk_head head)
{
    return head >> 32 & 0xff;
}

static inline uint32_t sdk_head_tid(sdk_head head)
{
    return head >> 40;
}

static inline size_t sdk_padded(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

static inline sdk_head sdk_head_resized(sdk_head head, size_t size)
{
    return (head & ~UINT64_C(0xffffff00)) | (uint64_t)sdk_padded(size) << 8;
}

static inline sdk_head sdk_head_with_state(sdk_head head, uint32_t state)
{
    return (head & ~((uint64_t)SDK_SPAN_STATE << 32)) | (uint64_t)state << 32;
}

/* An id's serial number (48 bits) above a text's number (16). */
typedef uint64_t sdk_pair;

static inline sdk_pair sdk_make_pair(uint64_t serial, uint16_t text)
{
    return serial << 16 | text;
}

static inline uint64_t sdk_pair_serial(sdk_pair pair)
{
    return pair >> 16;
}

/* Then the name if it has no number, and the arguments. An event has the same tail. */
typedef struct {
    sdk_head head;
    sdk_pair id_name, parent_category;
    int64_t ts, end;
} sdk_span;

typedef struct {
    sdk_head head;
    sdk_pair id_name;
    uint64_t category;
    int64_t ts;
} sdk_event;

/* Then the name if it has no number. */
typedef struct {
    sdk_head head;
    uint64_t name;
    int64_t ts;
    tmk_trace_value value;
} sdk_counter;

/* The flags are the role. */
typedef struct {
    sdk_head head;
    int64_t span, ts;
    uint64_t key;
} sdk_flow;

/* Then a text. `value` is a serial number, a thread's time, or a text's number. */
typedef struct {
    sdk_head head;
    uint64_t value;
} sdk_named;

/* The flags are the relation. */
typedef struct {
    sdk_head head;
    uint64_t serial;
    int64_t from, to, attribute;
} sdk_link;

/* Then the event, the space's description, and its values. */
typedef struct {
    sdk_head head;
    int64_t ts;
    uint32_t stream_count, tile_count;
} sdk_frame;

/* In a frame's description. Then its six texts, and the enum's names. */
typedef struct {
    uint8_t type, kind, style, paint;
    uint32_t colour;
    uint64_t enum_count;
    double min, max, zero, default_value;
} sdk_stream;

typedef struct {
    sdk_head head;
    uint64_t spans, records, frames, damaged;
} sdk_loss;

typedef struct {
    uint64_t id_base;
    int64_t pid, start_ts, wall_offset_ns;
    char process_name[SDK_NAME_BYTES];
} sdk_origin;

static inline bool sdk_stream_is_valid(const tmk_app_stream *stream)
{
    return stream->type <= TMK_CELL_INT && stream->kind <= TMK_APP_DELTA &&
           stream->style <= TMK_STYLE_ENUM && stream->paint <= TMK_PAINT_ZERO &&
           stream->colour <= 0xffffff && stream->enum_count <= SDK_MAX_ENUM_NAMES;
}

static inline size_t sdk_summary_count(const tmk_app_stream *stream)
{
    if (stream->style == TMK_STYLE_ENUM) {
        return stream->enum_count;
    }
    return stream->style == TMK_STYLE_PERCENT || stream->style == TMK_STYLE_PERCENT_VAR ? 2 : 1;
}

static inline size_t sdk_value_bytes(uint32_t type)
{
    return type < TMK_CELL_BYTE ? 8 : (size_t)1 << (type - TMK_CELL_BYTE);
}

/* A double comes back as its bits. */
static inline int64_t sdk_value_at(const uint8_t *values, uint32_t type, size_t tile)
{
    size_t width = sdk_value_bytes(type);
    uint64_t bits = 0;
    memcpy(&bits, values + tile * width, width);
    return (int64_t)(bits << (64 - 8 * width)) >> (64 - 8 * width);
}

/* How much of `text` fits in `room` bytes with a NUL, without splitting a UTF-8 character. */
static inline size_t sdk_text_length(const char *text, size_t room)
{
    size_t length = strnlen(text, room);
    if (length == room) {
        length--;
        for (int i = 0; i < 3 && length > 0 && (text[length] & 0xc0) == 0x80; i++) {
            length--;
        }
    }
    return length;
}

static inline const char *sdk_or_empty(const char *text)
{
    return text != NULL ? text : "";
}

/* Gives the number of bytes written, with the NUL. */
static inline size_t sdk_copy_text(void *to, const char *text, size_t room)
{
    text = sdk_or_empty(text);
    size_t length = sdk_text_length(text, room);
    memcpy(to, text, length);
    ((char *)to)[length] = '\0';
    return length + 1;
}

static inline uint64_t sdk_hash_step(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

/* For tables in memory: it is no part of a format. */
static inline uint64_t sdk_hash(const void *bytes, size_t size, uint64_t seed)
{
    const uint8_t *at = bytes;
    uint64_t hash = sdk_hash_step(seed, size);
    uint64_t word = 0;
    for (; size >= sizeof word; size -= sizeof word, at += sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = sdk_hash_step(hash, word) + seed;
    }
    for (word = 0; size > 0; size--) {
        word = word << 8 | at[size - 1];
    }
    return sdk_hash_step(hash, word);
}
