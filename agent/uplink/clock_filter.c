#include "agent/uplink/clock_filter.h"

enum {
    AGEING = 100000 /* Of two readings, the older is taken to have drifted by 10 ppm. */
};

static int64_t shift_of(const Telemark__V1__ClockReading *reading)
{
    return reading->wall_offset + reading->offset;
}

static bool allows(const Telemark__V1__ClockReading *reading, int64_t shift_ns, int64_t slack_ns)
{
    return ABS(shift_of(reading) - shift_ns) <= reading->error + slack_ns;
}

static bool supersedes(const Telemark__V1__ClockReading *next,
                       const Telemark__V1__ClockReading *best)
{
    return next->error <= best->error + (next->time - best->time) / AGEING ||
           !allows(next, shift_of(best), best->error);
}

/* The shift changes as seldom as it can, because each change costs the samples their exact grid. It
 * goes back to the host's own clock when that agrees, but not on the word of a blurred reading. */
static void propose(tmk_clock_filter *filter, Telemark__V1__ClockReading *reading)
{
    bool holds = filter->has_given && allows(reading, filter->shift_ns, 0);
    bool blurred = holds && reading->error > 4 * filter->shift_error_ns;
    bool own = allows(reading, reading->wall_offset, 0) && !blurred;
    if (own || !holds) {
        filter->shift_ns = own ? reading->wall_offset : shift_of(reading);
        filter->shift_error_ns = reading->error;
    }
    reading->proposed = filter->shift_ns - reading->wall_offset;
}

const Telemark__V1__ClockReading *tmk_clock_filter_add(tmk_clock_filter *filter,
                                                       const tmk_round_trip *trip)
{
    Telemark__V1__ClockReading reading;
    if (!tmk_clock_reading_of(trip, &reading)) {
        return NULL;
    }
    reading.boot = filter->boot;
    bool urgent = !filter->has_given || reading.wall_offset != filter->given.wall_offset ||
                  !allows(&reading, filter->shift_ns, TMK_CLOCK_TOLERANCE_NS);
    if (urgent || !filter->has_best || supersedes(&reading, &filter->best)) {
        filter->best = reading;
        filter->has_best = true;
    }
    if (!urgent && trip->returned_ns - filter->given_ns < TMK_MINUTE &&
        filter->best.error >= filter->given.error / 2) {
        return NULL;
    }
    filter->given = filter->best;
    propose(filter, &filter->given);
    filter->given_ns = trip->returned_ns;
    filter->has_given = true;
    filter->has_best = false;
    return &filter->given;
}
