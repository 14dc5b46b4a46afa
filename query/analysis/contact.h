/* What a point of a flow or a link receives, by the rules in docs/path.md. */
#pragma once

#include "query/analysis/span_graph_private.h"

typedef struct {
    uint32_t point;
    int64_t ts;
    uint32_t sender; /* A node, or TMK_NO_NODE. */
    int64_t sent_ts;
    bool meets_peer; /* It is an arrival at a barrier that is recorded as steps alone. */
    bool asks;       /* For the caller to set. */
} tmk_contact;

/* The point must have a node. */
tmk_contact tmk_contact_at(const tmk_span_graph *graph, uint32_t at);

/* Work has ended in time for a moment if no more than a fifth of it is left then. */
static inline int64_t tmk_slack(int64_t ts, int64_t end_ts)
{
    return tmk_saturating_sub(end_ts, ts) / 5;
}

static inline bool tmk_ends_in_time(int64_t ts, int64_t end_ts, int64_t deadline)
{
    return end_ts - tmk_slack(ts, end_ts) <= deadline;
}
