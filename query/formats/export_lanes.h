/* Shares out the slices of one thread, process or CPU among lanes, so that on each they nest. */
#pragma once

#include "query/formats/export_format.h"

typedef struct tmk_lanes tmk_lanes;

/* Told of each slice that has ended, in order of time for each lane. */
typedef void (*tmk_lane_ended)(unsigned lane, int64_t span_id, int64_t end, void *data);

tmk_lanes *tmk_lanes_new(tmk_lane_ended ended, void *data);
void tmk_lanes_free(tmk_lanes *lanes);

/* Gives the slice's lane; a new one has the next number. Slices come by start, the longer first. A
 * sync span may go under any that encloses it, and another slice only under its parent. */
unsigned tmk_lanes_place(tmk_lanes *lanes, const tmk_slice *slice);

/* Ends all the slices that are not open. */
void tmk_lanes_finish(tmk_lanes *lanes);
