#include "sdk/clock.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    WINDOW_NS = 100 * 1000,
    CALIBRATION_NS = 200 * 1000,
    MAX_BLUR_TICKS = 512, /* A reading that took longer was interrupted. */
    TRIES = 16
};

typedef struct {
    uint64_t ticks, blur_ticks;
    int64_t ns;
} reading;

static uint64_t ordered_ticks(void)
{
#ifdef __x86_64__
    __builtin_ia32_lfence();
#endif
    return sdk_ticks();
}

static reading read_both(void)
{
    uint64_t before = ordered_ticks();
    int64_t ns = sdk_read_clock(CLOCK_BOOTTIME);
    uint64_t blur = ordered_ticks() - before;
    return (reading){before + blur / 2, blur, ns};
}

static reading read_sharply(void)
{
    reading best = read_both();
    for (int i = 1; i < TRIES; i++) {
        reading next = read_both();
        best = next.blur_ticks < best.blur_ticks ? next : best;
    }
    return best;
}

static bool kernel_uses_tsc(void)
{
    int file = open("/sys/devices/system/clocksource/clocksource0/current_clocksource",
                    O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return false;
    }
    char name[8];
    bool is_tsc = read(file, name, sizeof name) == 4 && memcmp(name, "tsc\n", 4) == 0;
    close(file);
    return is_tsc;
}

uint64_t tmk_sdk_clock_calibrate(void)
{
    if (!kernel_uses_tsc()) {
        return 0;
    }
    reading first = read_sharply();
    reading last = first;
    while (last.ns - first.ns < CALIBRATION_NS) {
        last = read_sharply();
    }
    uint64_t ns = (uint64_t)(last.ns - first.ns);
    if (last.ticks <= first.ticks || ns > INT32_MAX) { /* The host slept meanwhile. */
        return 0;
    }
    return (ns << 32) / (last.ticks - first.ticks);
}

int64_t tmk_sdk_clock_anchor(sdk_clock *clock)
{
    if (clock->scale == 0) {
        return sdk_read_clock(CLOCK_BOOTTIME);
    }
    reading now = read_both();
    clock->anchor_ticks = now.ticks;
    clock->anchor_ns = now.ns;
    clock->window_ticks =
        now.blur_ticks <= MAX_BLUR_TICKS ? ((uint64_t)WINDOW_NS << 32) / clock->scale : 0;
    return now.ns;
}
