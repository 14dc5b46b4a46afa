/* Where durations vary widely, a whole host can be slow though none of its spans is. */
#pragma once

#include "query/analysis/why/instances.h"

typedef struct {
    uint32_t host;
    double median_ns, others_ns; /* The second is the other hosts' median. */
} tmk_slow_host;

/* Whether one host's instances are longer than the others' by more than chance allows, yet mostly
 * below the threshold. */
bool tmk_slow_host_find(const tmk_instances *instances, const tmk_span_graph *graph,
                        tmk_slow_host *found);

/* Whether its slowness alone would give it `count` instances that average `mean_ns`: the others,
 * slowed as much, would have at least half as great a share that are half as long. */
bool tmk_slow_host_explains(const tmk_slow_host *slow, const tmk_instances *instances,
                            const tmk_span_graph *graph, double count, double mean_ns);
