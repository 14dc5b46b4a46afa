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
    uint32_t parent; /* A node, or TMK_NO_NODE. Parents form no cycle. */
    uint32_t category, name;
    tmk_span_kind kind;
    bool open; /* Its end is unknown, and `end_ts` is its `ts`. */
} tmk_node;

typedef struct tmk_span_graph tmk_span_graph;

/* The latest part of `starts` that has spans called `name` (a glob) and is small enough to load.
 * Empty if it has none. */
tmk_range tmk_span_graph_choose_range(tmk_db *db, const char *name, tmk_range starts);

/* The range to load for the paths of the spans called `name` that start in `starts`: it goes on to
 * their ends, and back far enough for what is upstream of them. */
tmk_range tmk_span_graph_widen_range(tmk_db *db, const char *name, tmk_range starts);

/* Likewise for the span that has an id. Empty if there is none. */
tmk_range tmk_span_graph_range_of(tmk_db *db, int64_t id);

/* Widens a range by a million spans on each side, as far as the store goes. `core` gets the part
 * of the result that has half as many on each side still. */
tmk_range tmk_span_graph_surround(tmk_db *db, tmk_range range, tmk_range *core);

/* Whether a span's name is `name`, or matches it as a glob. */
bool tmk_span_name_matches(const char *name, const char *span_name);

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

/* A node's children, in no order: the first, and the one after each. Then TMK_NO_NODE. */
uint32_t tmk_span_graph_first_child(const tmk_span_graph *graph, uint32_t node);
uint32_t tmk_span_graph_next_sibling(const tmk_span_graph *graph, uint32_t node);
