/* One program's TMK_COUNTERs as frames. Each counter is a space of one stream, whose one tile is
 * the pid. So a value costs a few bytes however many counters there are, and a layout never
 * changes as counters and programs come and go.
 *
 * Threads: one at a time. */
#pragma once

#include "recording/names.h"
#include "schema/frame.h"
#include "sdk/include/telemark_reader.h"

enum {
    TMK_MAX_COUNTERS = 1024
};

typedef struct tmk_counters tmk_counters;

tmk_counters *tmk_counters_new(int64_t pid, tmk_name_is_reserved reserved);
void tmk_counters_free(tmk_counters *counters);

/* Borrowed until the next call; its time is the caller's to set. NULL for a new name once there are
 * TMK_MAX_COUNTERS. */
tmk_frame *tmk_counters_frame(tmk_counters *counters, const tmk_trace_counter *counter);
