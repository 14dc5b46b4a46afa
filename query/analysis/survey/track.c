#include "query/analysis/survey/track.h"

#include "base/clock.h"
#include "schema/bytes.h"

#include <math.h>

#define USUAL_RANGE_NS (10 * TMK_MINUTE)
#define USUAL_SAMPLES 60

tmk_grid tmk_grid_over(tmk_range range, size_t count)
{
    int64_t reach = tmk_saturating_sub(range.last, range.first);
    int64_t step_ns = reach / (int64_t)count + 1;
    return (tmk_grid){range.first, step_ns, (size_t)(reach / step_ns + 1)};
}

unsigned tmk_metric_hash(const void *metric)
{
    const tmk_metric *known = metric;
    return g_direct_hash(known->name) * 31 + known->measure;
}

gboolean tmk_metric_equal(const void *left, const void *right)
{
    const tmk_metric *a = left;
    const tmk_metric *b = right;
    return a->name == b->name && a->unit == b->unit && a->measure == b->measure &&
           a->of_processes == b->of_processes;
}

void tmk_track_hosts(tmk_scope *scope, const GArray *hosts, const tmk_track_request *request)
{
    for (size_t i = 0; i < hosts->len && tmk_db_ok(scope->db); i++) {
        tmk_track_counters(scope, &g_array_index(hosts, tmk_scope_host, i), request);
        tmk_track_spans(scope, &g_array_index(hosts, tmk_scope_host, i), request);
    }
}

tmk_range tmk_track_range(tmk_scope *scope, const GArray *hosts, tmk_range asked)
{
    tmk_range extent = tmk_scope_extent(scope, hosts);
    tmk_range range = {MAX(asked.first, extent.first), MIN(asked.last, extent.last)};
    if (asked.first > INT64_MIN || range.first > range.last) {
        return range;
    }
    /* A mark may come long after the last sample. */
    tmk_range sampled = tmk_scope_sampled(scope, hosts);
    if (asked.last == INT64_MAX && sampled.last < tmk_saturating_sub(range.last, TMK_MINUTE)) {
        range.last = sampled.last;
    }
    int64_t length = MAX(USUAL_RANGE_NS, USUAL_SAMPLES * tmk_track_interval(scope, range.last));
    range.first = MAX(range.first, tmk_saturating_sub(range.last, length - 1));
    return range;
}

size_t tmk_track_known(const double *values, size_t count, double *known)
{
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        if (!isnan(values[i])) {
            known[found++] = values[i];
        }
    }
    return found;
}
