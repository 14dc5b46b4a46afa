/* The last 20 whole minutes of web-1 to web-8 and db-1, with something for each of the cookbook's
 * questions to find. troubled_fleet.c says what, beside each. */
#pragma once

#include "tests/unit/storage/scratch_store.h"

scratch_store *troubled_fleet_new(void);
