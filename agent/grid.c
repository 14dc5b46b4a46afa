#include "agent/grid.h"

static int64_t round_down(int64_t now_ns, int64_t step_ns, int64_t wall_offset_ns)
{
    int64_t excess_ns = (now_ns + wall_offset_ns) % step_ns;
    return now_ns - (excess_ns < 0 ? excess_ns + step_ns : excess_ns);
}

int64_t tmk_grid_next(int64_t now_ns, int64_t interval_ns, int64_t wall_offset_ns)
{
    return round_down(now_ns, interval_ns, wall_offset_ns) + interval_ns;
}

int64_t tmk_grid_stamp(int64_t now_ns, int64_t interval_ns, int64_t wall_offset_ns)
{
    int64_t step_ns = 1;
    while (step_ns * 10 <= interval_ns / 10000) {
        step_ns *= 10;
    }
    return round_down(now_ns, step_ns, wall_offset_ns);
}
