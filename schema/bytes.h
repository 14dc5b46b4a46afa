/* Varints and little-endian words, appended to a GString or read from bounded bytes. */
#pragma once

#include "base/append.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    TMK_VARINT_MAX_BYTES = 10
};

/* Times and counters from outside may be anything, so their arithmetic wraps or saturates. */
static inline int64_t tmk_wrapping_add(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static inline int64_t tmk_wrapping_sub(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a - (uint64_t)b);
}

static inline int64_t tmk_saturating_add(int64_t a, int64_t b)
{
    int64_t sum;
    if (__builtin_add_overflow(a, b, &sum)) {
        return b < 0 ? INT64_MIN : INT64_MAX;
    }
    return sum;
}

static inline int64_t tmk_saturating_sub(int64_t a, int64_t b)
{
    int64_t difference;
    if (__builtin_sub_overflow(a, b, &difference)) {
        return b < 0 ? INT64_MAX : INT64_MIN;
    }
    return difference;
}

static inline uint64_t tmk_zigzag(int64_t value)
{
    return ((uint64_t)value << 1) ^ (uint64_t)(value >> 63);
}

static inline int64_t tmk_unzigzag(uint64_t value)
{
    return (int64_t)((value >> 1) ^ (0 - (value & 1)));
}

/* Room for `size` more bytes at the end of `out`. Say with tmk_put_end how far they were written.
 */
static inline uint8_t *tmk_put_begin(GString *out, size_t size)
{
    return (uint8_t *)tmk_append_begin(out, size);
}

static inline void tmk_put_end(GString *out, const uint8_t *end)
{
    out->len = (size_t)(end - (uint8_t *)out->str);
}

static inline void tmk_put_varint(GString *out, uint64_t value)
{
    uint8_t *at = tmk_put_begin(out, TMK_VARINT_MAX_BYTES);
    for (; value >= 0x80; value >>= 7) {
        *at++ = (uint8_t)(value | 0x80);
    }
    *at++ = (uint8_t)value;
    tmk_put_end(out, at);
}

static inline void tmk_put_signed(GString *out, int64_t value)
{
    tmk_put_varint(out, tmk_zigzag(value));
}

static inline void tmk_put_bytes(GString *out, const void *data, size_t size)
{
    tmk_append(out, data, size);
}

/* The size, then the bytes. */
static inline void tmk_put_sized(GString *out, const void *data, size_t size)
{
    tmk_put_varint(out, size);
    tmk_put_bytes(out, data, size);
}

static inline void tmk_put_word(GString *out, uint64_t value)
{
    value = GUINT64_TO_LE(value);
    tmk_put_bytes(out, &value, sizeof value);
}

/* Reading past the end gives zeros and sets `failed` for good, so one check after many reads does.
 */
typedef struct {
    const uint8_t *at;
    size_t left;
    bool failed;
} tmk_reader;

static inline tmk_reader tmk_reader_over(const void *data, size_t size)
{
    return (tmk_reader){.at = data, .left = size};
}

static inline void tmk_reader_fail(tmk_reader *in)
{
    in->failed = true;
    in->left = 0;
}

/* Whether every read worked and nothing is left over. */
static inline bool tmk_reader_done(const tmk_reader *in)
{
    return !in->failed && in->left == 0;
}

/* The next `size` bytes, as a reader of their own. */
static inline tmk_reader tmk_get_bytes(tmk_reader *in, uint64_t size)
{
    if (in->failed || size > in->left) {
        tmk_reader_fail(in);
        return (tmk_reader){.failed = true};
    }
    tmk_reader part = tmk_reader_over(in->at, size);
    if (size > 0) {
        in->at += size;
        in->left -= size;
    }
    return part;
}

static inline uint64_t tmk_get_varint(tmk_reader *in)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && in->left > 0; shift += 7) {
        uint8_t byte = *in->at++;
        in->left--;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            return value;
        }
    }
    tmk_reader_fail(in);
    return 0;
}

/* A varint that must not exceed `limit`. */
static inline size_t tmk_get_count(tmk_reader *in, size_t limit)
{
    uint64_t value = tmk_get_varint(in);
    if (value > limit) {
        tmk_reader_fail(in);
        return 0;
    }
    return value;
}

static inline int64_t tmk_get_signed(tmk_reader *in)
{
    return tmk_unzigzag(tmk_get_varint(in));
}

static inline tmk_reader tmk_get_sized(tmk_reader *in)
{
    return tmk_get_bytes(in, tmk_get_varint(in));
}

static inline uint64_t tmk_get_word(tmk_reader *in)
{
    uint64_t value = 0;
    tmk_reader word = tmk_get_bytes(in, sizeof value);
    if (!word.failed) {
        memcpy(&value, word.at, sizeof value);
    }
    return GUINT64_FROM_LE(value);
}
