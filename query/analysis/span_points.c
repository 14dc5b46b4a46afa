/* Gives the spans of a graph their points: where flows and links touch them. */
#include "query/analysis/span_graph_private.h"

enum {
    MAX_REACHED = 64 /* Spans and entities, behind one entity. */
};

static void add_point(tmk_span_graph *graph, tmk_point point)
{
    if (point.node != TMK_NO_NODE) {
        point.next = graph->relatives[point.node].first_point;
        graph->relatives[point.node].first_point = graph->point_count;
        const tmk_node *node = &graph->nodes[point.node];
        point.ts = CLAMP(point.ts, node->ts, tmk_node_latest(node));
    }
    graph->points[graph->point_count++] = point;
}

static void add_flow_point(const tmk_flow_point *points, size_t at, size_t first, size_t end,
                           void *data)
{
    tmk_span_graph *graph = data;
    uint32_t coming = points[MIN(at + TMK_LOOK_AHEAD, graph->point_capacity - 1)].node;
    if (coming != TMK_NO_NODE) {
        __builtin_prefetch(&graph->nodes[coming].ts);
        __builtin_prefetch(&graph->nodes[coming].open);
        __builtin_prefetch(&graph->relatives[coming].first_point);
    }
    bool goes_on = at > 0 && points[at - 1].key == points[at].key;
    add_point(graph, (tmk_point){.ts = points[at].ts,
                                 .node = points[at].node,
                                 .flow = goes_on ? graph->points[at - 1].flow : (uint32_t)at,
                                 .sources_end = (uint32_t)end,
                                 .source_count = (uint8_t)(end - first),
                                 .role = points[at].role});
}

/* A link has no times. It reaches its head's start or, if its tail began later, the tail's end. */
static void add_link(tmk_span_graph *graph, uint32_t tail, uint32_t head)
{
    if (tail == head) {
        return;
    }
    if (graph->point_count + 2 > graph->point_capacity) {
        graph->point_capacity += graph->point_capacity / 2 + 2;
        graph->points = g_renew(tmk_point, graph->points, graph->point_capacity);
    }
    const tmk_node *from = &graph->nodes[tail];
    const tmk_node *to = &graph->nodes[head];
    int64_t ts = from->ts <= to->ts ? to->ts : MIN(from->end_ts, tmk_node_latest(to));
    tmk_point point = {.ts = ts,
                       .node = tail,
                       .flow = graph->point_count,
                       .role = TMK_FLOW_BEGIN,
                       .of_link = true};
    add_point(graph, point);
    point.node = head;
    point.role = TMK_FLOW_END;
    point.sources_end = graph->point_count;
    point.source_count = 1;
    add_point(graph, point);
}

static int by_head(const void *left, const void *right)
{
    const tmk_link_record *a = left;
    const tmk_link_record *b = right;
    return a->head != b->head ? (a->head > b->head) - (a->head < b->head)
                              : (a->tail > b->tail) - (a->tail < b->tail);
}

static size_t first_with_head(const GArray *links, int64_t head)
{
    size_t low = 0;
    for (size_t high = links->len; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (g_array_index(links, tmk_link_record, middle).head < head) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static bool is_among(const int64_t *ids, size_t count, int64_t id)
{
    while (count > 0 && ids[count - 1] != id) {
        count--;
    }
    return count > 0;
}

/* Links `head` from the spans behind something that is no span, such as a buffer. `links` are those
 * whose heads are no spans, by head. With too many behind it, it is a hub that tells nothing. */
static void link_through(tmk_span_graph *graph, const GArray *links, int64_t entity, uint32_t head)
{
    int64_t reached[MAX_REACHED + 1] = {entity};
    size_t count = 1;
    for (size_t i = 0; i < count; i++) {
        for (size_t at = first_with_head(links, reached[i]);
             at < links->len && g_array_index(links, tmk_link_record, at).head == reached[i];
             at++) {
            int64_t tail = g_array_index(links, tmk_link_record, at).tail;
            if (is_among(reached, count, tail)) {
                continue;
            }
            if (count == G_N_ELEMENTS(reached)) {
                return;
            }
            reached[count++] = tail;
        }
    }
    for (size_t i = 1; i < count; i++) {
        uint32_t tail = tmk_span_graph_find(graph, reached[i]);
        if (tail != TMK_NO_NODE && graph->nodes[tail].ts <= graph->nodes[head].end_ts) {
            add_link(graph, tail, head);
        }
    }
}

static void add_links(tmk_span_graph *graph, const GArray *links)
{
    g_autoptr(GArray) to_entities = g_array_new(FALSE, FALSE, sizeof(tmk_link_record));
    for (size_t i = 0; i < links->len; i++) {
        const tmk_link_record *link = &g_array_index(links, tmk_link_record, i);
        g_array_append_vals(to_entities, link,
                            link->head != 0 &&
                                tmk_span_graph_find(graph, link->head) == TMK_NO_NODE);
    }
    g_array_sort(to_entities, by_head);
    for (size_t i = 0; i < links->len; i++) {
        const tmk_link_record *link = &g_array_index(links, tmk_link_record, i);
        uint32_t tail = tmk_span_graph_find(graph, link->tail);
        uint32_t head = tmk_span_graph_find(graph, link->head);
        if (head != TMK_NO_NODE && tail != TMK_NO_NODE) {
            add_link(graph, tail, head);
        } else if (head != TMK_NO_NODE) {
            link_through(graph, to_entities, link->tail, head);
        }
    }
}

static void mark_unended(tmk_point *points, uint32_t count)
{
    for (uint32_t at = count; at-- > 0;) {
        const tmk_point *next = &points[at + 1];
        points[at].unended =
            points[at].role == TMK_FLOW_STEP && (at + 1 == count || next->flow != points[at].flow ||
                                                 next->role == TMK_FLOW_BEGIN || next->unended);
    }
}

/* Before they are sorted, points are near their spans' order, which the cache likes. */
static void find_nodes(const tmk_span_graph *graph, tmk_flow_point *points, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        tmk_span_graph_expect(graph, points[MIN(i + TMK_LOOK_AHEAD, count - 1)].span);
        points[i].node = tmk_span_graph_find(graph, points[i].span);
    }
}

void tmk_span_graph_join_flows(tmk_span_graph *graph, GArray *flow_points, const GArray *links)
{
    graph->point_capacity = flow_points->len;
    graph->points = g_new(tmk_point, graph->point_capacity);
    find_nodes(graph, (void *)flow_points->data, flow_points->len);
    tmk_flow_points_join(flow_points, add_flow_point, graph);
    mark_unended(graph->points, graph->point_count);
    add_links(graph, links);
}
