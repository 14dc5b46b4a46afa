/* The chain of work that decided when a span ended. */
#pragma once

#include "query/analysis/span_graph.h"

typedef enum {
    TMK_STEP_SELF,   /* The node's own time: it was waiting for no span that is known. */
    TMK_STEP_TRANSIT /* Between two spans, in a queue or on the wire, on the way to the node. */
} tmk_step_kind;

typedef struct {
    uint32_t node;
    tmk_step_kind kind;
    int64_t ts, end_ts;
} tmk_step;

/* Replaces `steps` with the path of `root`, as tmk_step in order of time. They abut, and end at the
 * root's end. With `upstream` they go back through what the root waited for before it began;
 * without, they cover the root's own duration exactly. */
void tmk_critical_path(tmk_span_graph *graph, uint32_t root, bool upstream, GArray *steps);
