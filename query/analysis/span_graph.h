/* The spans of a range of time on all hosts, in memory, joined by parents, flows and links.
 *
 * Failures go to the connection's sticky error. Threads: the connection's. */
#pragma once

#include "schema/timeline.h"
#include "storage/db.h"
#include "storage/piece.h"

#define TMK_NO_NODE UINT32_MAX

/* A span. Its texts are numbers for tmk_span_graph_text, equal where the texts are; 0 is "". */
typedef struct {
    int64_t id, ts, end_ts;
    int64_t pid, tid;
    uint32_t host;   /* The store's id for it. */
    uint32_t parent; /* A node, or TMK_NO_NODE. */
    uint32_t category, name;
    tmk_span_kind kind;
    bool open; /* Its end is unknown, and `end_ts` is its `ts`. */
} tmk_node;

typedef struct tmk_span_graph tmk_span_graph;

/* The latest part of `starts` that has spans called `name` (a glob) and is small enough to load. */
tmk_range tmk_span_graph_choose_range(tmk_db *db, const char *name, tmk_range starts);

/* Holds the spans that overlap the range. The caller owns the result, which is never NULL. */
tmk_span_graph *tmk_span_graph_load(tmk_db *db, tmk_range range);
void tmk_span_graph_free(tmk_span_graph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_span_graph, tmk_span_graph_free)

/* These results last as long as the graph. */
const tmk_node *tmk_span_graph_nodes(const tmk_span_graph *graph, uint32_t *count);
const char *tmk_span_graph_text(const tmk_span_graph *graph, uint32_t text);
const char *tmk_span_graph_host_name(const tmk_span_graph *graph, uint32_t host);
const char *tmk_span_graph_args(const tmk_span_graph *graph, uint32_t node); /* JSON, or "". */

uint32_t tmk_span_graph_find(const tmk_span_graph *graph, int64_t id); /* Or TMK_NO_NODE. */
