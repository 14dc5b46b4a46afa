#include "perf/scaler.h"

#include <string.h>

/* An energy meter counts 2^-32 joules, and gets here in weeks. Several totals are added up. */
#define MAX_TOTAL (UINT64_C(1) << 61)

static bool is_nearly_full(const tmk_perf_scaler *scaler, size_t member_count)
{
    for (size_t i = 0; i < member_count; i++) {
        if (scaler->totals[i] > MAX_TOTAL) {
            return true;
        }
    }
    return false;
}

tmk_perf_progress tmk_perf_scaler_add(tmk_perf_scaler *scaler, const tmk_perf_reading *reading,
                                      size_t member_count)
{
    if (scaler->enabled_ns != 0 && reading->enabled_ns <= scaler->enabled_ns) {
        return TMK_PERF_DEAD;
    }
    /* A short wait is part of the next increase. A long one is too long to estimate. */
    bool resumed = scaler->starved;
    uint64_t enabled_ns =
        reading->enabled_ns - (resumed ? scaler->enabled_ns : scaler->last.enabled_ns);
    scaler->enabled_ns = reading->enabled_ns;
    if (reading->running_ns <= scaler->last.running_ns) {
        scaler->starved = reading->enabled_ns - scaler->last.enabled_ns > TMK_PERF_STARVED_NS;
        scaler->coverage = 0;
        return TMK_PERF_WAITING;
    }
    uint64_t running_ns = reading->running_ns - scaler->last.running_ns;
    if (is_nearly_full(scaler, member_count)) {
        memset(scaler->totals, 0, sizeof scaler->totals);
        resumed = true;
    }
    for (size_t i = 0; i < member_count; i++) {
        uint64_t before = scaler->last.counts[i];
        /* The kernel's count may wrap, or step back a little. */
        uint64_t increase = (uint64_t)MAX((int64_t)(reading->counts[i] - before), 0);
        scaler->totals[i] += tmk_perf_scale(increase, enabled_ns, running_ns);
        scaler->last.counts[i] = before + increase;
    }
    scaler->last.enabled_ns = reading->enabled_ns;
    scaler->last.running_ns = reading->running_ns;
    scaler->coverage = MIN(1, (double)running_ns / (double)enabled_ns);
    scaler->starved = false;
    return resumed ? TMK_PERF_RESUMED : TMK_PERF_COUNTED;
}
