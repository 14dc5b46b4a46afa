#include "base/clock.h"

#include <time.h>

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * TMK_SECOND + now.tv_nsec;
}

int64_t tmk_clock_boot_ns(void)
{
    return read_clock(CLOCK_BOOTTIME);
}

int64_t tmk_clock_wall_ns(void)
{
    return read_clock(CLOCK_REALTIME);
}

int64_t tmk_clock_wall_offset_ns(void)
{
    /* The narrowest of three brackets, in case the thread is preempted inside one. */
    int64_t narrowest = INT64_MAX;
    int64_t offset = 0;
    for (int attempt = 0; attempt < 3; attempt++) {
        int64_t before = tmk_clock_boot_ns();
        int64_t wall = tmk_clock_wall_ns();
        int64_t width = tmk_clock_boot_ns() - before;
        if (width < narrowest) {
            narrowest = width;
            offset = wall - (before + width / 2);
        }
    }
    return offset;
}
