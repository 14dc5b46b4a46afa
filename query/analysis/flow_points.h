/* The rule that joins the points of flows, which docs/sql.md states. A flow is stored as points,
 * because the hosts that it crosses know nothing of each other. Any thread may call. */
#pragma once

#include "storage/timeline_chunk.h"

enum {
    TMK_FLOW_MAX_SOURCES = 64
};

typedef struct {
    int64_t key, ts, span;
    union {
        uint32_t arrival;
        uint32_t node; /* The span graph, which needs no arrival, puts this in its place. */
    };
    uint32_t host : 30, role : 2;
} tmk_flow_point;

/* Appends the points of a piece that was read with TMK_FLOWS. */
void tmk_flow_points_add(GArray *points, const tmk_timeline_set *set, int64_t host);

/* The points from `first` up to `end` feed `point`, which may be none. All three are indexes. */
typedef void (*tmk_flow_visitor)(const tmk_flow_point *points, size_t point, size_t first,
                                 size_t end, void *data);

/* Puts the points of each key together and in order, and visits every point in that order. */
void tmk_flow_points_join(GArray *points, tmk_flow_visitor visit, void *data);

/* Fibonacci hashing: a number below `count`. */
static inline size_t tmk_slot_of(int64_t value, size_t count)
{
    return (size_t)((((uint64_t)value * UINT64_C(0x9e3779b97f4a7c15)) >> 32) * count >> 32);
}
