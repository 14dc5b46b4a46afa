/* What the files that load the span graph share with those that walk it. */
#pragma once

#include "query/analysis/flow_points.h"
#include "query/analysis/span_graph.h"

#define TMK_NO_POINT UINT32_MAX

enum {
    TMK_GRAPH_CHOSEN_SPANS = 2000000, /* What a range is narrowed to. */
    TMK_GRAPH_MAX_SPANS = 4000000     /* What a load refuses to pass. */
};

/* Where a flow or a link touches a span. The points of one flow are neighbours, in order. */
typedef struct {
    int64_t ts;    /* Within the span. */
    uint32_t node; /* TMK_NO_NODE if the span is not in the graph. */
    uint32_t next; /* Another point of the node, or TMK_NO_POINT. */
    uint32_t flow; /* The flow's first point. */
    uint32_t sources_end;
    uint8_t source_count; /* The points just before `sources_end` that feed it. */
    uint8_t role;         /* tmk_flow_role */
    bool of_link;
    bool unended; /* A step in a chain that no end follows. */
} tmk_point;

typedef struct {
    uint32_t first_child, next_sibling, first_point;
} tmk_relatives;

typedef struct {
    char *name;
    uint32_t first_node, end_node;
    GArray *outermost; /* Its sync nodes that have no parent, by thread and end. Made on demand. */
} tmk_graph_host;

typedef struct tmk_waits_cache tmk_waits_cache;

struct tmk_span_graph {
    tmk_node *nodes;
    const char **args;
    tmk_relatives *relatives;
    uint32_t count, capacity;

    uint32_t *slots; /* Open addressing by id: a node plus 1, or 0. */
    size_t slot_count;

    tmk_point *points;
    uint32_t point_count, point_capacity;

    tmk_timeline *texts; /* Only its strings are used. */
    GStringChunk *args_storage;
    GHashTable *hosts; /* Of tmk_graph_host, by id. */
    tmk_waits_cache *waits;
    uint64_t moves; /* The work of all paths so far. */
};

/* An open span lasts for all that is known. */
static inline int64_t tmk_node_latest(const tmk_node *node)
{
    return node->open ? INT64_MAX : node->end_ts;
}

/* A look-up by id waits for memory, unless it was announced TMK_LOOK_AHEAD look-ups earlier. */
enum {
    TMK_LOOK_AHEAD = 16
};
void tmk_span_graph_expect(const tmk_span_graph *graph, int64_t id);

/* The steps of a load, in order. `parent_ids` has one for each node. `links` holds
 * tmk_link_record, and `flow_points` tmk_flow_point. */
void tmk_span_graph_join_parents(tmk_span_graph *graph, const int64_t *parent_ids);
void tmk_span_graph_join_flows(tmk_span_graph *graph, GArray *flow_points, const GArray *links);

/* The last outermost sync span of the node's thread to end by its start, or TMK_NO_NODE. */
uint32_t tmk_span_graph_previous(tmk_span_graph *graph, uint32_t node);
