#include "storage/bucket.h"

#include "base/clock.h"
#include "schema/bytes.h"
#include "schema/kernels.h"

#include <math.h>

enum {
    LEAST_PLAIN_ROWS = 1 + TMK_KERNEL_LANES,
    MOST_PLAIN_ROWS = 4096
};

/* Passing a tmk_sum through memory costs more than anything that is done with it. */
#define HOT static inline __attribute__((always_inline))

double tmk_sum_as_double(tmk_sum sum)
{
    return sum.is_real && sum.integer == 0 ? sum.real : (double)sum.integer + sum.real;
}

static tmk_sum integer_sum(__int128 value)
{
    return (tmk_sum){.integer = value};
}

static tmk_sum real_sum(double value)
{
    return (tmk_sum){.real = value, .is_real = true};
}

HOT void add(tmk_sum *to, tmk_sum more)
{
    to->integer += more.integer;
    to->real += more.real;
    to->is_real |= more.is_real;
}

/* For single values, which have only one part. A long double holds any int64 exactly. */
HOT bool is_less(tmk_sum a, tmk_sum b)
{
    if (a.is_real == b.is_real) {
        return a.is_real ? a.real < b.real : a.integer < b.integer;
    }
    return (long double)a.integer + a.real < (long double)b.integer + b.real;
}

HOT void widen(tmk_bucket *bucket, int64_t count, tmk_sum min, tmk_sum max)
{
    if (bucket->count == 0 || is_less(min, bucket->min)) {
        bucket->min = min;
    }
    if (bucket->count == 0 || is_less(bucket->max, max)) {
        bucket->max = max;
    }
    bucket->count += count;
}

tmk_sum tmk_sum_of(tmk_cell_type type, tmk_cell cell)
{
    return type == TMK_REAL ? real_sum(cell.real) : integer_sum(cell.integer);
}

HOT void add_increase(tmk_bucket *bucket, tmk_stream_kind kind, const tmk_previous *from,
                      const tmk_previous *to)
{
    tmk_sum before = tmk_sum_of(from->type, from->value);
    tmk_sum after = tmk_sum_of(to->type, to->value);
    if (kind == TMK_CUMULATIVE && is_less(after, before)) {
        return;
    }
    if (kind == TMK_DELTA) {
        add(&bucket->rated, after);
    } else if (before.is_real || after.is_real) {
        add(&bucket->rated, real_sum(tmk_sum_as_double(after) - tmk_sum_as_double(before)));
    } else {
        bucket->rated.integer += after.integer - before.integer;
    }
    bucket->covered_ns += (uint64_t)to->ts - (uint64_t)from->ts;
    bucket->has_delta = true;
}

tmk_sample_run tmk_sample_run_of(const tmk_frame_table *table, const tmk_tile_rows *tile,
                                 size_t column, size_t first, size_t end)
{
    return (tmk_sample_run){.ts = table->keys[TMK_KEY_TS] + first,
                            .values = tmk_tile_values(table, tile, column) + first,
                            .types = tmk_tile_types(table, tile, column) + first,
                            .flags = tmk_tile_flags(table, tile) + first,
                            .count = end - first};
}

/* Its type is TMK_ABSENT for a NaN too. */
static tmk_previous sample_at(const tmk_sample_run *run, size_t row)
{
    if (run->types[row] == TMK_ABSENT) {
        return (tmk_previous){0};
    }
    tmk_previous sample = {run->types[row], run->ts[row], {.integer = run->values[row]}};
    return sample.type == TMK_REAL && isnan(sample.value.real) ? (tmk_previous){0} : sample;
}

static void add_sample(tmk_bucket *bucket, tmk_stream_kind kind, tmk_previous *previous,
                       const tmk_sample_run *run, size_t row)
{
    if (run->flags[row] & TMK_TILE_BASELINE) {
        previous->type = TMK_ABSENT;
    }
    tmk_previous sample = sample_at(run, row);
    if (sample.type == TMK_ABSENT) {
        return;
    }
    bucket->last = tmk_sum_of(sample.type, sample.value);
    widen(bucket, 1, bucket->last, bucket->last);
    add(&bucket->sum, bucket->last);
    if (previous->type != TMK_ABSENT) {
        add_increase(bucket, kind, previous, &sample);
    }
    *previous = sample;
}

static bool all_are(const uint8_t *bytes, size_t count, uint8_t value)
{
    return bytes[0] == value && memcmp(bytes, bytes + 1, count - 1) == 0;
}

/* Of some rows, with the sum of all but the first. */
typedef struct {
    tmk_sum min, max, sum_after_first;
    bool usable;
} plain_totals;

HOT plain_totals total_integers(const int64_t *values, size_t count, tmk_stream_kind kind)
{
    size_t whole = (count - 1) / TMK_KERNEL_LANES * TMK_KERNEL_LANES;
    tmk_integer_totals totals = tmk_kernels_here()->total_integers(values + 1, whole);
    for (size_t i = 1 + whole; i < count; i++) {
        totals.sum += values[i];
        totals.min = MIN(values[i], totals.min);
        totals.max = MAX(values[i], totals.max);
        totals.falls |= values[i] < values[i - 1];
    }
    return (plain_totals){integer_sum(MIN(values[0], totals.min)),
                          integer_sum(MAX(values[0], totals.max)), integer_sum(totals.sum),
                          kind != TMK_CUMULATIVE || !totals.falls};
}

static double real_of(int64_t bits)
{
    return (tmk_cell){.integer = bits}.real;
}

HOT plain_totals total_reals(const int64_t *values, size_t count, tmk_stream_kind kind)
{
    size_t whole = (count - 1) / TMK_KERNEL_LANES * TMK_KERNEL_LANES;
    tmk_real_totals totals = tmk_kernels_here()->total_reals(values + 1, whole);
    for (size_t i = 1 + whole; i < count; i++) {
        double value = real_of(values[i]);
        totals.sum += value;
        totals.min = MIN(value, totals.min);
        totals.max = MAX(value, totals.max);
        totals.falls |= value < real_of(values[i - 1]);
    }
    double first = real_of(values[0]);
    return (plain_totals){
        real_sum(MIN(first, totals.min)), real_sum(MAX(first, totals.max)), real_sum(totals.sum),
        isfinite(first + totals.sum) && (kind != TMK_CUMULATIVE || !totals.falls)};
}

/* The usual case: more rows than the kernels have lanes, of one type, with no flag, no NaN and no
 * fall in a total. Their increases telescope. */
HOT bool add_plain(tmk_bucket *bucket, tmk_stream_kind kind, tmk_previous *previous,
                   const tmk_sample_run *run, size_t row, size_t count)
{
    tmk_cell_type type = run->types[row];
    if (type == TMK_ABSENT || !all_are(run->types + row, count, type) ||
        !all_are(run->flags + row, count, 0)) {
        return false;
    }
    const int64_t *values = run->values + row;
    plain_totals totals = type == TMK_INTEGER ? total_integers(values, count, kind)
                                              : total_reals(values, count, kind);
    if (!totals.usable) {
        return false;
    }
    tmk_previous first = {type, run->ts[row], {.integer = values[0]}};
    tmk_previous last = {type, run->ts[row + count - 1], {.integer = values[count - 1]}};
    if (previous->type != TMK_ABSENT) {
        add_increase(bucket, kind, previous, &first);
    }
    widen(bucket, (int64_t)count, totals.min, totals.max);
    bucket->last = tmk_sum_of(type, last.value);
    add(&bucket->sum, tmk_sum_of(type, first.value));
    add(&bucket->sum, totals.sum_after_first);
    tmk_sum rise = type == TMK_INTEGER ? integer_sum((__int128)values[count - 1] - values[0])
                                       : real_sum(last.value.real - first.value.real);
    add(&bucket->rated, kind == TMK_DELTA ? totals.sum_after_first : rise);
    bucket->covered_ns += (uint64_t)last.ts - (uint64_t)first.ts;
    bucket->has_delta = true;
    *previous = last;
    return true;
}

static bool lies_before(int64_t ts, const tmk_previous *previous)
{
    return previous->type != TMK_ABSENT && ts < previous->ts;
}

/* For a partial that starts within the one before it. */
static void add_overlap(tmk_bucket *bucket, tmk_stream_kind kind, tmk_previous *previous,
                        const tmk_partial *partial)
{
    tmk_sum rated = bucket->rated;
    if (!lies_before(partial->last.ts, previous)) {
        add_increase(bucket, kind, previous, &partial->last);
        *previous = partial->last;
    }
    if (kind == TMK_DELTA) {
        add(&rated, partial->bucket.sum);
        bucket->rated = rated;
    }
    bucket->last = tmk_sum_of(previous->type, previous->value);
}

void tmk_bucket_add_partial(tmk_bucket *bucket, tmk_stream_kind kind, tmk_previous *previous,
                            const tmk_partial *partial)
{
    const tmk_bucket *part = &partial->bucket;
    bool overlaps = part->count > 0 && lies_before(partial->first.ts, previous);
    if (partial->break_before && !overlaps) {
        previous->type = TMK_ABSENT;
    }
    if (part->count == 0) {
        return;
    }
    widen(bucket, part->count, part->min, part->max);
    add(&bucket->sum, part->sum);
    if (overlaps) {
        add_overlap(bucket, kind, previous, partial);
        return;
    }
    if (previous->type != TMK_ABSENT) {
        add_increase(bucket, kind, previous, &partial->first);
    }
    add(&bucket->rated, part->rated);
    bucket->covered_ns += part->covered_ns;
    bucket->has_delta |= part->has_delta;
    bucket->last = part->last;
    *previous = partial->break_after ? (tmk_previous){0} : partial->last;
}

void tmk_bucket_add(tmk_bucket *bucket, tmk_stream_kind kind, tmk_previous *previous,
                    const tmk_sample_run *run)
{
    if (run->count > 0 && all_are(run->types, run->count, TMK_ABSENT) &&
        all_are(run->flags, run->count, 0)) {
        return;
    }
    size_t row = 0;
    for (; row < run->count && lies_before(run->ts[row], previous); row++) {
        tmk_partial inner = {0};
        add_sample(&inner.bucket, kind, &inner.last, run, row);
        inner.first = inner.last;
        tmk_bucket_add_partial(bucket, kind, previous, &inner);
    }
    /* After rows that are not plain, it tries fewer at once. */
    for (size_t reach = MOST_PLAIN_ROWS; row < run->count;) {
        size_t count = MIN(run->count - row, reach);
        if (count >= LEAST_PLAIN_ROWS && add_plain(bucket, kind, previous, run, row, count)) {
            row += count;
            reach = MIN(4 * reach, MOST_PLAIN_ROWS);
        } else {
            add_sample(bucket, kind, previous, run, row++);
            reach = MAX(count / 4, LEAST_PLAIN_ROWS);
        }
    }
}

void tmk_partial_add(tmk_partial *partial, tmk_stream_kind kind, const tmk_sample_run *run)
{
    tmk_previous previous = partial->break_after ? (tmk_previous){0} : partial->last;
    tmk_bucket_add(&partial->bucket, kind, &previous, run);
    for (size_t row = 0; row < run->count && partial->first.type == TMK_ABSENT; row++) {
        partial->break_before |= run->flags[row] & TMK_TILE_BASELINE;
        partial->first = sample_at(run, row);
    }
    for (size_t row = run->count; row-- > 0;) {
        tmk_previous sample = sample_at(run, row);
        if (sample.type != TMK_ABSENT) {
            partial->last = sample;
            break;
        }
    }
    partial->break_after = partial->bucket.count > 0 && previous.type == TMK_ABSENT;
}

void tmk_bucket_close(tmk_bucket *bucket, tmk_stream_kind kind)
{
    bucket->delta = kind == TMK_DELTA ? bucket->sum : bucket->rated;
    bucket->has_delta |= kind == TMK_DELTA;
    bucket->has_rate = bucket->covered_ns > 0;
    if (bucket->has_rate) {
        bucket->rate = tmk_sum_as_double(bucket->rated) / ((double)bucket->covered_ns / TMK_SECOND);
    }
}

void tmk_bucket_merge(tmk_bucket *group, const tmk_bucket *part)
{
    widen(group, part->count, part->min, part->max);
    add(&group->sum, part->sum);
    add(&group->last, part->last);
    add(&group->delta, part->delta);
    group->rate += part->rate;
    group->has_delta |= part->has_delta;
    group->has_rate |= part->has_rate;
}

static int64_t time_into_bucket(int64_t ts, int64_t step_ns)
{
    int64_t rest = ts % step_ns;
    return rest < 0 ? rest + step_ns : rest;
}

int64_t tmk_bucket_start(int64_t ts, int64_t step_ns)
{
    return tmk_saturating_sub(ts, time_into_bucket(ts, step_ns));
}

int64_t tmk_bucket_last(int64_t ts, int64_t step_ns)
{
    return tmk_saturating_add(ts, step_ns - 1 - time_into_bucket(ts, step_ns));
}
