/* A host's clock against the collector's, from one round trip (docs/clocks.md). */
#pragma once

#include "base/clock.h"
#include "schema/message.h"

/* Times that a reading shows to be further off than this are corrected at once. */
#define TMK_CLOCK_TOLERANCE_NS (5 * TMK_MS)

typedef struct {
    int64_t sent_ns, returned_ns;               /* On the host's boot clock. */
    int64_t received_wall_ns, answered_wall_ns; /* On the collector's clock. */
    int64_t wall_offset_ns;                     /* The host's. */
} tmk_round_trip;

/* Fills all but `boot` and `proposed`, which are 0. False for a trip that cannot have happened, as
 * when the collector's clock was stepped meanwhile. */
bool tmk_clock_reading_of(const tmk_round_trip *trip, Telemark__V1__ClockReading *reading);

/* The short name of the origin's boot, or 0 if it is unknown. */
uint64_t tmk_boot_of(const Telemark__V1__Origin *origin);
