/* The wall-clock grid, on which every host reads at the same instants. Times are on the boot clock;
 * adding `wall_offset_ns` gives the wall clock's. */
#pragma once

#include <stdint.h>

/* The first instant after `now_ns` whose wall time is a multiple of the interval. */
int64_t tmk_grid_next(int64_t now_ns, int64_t interval_ns, int64_t wall_offset_ns);

/* A frame's time: `now_ns`, lowered until its wall time is a multiple of the largest power of ten
 * that is at most 1/10,000 of the interval. The digits that this drops are scheduling noise, which
 * no compression could remove. */
int64_t tmk_grid_stamp(int64_t now_ns, int64_t interval_ns, int64_t wall_offset_ns);
