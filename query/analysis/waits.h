/* What one span waited for, by the rules in docs/path.md. Threads: the graph's. */
#pragma once

#include "query/analysis/span_graph_private.h"

typedef enum {
    TMK_WAIT_NESTED, /* A sync child on the span's own thread. */
    TMK_WAIT_CHILD,  /* Any other child. */
    TMK_WAIT_CALL,   /* A span that a flow set off, and that ended in time. */
    TMK_WAIT_PEER,   /* Likewise, but it is the next to arrive at a barrier. */
    TMK_WAIT_MESSAGE
} tmk_wait_kind;

typedef struct {
    uint32_t node;
    tmk_wait_kind kind;
    int64_t sent_ts;   /* When the message or the call left, or the child began. */
    int64_t over_ts;   /* When the wait was over. */
    int64_t from_ts;   /* It counts for a path that is in the span at this time or later. */
    int64_t lowest_ts; /* The least `from_ts` up to here in its list. */
} tmk_wait;

typedef struct {
    tmk_wait *waits; /* The last to be over comes first. */
    uint32_t count;
    uint32_t next; /* A path only goes back in time, so those before this are behind it. */
} tmk_wait_list;

typedef struct {
    tmk_wait_list work;
    tmk_wait_list messages; /* With the calls that a nested child waited for. */
    tmk_wait trigger; /* The last message to be sent before the span began. May have no node. */
    bool trigger_followed;
    uint64_t walk;
} tmk_waits;

/* Makes all waits available again. */
void tmk_waits_begin_walk(tmk_span_graph *graph);

/* The result lasts as long as the graph. NULL for a span with no children, flows or links. */
tmk_waits *tmk_waits_of(tmk_span_graph *graph, uint32_t node);

/* The last to be over of the waits that count at `ts`, or NULL. `ts` may not rise during a walk. */
const tmk_wait *tmk_wait_list_peek(tmk_wait_list *list, int64_t ts);

void tmk_waits_cache_free(tmk_waits_cache *cache);
