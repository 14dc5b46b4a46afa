/* Turns round trips to the collector into clock readings: the first at once, then the best of each
 * minute, and in between any that is much better or follows a step of the wall clock.
 *
 * Threads: one at a time. */
#pragma once

#include "schema/message.h"

typedef struct {
    int64_t sent_ns, returned_ns;               /* On the host's boot clock. */
    int64_t received_wall_ns, answered_wall_ns; /* On the collector's clock. */
    int64_t wall_offset_ns;                     /* The host's. */
} tmk_round_trip;

/* It starts as {0}. */
typedef struct {
    bool has_best, has_given;
    int64_t wall_offset_ns, given_ns;
    Telemark__V1__ClockReading best, given;
} tmk_clock_filter;

/* The reading to publish, borrowed until the next call, or NULL. */
const Telemark__V1__ClockReading *tmk_clock_filter_add(tmk_clock_filter *filter,
                                                       const tmk_round_trip *trip);
