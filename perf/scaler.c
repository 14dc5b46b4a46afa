#include "perf/scaler.h"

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
    for (size_t i = 0; i < member_count; i++) {
        uint64_t before = scaler->last.counts[i];
        uint64_t increase = MAX(reading->counts[i], before) - before;
        scaler->totals[i] += tmk_perf_scale(increase, enabled_ns, running_ns);
        scaler->last.counts[i] = before + increase;
    }
    scaler->last.enabled_ns = reading->enabled_ns;
    scaler->last.running_ns = reading->running_ns;
    scaler->coverage = MIN(1, (double)running_ns / (double)enabled_ns);
    scaler->starved = false;
    return resumed ? TMK_PERF_RESUMED : TMK_PERF_COUNTED;
}
