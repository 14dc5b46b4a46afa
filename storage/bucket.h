/* The arithmetic of `series` and of roll-ups: what a bucket's samples add up to. Integers stay
 * exact. */
#pragma once

#include "storage/frame_table.h"

/* An integer part and a real part. It is a real number once it has any real part. */
typedef struct {
    __int128 integer;
    double real;
    bool is_real;
} tmk_sum;

tmk_sum tmk_sum_of(tmk_cell_type type, tmk_cell cell);
double tmk_sum_as_double(tmk_sum sum);

/* The sample that a series' next increase is measured from. */
typedef struct {
    tmk_cell_type type; /* TMK_ABSENT: there is none. */
    int64_t ts;
    tmk_cell value;
} tmk_previous;

/* Zeroed, it is empty. Partials of the same time merge across tiles and hosts. */
typedef struct {
    int64_t count;
    tmk_sum min, max, sum, last, delta;
    bool has_delta, has_rate;
    double rate;

    /* Until it is closed: the increases that have a known start, and the time that they cover. */
    tmk_sum rated;
    uint64_t covered_ns;
} tmk_bucket;

/* Consecutive rows of one series. */
typedef struct {
    const int64_t *ts, *values;
    const uint8_t *types, *flags;
    size_t count;
} tmk_sample_run;

tmk_sample_run tmk_sample_run_of(const tmk_frame_table *table, const tmk_tile_rows *tile,
                                 size_t column, size_t first, size_t end);

/* What a stretch of one series adds up to, whatever came before it. Zeroed, it is empty. */
typedef struct {
    tmk_bucket bucket; /* Not closed. */
    tmk_previous first, last;
    bool break_before; /* A baseline starts at or before the first sample, */
    bool break_after;  /* or after the last. */
} tmk_partial;

void tmk_partial_add(tmk_partial *partial, tmk_stream_kind kind, const tmk_sample_run *run);

/* Adds the samples to the bucket, and moves `previous` on past them. */
void tmk_bucket_add(tmk_bucket *bucket, tmk_stream_kind kind, tmk_previous *previous,
                    const tmk_sample_run *run);

/* Likewise. Samples that lie before `previous` count, but take no part in the increase. */
void tmk_bucket_add_partial(tmk_bucket *bucket, tmk_stream_kind kind, tmk_previous *previous,
                            const tmk_partial *partial);

/* Works out the delta and rate of a series' bucket. */
void tmk_bucket_close(tmk_bucket *bucket, tmk_stream_kind kind);

/* Adds a closed bucket that is not empty to a group's. */
void tmk_bucket_merge(tmk_bucket *group, const tmk_bucket *part);

/* The start of the bucket that holds `ts`, or INT64_MIN if that is earlier still. */
int64_t tmk_bucket_start(int64_t ts, int64_t step_ns);

/* The last time in that bucket, or INT64_MAX. */
int64_t tmk_bucket_last(int64_t ts, int64_t step_ns);
