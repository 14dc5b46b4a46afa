/* The critical paths of sampled instances, with what each step's thread was doing.
 *
 * Failures go to the connection's sticky error. */
#pragma once

#include "query/analysis/why/cause.h"
#include "query/analysis/why/instances.h"

/* The arguments that tmk_span_measure gives a span. */
typedef enum {
    TMK_MEASURED_CPU_TIME,
    TMK_MEASURED_FAULTS,
    TMK_MEASURED_INSTRUCTIONS,
    TMK_MEASURED_CYCLES,
    TMK_MEASURED_PREEMPTIONS,
    TMK_MEASURED_WAITS,
    TMK_MEASURED_IO_BYTES,
    TMK_MEASURES
} tmk_measured;

/* Whether an argument of that name is a measure, from the SDK or from `telemark run`. */
bool tmk_is_measure_key(const char *key);

/* Some time, and what was counted in it. */
typedef struct {
    double ns[TMK_SEEN_CAUSES];
    double measures[TMK_MEASURES];
    unsigned known; /* A bit for each measure. */
} tmk_usage;

void tmk_usage_add(tmk_usage *sum, const tmk_usage *part);
double tmk_usage_total(const tmk_usage *usage);

static inline bool tmk_usage_knows(const tmk_usage *usage, tmk_measured measure)
{
    return usage->known >> measure & 1;
}

typedef struct {
    uint32_t instance; /* Its index in the sample. */
    uint32_t node, name, host;
    bool in_transit;
    int64_t ts, end_ts;
    tmk_usage usage;
} tmk_timed_step;

/* The steps, ordered by instance, name, host and node. It sets the instances' `calm_ns`. If the
 * paths are very long, it drops instances from the sample, and the weights of the rest grow. The
 * caller owns the array. */
GArray *tmk_breakdown(tmk_span_graph *graph, tmk_schedule *schedule, tmk_instances *instances);

/* Replaces `stints` with those of the step's thread; with none if its span is tied to no thread. */
void tmk_breakdown_stints(const tmk_span_graph *graph, tmk_schedule *schedule,
                          const tmk_timed_step *step, GArray *stints);

/* Shares out the measures in spans' arguments among the steps of one instance's path. */
void tmk_breakdown_add_measures(const tmk_span_graph *graph, tmk_timed_step *steps, size_t count);
