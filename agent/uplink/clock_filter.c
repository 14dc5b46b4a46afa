#include "agent/uplink/clock_filter.h"

#include "base/clock.h"

const Telemark__V1__ClockReading *tmk_clock_filter_add(tmk_clock_filter *filter,
                                                       const tmk_round_trip *trip)
{
    if (trip->received_wall_ns <= 0 || trip->answered_wall_ns < trip->received_wall_ns) {
        return NULL;
    }
    int64_t held_ns = trip->answered_wall_ns - trip->received_wall_ns;
    int64_t travel_ns = trip->returned_ns - trip->sent_ns - held_ns;
    if (travel_ns < 0) { /* The collector's clock was stepped meanwhile. */
        return NULL;
    }
    Telemark__V1__ClockReading reading = TELEMARK__V1__CLOCK_READING__INIT;
    reading.time = trip->sent_ns + travel_ns / 2;
    reading.offset = trip->received_wall_ns - (reading.time + trip->wall_offset_ns);
    reading.error = travel_ns / 2 + 1;

    if (trip->wall_offset_ns != filter->wall_offset_ns) {
        *filter = (tmk_clock_filter){.wall_offset_ns = trip->wall_offset_ns};
    }
    if (!filter->has_best || reading.error <= filter->best.error) {
        filter->best = reading;
        filter->has_best = true;
    }
    if (filter->has_given && trip->returned_ns - filter->given_ns < TMK_MINUTE &&
        filter->best.error > filter->given.error / 4) {
        return NULL;
    }
    filter->given = filter->best;
    filter->given_ns = trip->returned_ns;
    filter->has_given = true;
    filter->has_best = false;
    return &filter->given;
}
