/* Turns round trips to the collector into the clock reading that calls carry: the first at once,
 * then the best of each minute, and in between any that is much better, shows the last to be wrong
 * or follows a step of the wall clock.
 *
 * Threads: one at a time. */
#pragma once

#include "schema/clock_reading.h"

/* It starts as {.boot = tmk_boot_of(origin)}. */
typedef struct {
    uint64_t boot;
    bool has_best, has_given;
    int64_t given_ns;
    Telemark__V1__ClockReading best, given;
    int64_t shift_ns;       /* What is proposed: the collector's clock minus the boot clock, */
    int64_t shift_error_ns; /* and the error of the reading that it came from. */
} tmk_clock_filter;

/* Gives `given` if that has changed, or else NULL. */
const Telemark__V1__ClockReading *tmk_clock_filter_add(tmk_clock_filter *filter,
                                                       const tmk_round_trip *trip);
