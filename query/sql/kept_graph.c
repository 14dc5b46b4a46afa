#include "query/sql/kept_graph.h"

struct tmk_kept_graph {
    tmk_span_graph *graph;
    tmk_range range;
    tmk_range core; /* The spans within it have their surroundings in the graph. */
};

static bool covers(tmk_range outer, tmk_range inner)
{
    return outer.first <= inner.first && outer.last >= inner.last;
}

static void load(tmk_session *session, tmk_range range, tmk_range core)
{
    tmk_kept_graph_drop(session);
    session->graph = g_new(struct tmk_kept_graph, 1);
    *session->graph = (struct tmk_kept_graph){tmk_span_graph_load(session->db, range), range, core};
}

tmk_span_graph *tmk_kept_graph_over(tmk_session *session, tmk_range range)
{
    if (session->graph == NULL || !covers(session->graph->range, range)) {
        load(session, range, TMK_RANGE_NONE);
    }
    return session->graph->graph;
}

/* Whether the kept graph can tell all about the span, even that there is none. */
static bool has_answer(const struct tmk_kept_graph *kept, int64_t id)
{
    uint32_t found = tmk_span_graph_find(kept->graph, id);
    if (found == TMK_NO_NODE || covers(kept->range, TMK_RANGE_ALL)) {
        return covers(kept->range, TMK_RANGE_ALL);
    }
    const tmk_node *node = &tmk_span_graph_nodes(kept->graph, NULL)[found];
    return covers(kept->core, (tmk_range){node->ts, node->end_ts});
}

tmk_span_graph *tmk_kept_graph_around(tmk_session *session, int64_t id, bool relatives,
                                      uint32_t *node)
{
    if (session->graph == NULL || !has_answer(session->graph, id)) {
        tmk_range range = tmk_span_graph_range_of(session->db, id);
        tmk_range core = TMK_RANGE_NONE;
        if (range.first > range.last) {
            return NULL;
        }
        /* A second span means a join, which is likely to ask for its neighbours too. */
        if (relatives || session->graph != NULL) {
            range = tmk_span_graph_surround(session->db, range, &core);
        }
        load(session, range, core);
    }
    *node = tmk_span_graph_find(session->graph->graph, id);
    return *node != TMK_NO_NODE ? session->graph->graph : NULL;
}

void tmk_kept_graph_drop(tmk_session *session)
{
    if (session->graph != NULL) {
        tmk_span_graph_free(session->graph->graph);
        g_clear_pointer(&session->graph, g_free);
    }
}
