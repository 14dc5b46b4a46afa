#include "query/view/sketch_flows.h"

#include "query/analysis/flow_points.h"

enum {
    MAX_FLOWS = 5000
};

struct tmk_sketch_flows {
    GArray *points, *links;
    GHashTable *drawn;
    const tmk_sketch_request *request;
    size_t told;
};

tmk_sketch_flows *tmk_sketch_flows_new(void)
{
    tmk_sketch_flows *flows = g_new(tmk_sketch_flows, 1);
    *flows = (tmk_sketch_flows){.points = g_array_new(FALSE, FALSE, sizeof(tmk_flow_point)),
                                .links = g_array_new(FALSE, FALSE, sizeof(tmk_sketch_flow)),
                                .drawn = g_hash_table_new(NULL, NULL)};
    return flows;
}

void tmk_sketch_flows_free(tmk_sketch_flows *flows)
{
    g_array_unref(flows->points);
    g_array_unref(flows->links);
    g_hash_table_unref(flows->drawn);
    g_free(flows);
}

void tmk_sketch_flows_add(tmk_sketch_flows *flows, const tmk_timeline_set *set, int64_t host)
{
    if (tmk_timeline_rows(set->block, TMK_FLOWS) > 0) {
        tmk_flow_points_add(flows->points, set, host);
    }
    for (size_t row = 0; row < tmk_timeline_rows(set->block, TMK_LINKS); row++) {
        tmk_link_record link;
        tmk_timeline_get(set->block, TMK_LINKS, row, &link);
        if (link.kind == TMK_LINK_EXECUTION) {
            g_array_append_vals(flows->links,
                                &(tmk_sketch_flow){.tail = link.tail, .head = link.head}, 1);
        }
    }
}

void tmk_sketch_flows_note_span(tmk_sketch_flows *flows, int64_t id)
{
    g_hash_table_add(flows->drawn, GSIZE_TO_POINTER(id));
}

static void tell(tmk_sketch_flows *flows, const tmk_sketch_flow *flow)
{
    if (flow->tail != flow->head &&
        g_hash_table_contains(flows->drawn, GSIZE_TO_POINTER(flow->tail)) &&
        g_hash_table_contains(flows->drawn, GSIZE_TO_POINTER(flow->head)) &&
        flows->told++ < MAX_FLOWS) {
        flows->request->flow(flow, flows->request->data);
    }
}

static void tell_sources(const tmk_flow_point *points, size_t point, size_t first, size_t end,
                         void *flows)
{
    for (size_t i = first; i < end; i++) {
        tell(flows, &(tmk_sketch_flow){.tail = points[i].span,
                                       .head = points[point].span,
                                       .has_times = true,
                                       .tail_ts = points[i].ts,
                                       .head_ts = points[point].ts});
    }
}

void tmk_sketch_flows_finish(tmk_sketch_flows *flows, const tmk_sketch_request *request)
{
    flows->request = request;
    if (g_hash_table_size(flows->drawn) < 2) {
        return;
    }
    tmk_flow_points_join(flows->points, tell_sources, flows);
    for (size_t i = 0; i < flows->links->len; i++) {
        tell(flows, &g_array_index(flows->links, tmk_sketch_flow, i));
    }
}
