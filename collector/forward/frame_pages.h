/* Reads the frames of one host that arrived in a range, space by space and in order of time, in
 * pages that need no snapshot between them. Where a page ends depends on the frames alone, not on
 * how they are stored, so a round that is sent again is cut in the same places.
 *
 * Threads: the forwarder's. */
#pragma once

#include "collector/forward/forwarder.h"
#include "storage/host_spaces.h"

typedef struct {
    size_t page_samples;  /* A page ends with the millisecond in which it has so many, */
    int64_t page_span_ns; /* and before its times would lie further apart. */

    /* Optional. Called for each space, with the earliest time that it has in the range. */
    void (*begin_space)(const tmk_host_space *space, int64_t first_ts, void *data);
    /* The slice has only rows that arrived in the range. */
    void (*take)(const tmk_host_space *space, const tmk_frame_slice *slice, void *data);
    /* Called between pages, and not after the last, with no scan open. */
    bool (*turn_page)(void *data);
    void *data;
} tmk_frame_pages;

/* False if `turn_page` or the store failed. */
bool tmk_frame_pages_read(const tmk_frame_pages *pages, tmk_forward_job *job, int64_t host,
                          tmk_range arrival);

static inline int64_t tmk_floor_ms(int64_t ts)
{
    return ts / 1000000 - (ts % 1000000 < 0);
}
