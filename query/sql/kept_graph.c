#include "query/sql/kept_graph.h"

typedef struct {
    tmk_span_graph *graph;
    tmk_range range;
    tmk_range core; /* The spans within it have their surroundings in the graph. */
} kept_graph;

static bool covers(tmk_range outer, tmk_range inner)
{
    return outer.first <= inner.first && outer.last >= inner.last;
}

static void *make(tmk_session *session G_GNUC_UNUSED)
{
    return g_new0(kept_graph, 1);
}

static void release(void *data)
{
    kept_graph *kept = data;
    g_clear_pointer(&kept->graph, tmk_span_graph_free);
    g_free(kept);
}

static const tmk_keepsake keepsake = {make, release};

static void load(kept_graph *kept, tmk_db *db, tmk_range range, tmk_range core)
{
    g_clear_pointer(&kept->graph, tmk_span_graph_free);
    *kept = (kept_graph){tmk_span_graph_load(db, range), range, core};
}

tmk_span_graph *tmk_kept_graph_over(tmk_session *session, tmk_range range)
{
    kept_graph *kept = tmk_session_keep(session, &keepsake);
    if (kept->graph == NULL || !covers(kept->range, range)) {
        load(kept, session->db, range, TMK_RANGE_NONE);
    }
    return kept->graph;
}

/* Whether the kept graph can tell all about the span, even that there is none. */
static bool has_answer(const kept_graph *kept, int64_t id)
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
    kept_graph *kept = tmk_session_keep(session, &keepsake);
    if (kept->graph == NULL || !has_answer(kept, id)) {
        tmk_range range = tmk_span_graph_range_of(session->db, id);
        tmk_range core = TMK_RANGE_NONE;
        if (range.first > range.last) {
            return NULL;
        }
        /* A second span means a join, which is likely to ask for its neighbours too. */
        if (relatives || kept->graph != NULL) {
            range = tmk_span_graph_surround(session->db, range, &core);
        }
        load(kept, session->db, range, core);
    }
    *node = tmk_span_graph_find(kept->graph, id);
    return *node != TMK_NO_NODE ? kept->graph : NULL;
}
