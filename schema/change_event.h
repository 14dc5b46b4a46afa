/* A change of a daemon's option, as an event of class `tuning`. Any thread may call. */
#pragma once

#include "base/controls.h"
#include "schema/timeline.h"

/* A block of that one event, stamped now on the boot clock. The caller owns it. */
tmk_timeline *tmk_change_event_new(const tmk_change *change);
