/* bench-spans SECONDS MILLIONS: writes so many million spans a second by the clock, never waiting
 * for the agent, and prints what it wrote as JSON. With 0 it writes as many as there is room for.
 */
#include "base/clock.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <telemark.h>
#include <time.h>

enum {
    SPANS_PER_REQUEST = 4,
    REQUESTS_PER_MS = 250,
    PATIENCE_MS = 30000
};

static void serve_request(void)
{
    TMK_SPAN("bench", "request");
    {
        TMK_SPAN("bench", "parse");
    }
    TMK_SPAN("bench", "execute");
    TMK_SPAN("bench", "commit");
}

static void sleep_until(int64_t boot_ns)
{
    struct timespec time = {.tv_sec = boot_ns / TMK_SECOND, .tv_nsec = boot_ns % TMK_SECOND};
    clock_nanosleep(CLOCK_BOOTTIME, TIMER_ABSTIME, &time, NULL);
}

int main(int argc, char **argv)
{
    long seconds = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
    if (seconds < 1) {
        errx(2, "usage: bench-spans SECONDS MILLIONS");
    }
    long millions = strtol(argv[2], NULL, 10);
    if (tmk_init(NULL) != 0 || tmk_flush(PATIENCE_MS) != 0) {
        errx(1, "no agent is recording");
    }
    int64_t requests = 0;
    int64_t start_ns = tmk_clock_boot_ns();
    for (int64_t ms = 0; ms < seconds * 1000; ms++) {
        if (millions > 0) {
            sleep_until(start_ns + ms * TMK_MS);
        } else {
            tmk_wait_for_room(PATIENCE_MS);
            ms = (tmk_clock_boot_ns() - start_ns) / TMK_MS;
        }
        for (int i = 0; i < REQUESTS_PER_MS * (millions ?: 4); i++, requests++) {
            serve_request();
        }
    }
    printf("{\"spans\": %" PRId64 ", \"dropped\": %" PRIu64 ", \"elapsed_ns\": %" PRId64 "}\n",
           requests * SPANS_PER_REQUEST, tmk_dropped(TMK_BACKEND_SYSTEM),
           tmk_clock_boot_ns() - start_ns);
    tmk_shutdown();
    return 0;
}
