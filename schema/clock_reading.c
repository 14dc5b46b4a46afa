#include "schema/clock_reading.h"

#include "schema/bytes.h"

/* About the year 2200. Later times would overflow what is worked out from them. */
#define LATEST_WALL_NS (2000000 * TMK_HOUR)

bool tmk_clock_reading_of(const tmk_round_trip *trip, Telemark__V1__ClockReading *reading)
{
    if (trip->received_wall_ns <= 0 || trip->answered_wall_ns < trip->received_wall_ns ||
        trip->answered_wall_ns > LATEST_WALL_NS) {
        return false;
    }
    int64_t held_ns = trip->answered_wall_ns - trip->received_wall_ns;
    int64_t travel_ns = trip->returned_ns - trip->sent_ns - held_ns;
    if (travel_ns < 0) {
        return false;
    }
    telemark__v1__clock_reading__init(reading);
    reading->time = trip->sent_ns + travel_ns / 2;
    reading->wall_offset = trip->wall_offset_ns;
    reading->offset = trip->received_wall_ns - (reading->time + trip->wall_offset_ns);
    reading->error = travel_ns / 2 + 1;
    return true;
}

uint64_t tmk_boot_of(const Telemark__V1__Origin *origin)
{
    if (origin == NULL || origin->boot_id.len < sizeof(uint64_t)) {
        return 0;
    }
    tmk_reader id = tmk_reader_over(origin->boot_id.data, origin->boot_id.len);
    return tmk_get_word(&id);
}
