/* CLOCK_BOOTTIME for one thread, at the price of reading the TSC.
 *
 * A thread reads the real clock, and for the next 100 µs counts on from there by the TSC. So the
 * error cannot build up, and neither records nor their readers know of ticks. Where the kernel does
 * not trust the TSC, every reading is of the real clock. */
#pragma once

#include "sdk/format.h"

#include <time.h>

typedef struct {
    uint64_t anchor_ticks, window_ticks;
    uint64_t scale; /* Nanoseconds a tick, times 2^32. */
    int64_t anchor_ns, last_ns;
} sdk_clock;

static inline int64_t sdk_read_clock(clockid_t id)
{
    struct timespec now;
    clock_gettime(id, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

SDK_INLINE uint64_t sdk_ticks(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
}

/* Gives a clock's `scale`, or 0 if the TSC is not to be used. Takes 200 µs. */
uint64_t tmk_sdk_clock_calibrate(void);

int64_t tmk_sdk_clock_anchor(sdk_clock *clock);

/* Never goes back. */
SDK_INLINE int64_t sdk_clock_now(sdk_clock *clock)
{
    uint64_t ticks = SDK_LIKELY(clock->scale != 0) ? sdk_ticks() - clock->anchor_ticks : 0;
    int64_t now = SDK_LIKELY(ticks < clock->window_ticks)
                      ? clock->anchor_ns + (int64_t)(ticks * clock->scale >> 32)
                      : tmk_sdk_clock_anchor(clock);
    clock->last_ns = now > clock->last_ns ? now : clock->last_ns;
    return clock->last_ns;
}
