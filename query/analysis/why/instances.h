/* Divides the spans of one name into slow and typical ones, and samples both. */
#pragma once

#include "query/analysis/span_graph.h"

typedef struct {
    const char *name;       /* Or a glob. */
    int64_t id;             /* Unless 0, this span alone is slow. */
    tmk_range starts;       /* Where the instances start, */
    GHashTable *hosts;      /* and the set of their hosts' ids. NULL: any. */
    int64_t slower_than_ns; /* 0: the durations themselves say what is slow. */
    uint32_t slow_host;     /* Unless 0, the spans on this host are the slow ones. */
} tmk_why_request;

typedef struct {
    uint32_t node;
    bool slow, typical; /* It may be neither. */
    double dur_ns;
    double calm_ns;  /* The same, less the time preempted, once that is known. */
    double extra_ns; /* Of a slow one, beyond the typical. */
    double weight;   /* How many it stands for. */
} tmk_instance;

typedef struct {
    uint32_t name; /* It stands for all the names that match. TMK_NO_NODE if none does. */
    size_t count, open_count, slow_count;
    tmk_range times;       /* From the first start to the last end. */
    GHashTable *hosts;     /* The set of their hosts' ids. */
    double threshold_ns;   /* What is longer is slow. */
    double typical_ns;     /* The median of the others. */
    double calm_ns;        /* The mean of the typical ones. */
    double low_ns, p99_ns; /* The 10th and 99th percentiles of all. */
    double extra_ns;       /* What the slow ones took beyond `typical_ns`, in all. */
    uint32_t slowest;      /* A node. */
    GArray *sample;        /* Of tmk_instance; empty if there is nothing to compare. */
    GArray *all;           /* Of tmk_instance: those that have ended. */
    GArray *verdicts;      /* Private. */
} tmk_instances;

void tmk_instances_choose(tmk_instances *instances, const tmk_span_graph *graph,
                          const tmk_why_request *request);
void tmk_instances_clear(tmk_instances *instances);

/* To be called once the sample has its `calm_ns`. On a busy host preemption spreads the durations
 * and hides other faults, so with `look_again` those that are slow without it count as slow too. */
void tmk_instances_settle(tmk_instances *instances, bool look_again);

/* Whether those that take about `slow_ns` are a group of their own, and not the thin end of a tail:
 * fewer lie half-way to them than among them. */
bool tmk_instances_stand_apart(const tmk_instances *instances, double slow_ns);

/* `instances->name` for any name that matches; otherwise the name itself. */
uint32_t tmk_instances_merge_name(const tmk_instances *instances, uint32_t name);

static inline const tmk_instance *tmk_instance_at(const tmk_instances *instances, size_t index)
{
    return &g_array_index(instances->sample, tmk_instance, index);
}
