/* Turns the record of a daemon's crashes (base/crash.h) into events of the class "crash".
 *
 * Threads: any. */
#pragma once

#include "schema/timeline.h"

/* NULL if there is no record at `path`. What cannot be read of one is logged and left out. Times
 * are on the boot clock that has `wall_offset_ns`, so those from before this boot are negative. An
 * id depends on its crash alone. The caller owns the result, and deletes the record once it is
 * safe. */
tmk_timeline *tmk_crash_events_read(const char *path, int64_t wall_offset_ns);
