/* Turns the raw values of one cumulative cell into a total that only grows. A total alone cannot
 * tell a dip from a wrap or a reset; its field's width and greatest rate can.
 *
 * Threads: one at a time for each counter. */
#pragma once

#include "agent/sources/source.h"

/* It starts as {0}. */
typedef struct {
    bool started;
    uint64_t raw; /* What the next increase is measured from. */
    int64_t total;
    double real_total; /* In its place, for a stream of doubles. */
    int64_t time_ns;
} tmk_counter;

typedef enum {
    TMK_COUNTER_GOOD,       /* `total` is up to date. */
    TMK_COUNTER_IMPOSSIBLE, /* The value cannot be true, and adds nothing to the total. */
    TMK_COUNTER_RESET,      /* It has started again: zero the counter and repeat the call. */
} tmk_counter_verdict;

tmk_counter_verdict tmk_counter_advance(tmk_counter *counter, const tmk_field *field, uint64_t raw,
                                        int64_t now_ns);

/* The same for a total that is a double, which can dip or be reset but does not wrap. */
tmk_counter_verdict tmk_counter_advance_real(tmk_counter *counter, double raw);

/* Gives a raw value in the stream's units, or false if that is beyond int64. */
static inline bool tmk_field_scale(const tmk_field *field, uint64_t raw, int64_t *value)
{
    return !__builtin_mul_overflow(raw, field->scale != 0 ? field->scale : 1, value);
}
