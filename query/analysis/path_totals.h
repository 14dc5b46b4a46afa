/* Critical paths, summed by host, name and kind of step. Threads: the graph's. */
#pragma once

#include "query/analysis/critical_path.h"

typedef struct {
    uint32_t host, name;
    tmk_step_kind kind;
    int64_t total_ns;
    int64_t paths;    /* Those that it is on, */
    int64_t largest;  /* and those of which it is the largest part. */
    uint32_t worst;   /* The root of the path on which it took longest, */
    int64_t worst_ns; /* and how long. */
} tmk_path_part;

typedef struct {
    GArray *parts;   /* Of tmk_path_part, the largest first. */
    double total_ns; /* It may be past any integer. */
    int64_t paths;
    int64_t left_out; /* The earliest roots, if their paths were too much work. */
    uint32_t slowest; /* The root of the longest path, or TMK_NO_NODE. */
    int64_t slowest_ns;
    tmk_range covered; /* From the earliest step to the latest. */
} tmk_path_totals;

/* Reorders `roots`, which are nodes. */
tmk_path_totals tmk_path_totals_of(tmk_span_graph *graph, GArray *roots, bool upstream);
void tmk_path_totals_clear(tmk_path_totals *totals);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(tmk_path_totals, tmk_path_totals_clear)

/* The ended spans called `name` that start in the range on the hosts (a set of their ids), but for
 * those with another of them among their ancestors. The caller owns the result. */
GArray *tmk_path_instances(const tmk_span_graph *graph, const char *name, tmk_range starts,
                           GHashTable *hosts);
