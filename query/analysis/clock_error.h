/* How far a host's stored times may be from the collector's clock: see docs/clocks.md. */
#pragma once

#include "storage/db.h"
#include "storage/piece.h"

enum {
    TMK_CLOCK_UNMEASURED = -1, /* The host has no reading at all, as after an import. */
    TMK_CLOCK_NOT_BOOTED = -2, /* Its readings are all of later boots. */
};

/* The greatest bound, in nanoseconds, that holds at any time in the range; or one of the above. */
int64_t tmk_clock_error_bound(tmk_db *db, int64_t host, tmk_range range);
