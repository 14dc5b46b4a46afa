/* The arithmetic of `series`: what a bucket's samples add up to. Integers stay exact. */
#pragma once

#include "storage/frame_table.h"

/* An integer part and a real part. It is a real number once it has any real part. */
typedef struct {
    __int128 integer;
    double real;
    bool is_real;
} tmk_sum;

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

/* Adds the samples to the bucket, and moves `previous` on past them. */
void tmk_bucket_add(tmk_bucket *bucket, tmk_stream_kind kind, tmk_previous *previous,
                    const tmk_sample_run *run);

/* Works out the delta and rate of a series' bucket. */
void tmk_bucket_close(tmk_bucket *bucket, tmk_stream_kind kind);

/* Adds a closed bucket that is not empty to a group's. */
void tmk_bucket_merge(tmk_bucket *group, const tmk_bucket *part);

/* The start of the bucket that holds `ts`, or INT64_MIN if that is earlier still. */
int64_t tmk_bucket_start(int64_t ts, int64_t step_ns);

/* The last time in that bucket, or INT64_MAX. */
int64_t tmk_bucket_last(int64_t ts, int64_t step_ns);
