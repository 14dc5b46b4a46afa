/* Some hypervisors offer a PMU that opens and runs, and counts next to nothing. This counts a loop
 * of known length to find that out.
 *
 * Threads: any. It spins for about a millisecond. */
#pragma once

#include "perf/events.h"

enum {
    TMK_PERF_SELF_TEST_LOOPS = 1000000
};

/* Fails with TMK_NOT_FOUND if the counts are impossible. A PMU that cannot be opened, or that is
 * too busy to run the test, has not failed it. Nothing is tested if no `wanted` event needs the
 * PMU. */
bool tmk_perf_self_test(const tmk_perf_kernel *kernel, const tmk_perf_events *wanted,
                        GError **error);
