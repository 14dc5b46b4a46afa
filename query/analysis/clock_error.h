/* How far a host's stored times may be from the collector's clock: see docs/clocks.md. */
#pragma once

#include "storage/db.h"
#include "storage/piece.h"

enum {
    TMK_CLOCK_UNMEASURED =
        -1,                   /* It has a timeline in the range and no reading, as an import has. */
    TMK_CLOCK_NO_MATTER = -2, /* It had not booted, or has nothing there that needs a bound. */
};

/* The greatest bound, in nanoseconds, that holds at any time in the range; or one of the above. */
int64_t tmk_clock_error_bound(tmk_db *db, int64_t host, tmk_range range);
