/* So that a roll-up costs little, a field that has its usual value is absent, and an integer is
 * kept as its distance from a neighbour. */
#include "storage/rollup_row.h"

#include "schema/bytes.h"

#include <math.h>

typedef enum {
    COUNT,
    START,   /* From the row's first frame to the first sample. */
    END,     /* From the last sample to the row's last frame. */
    COVERED, /* With INCREASE, if the increases do not run from the first sample to the last. */
    BREAKS,
    LAST, /* From here on they are of the stream's type. */
    FIRST,
    LEAST,
    MOST,
    SUM,
    INCREASE,
    FIELDS
} field;

G_STATIC_ASSERT((int)FIELDS == TMK_ROLLUP_FIELDS);

enum {
    BREAK_BEFORE = 1,
    BREAK_AFTER = 2
};

tmk_space *tmk_rollup_space_new(const tmk_space *space)
{
    tmk_stream *streams = g_new(tmk_stream, space->stream_count * FIELDS);
    for (size_t i = 0; i < space->stream_count * FIELDS; i++) {
        streams[i] = space->streams[i / FIELDS];
        streams[i].real &= i % FIELDS >= LAST;
    }
    return tmk_space_derive(space, streams, space->stream_count * FIELDS);
}

static uint8_t *type_at(tmk_rollup_cell cell, field which)
{
    return tmk_tile_types(cell.table, cell.tile, cell.stream * FIELDS + which) + cell.row;
}

static int64_t *value_at(tmk_rollup_cell cell, field which)
{
    return tmk_tile_values(cell.table, cell.tile, cell.stream * FIELDS + which) + cell.row;
}

static bool has(tmk_rollup_cell cell, field which)
{
    return *type_at(cell, which) != TMK_ABSENT;
}

bool tmk_rollup_has_samples(tmk_rollup_cell cell)
{
    return has(cell, COUNT);
}

static void put_number(tmk_rollup_cell cell, field which, int64_t number)
{
    *type_at(cell, which) = TMK_INTEGER;
    *value_at(cell, which) = number;
}

static void put_unless_zero(tmk_rollup_cell cell, field which, int64_t number)
{
    if (number != 0) {
        put_number(cell, which, number);
    }
}

static int64_t get_number(tmk_rollup_cell cell, field which)
{
    return has(cell, which) ? *value_at(cell, which) : 0;
}

static void put_real(tmk_rollup_cell cell, field which, double real)
{
    *type_at(cell, which) = TMK_REAL;
    *value_at(cell, which) = (tmk_cell){.real = real}.integer;
}

static tmk_sum get_real(tmk_rollup_cell cell, field which)
{
    return tmk_sum_of(TMK_REAL, (tmk_cell){.integer = *value_at(cell, which)});
}

/* One sample's value. */
static void put_value(tmk_rollup_cell cell, field which, tmk_sum value, int64_t from)
{
    if (value.is_real) {
        put_real(cell, which, value.real);
    } else {
        put_number(cell, which, tmk_wrapping_sub((int64_t)value.integer, from));
    }
}

static tmk_sum get_value(tmk_rollup_cell cell, field which, int64_t from)
{
    return *type_at(cell, which) == TMK_REAL
               ? get_real(cell, which)
               : (tmk_sum){.integer = tmk_wrapping_add(get_number(cell, which), from)};
}

/* A sum of many values, which may pass 64 bits. */
static void put_total(tmk_rollup_cell cell, field which, tmk_sum total, __int128 from)
{
    __int128 distance = total.integer - from;
    if (total.is_real || distance != (int64_t)distance) {
        put_real(cell, which, tmk_sum_as_double(total));
    } else {
        put_number(cell, which, (int64_t)distance);
    }
}

static tmk_sum get_total(tmk_rollup_cell cell, field which, __int128 from)
{
    return *type_at(cell, which) == TMK_REAL ? get_real(cell, which)
                                             : (tmk_sum){.integer = from + get_number(cell, which)};
}

static int64_t key(tmk_rollup_cell cell, tmk_frame_key which)
{
    return cell.table->keys[which][cell.row];
}

static int64_t last_frame_ts(tmk_rollup_cell cell)
{
    return tmk_wrapping_add(key(cell, TMK_KEY_TS), key(cell, TMK_KEY_WIDTH));
}

void tmk_rollup_put(tmk_rollup_cell cell, tmk_stream_kind kind, const tmk_partial *partial)
{
    const tmk_bucket *bucket = &partial->bucket;
    int breaks =
        (partial->break_before ? BREAK_BEFORE : 0) | (partial->break_after ? BREAK_AFTER : 0);
    put_number(cell, COUNT, bucket->count);
    put_unless_zero(cell, START, partial->first.ts - key(cell, TMK_KEY_TS));
    put_unless_zero(cell, END, last_frame_ts(cell) - partial->last.ts);
    put_unless_zero(cell, BREAKS, breaks);

    int64_t last = partial->last.value.integer;
    put_value(cell, LAST, bucket->last, 0);
    put_value(cell, FIRST, tmk_sum_of(partial->first.type, partial->first.value), last);
    put_total(cell, SUM, bucket->sum, bucket->count * bucket->min.integer);
    bool is_unbroken = isfinite(bucket->rated.real) &&
                       bucket->covered_ns == (uint64_t)(partial->last.ts - partial->first.ts);
    if (!is_unbroken || kind != TMK_CUMULATIVE) {
        put_value(cell, LEAST, bucket->min, last);
        put_value(cell, MOST, bucket->max, last);
    }
    if (!is_unbroken) {
        put_number(cell, COVERED, (int64_t)bucket->covered_ns);
        put_total(cell, INCREASE, bucket->rated, 0);
    }
}

static tmk_previous sample_at(int64_t ts, tmk_sum value)
{
    return value.is_real ? (tmk_previous){TMK_REAL, ts, {.real = value.real}}
                         : (tmk_previous){TMK_INTEGER, ts, {.integer = (int64_t)value.integer}};
}

static tmk_sum difference(tmk_sum to, tmk_sum from)
{
    return to.is_real ? (tmk_sum){.real = to.real - tmk_sum_as_double(from), .is_real = true}
                      : (tmk_sum){.integer = to.integer - from.integer};
}

void tmk_rollup_get(tmk_rollup_cell cell, tmk_stream_kind kind, tmk_partial *partial)
{
    *partial = (tmk_partial){.bucket.count = get_number(cell, COUNT)};
    tmk_bucket *bucket = &partial->bucket;
    if (bucket->count <= 0 || bucket->count > INT32_MAX) {
        bucket->count = 0;
        partial->break_before = tmk_tile_flags(cell.table, cell.tile)[cell.row] & TMK_TILE_BASELINE;
        return;
    }
    partial->break_before = get_number(cell, BREAKS) & BREAK_BEFORE;
    partial->break_after = get_number(cell, BREAKS) & BREAK_AFTER;
    int64_t last = get_number(cell, LAST);
    tmk_sum first = get_value(cell, FIRST, last);
    bucket->last = get_value(cell, LAST, 0);
    partial->first =
        sample_at(tmk_wrapping_add(key(cell, TMK_KEY_TS), get_number(cell, START)), first);
    partial->last =
        sample_at(tmk_wrapping_sub(last_frame_ts(cell), get_number(cell, END)), bucket->last);
    bucket->min = has(cell, LEAST) ? get_value(cell, LEAST, last) : first;
    bucket->max = has(cell, MOST) ? get_value(cell, MOST, last) : bucket->last;
    bucket->sum = get_total(cell, SUM, bucket->count * bucket->min.integer);
    if (has(cell, COVERED)) {
        bucket->covered_ns = (uint64_t)get_number(cell, COVERED);
        bucket->rated = get_total(cell, INCREASE, 0);
        bucket->has_delta = bucket->covered_ns > 0;
    } else if (bucket->count > 1) {
        bucket->covered_ns = (uint64_t)partial->last.ts - (uint64_t)partial->first.ts;
        bucket->rated = difference(kind == TMK_DELTA ? bucket->sum : bucket->last, first);
        bucket->has_delta = true;
    }
}
