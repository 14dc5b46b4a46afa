/* Joins the spans of a graph: by id, by parent, and by thread. */
#include "query/analysis/span_graph_private.h"

enum {
    /* Ids count up, so neighbours share a cache line of slots, and most look-ups miss no cache. */
    RUN_BITS = 3,
    NEXT_PROBE = (1 << RUN_BITS) + 1, /* Past the run; and odd, so that it reaches every slot. */
    /* The rest of a slot is more of the id's hash, which spares reading the nodes of other ids. */
    NODE_BITS = 23,
    NODE_MASK = (1 << NODE_BITS) - 1
};
G_STATIC_ASSERT((int)TMK_GRAPH_MAX_SPANS < NODE_MASK);

static size_t home_of(const tmk_span_graph *graph, int64_t id)
{
    return tmk_slot_of(id >> RUN_BITS, graph->slot_count >> RUN_BITS) << RUN_BITS |
           ((size_t)id & ((1U << RUN_BITS) - 1));
}

static uint32_t tag_of(int64_t id)
{
    return (uint32_t)((uint64_t)id * UINT64_C(0xc2b2ae3d27d4eb4f) >> 32) & ~(uint32_t)NODE_MASK;
}

/* The slot that has the id, or else the free one for it. */
static uint32_t *find_slot(const tmk_span_graph *graph, int64_t id)
{
    for (size_t at = home_of(graph, id);; at += NEXT_PROBE) {
        uint32_t *slot = &graph->slots[at & (graph->slot_count - 1)];
        if (*slot == 0 ||
            ((*slot ^ tag_of(id)) <= NODE_MASK && graph->nodes[(*slot & NODE_MASK) - 1].id == id)) {
            return slot;
        }
    }
}

uint32_t tmk_span_graph_find(const tmk_span_graph *graph, int64_t id)
{
    return id != 0 ? (*find_slot(graph, id) & NODE_MASK) - 1 : TMK_NO_NODE;
}

void tmk_span_graph_expect(const tmk_span_graph *graph, int64_t id)
{
    size_t home = home_of(graph, id);
    __builtin_prefetch(&graph->slots[home]);
    __builtin_prefetch(&graph->slots[(home + NEXT_PROBE) & (graph->slot_count - 1)]);
}

/* Of spans that share an id, as two imports of one trace may, the first counts. */
static void index_ids(tmk_span_graph *graph)
{
    graph->slot_count = (size_t)2 << MAX(g_bit_storage(graph->count), RUN_BITS);
    graph->slots = g_new0(uint32_t, graph->slot_count);
    for (uint32_t node = 0; node < graph->count; node++) {
        tmk_span_graph_expect(graph, graph->nodes[MIN(node + TMK_LOOK_AHEAD, graph->count - 1)].id);
        uint32_t *slot = find_slot(graph, graph->nodes[node].id);
        *slot = *slot != 0 ? *slot : tag_of(graph->nodes[node].id) | (node + 1);
    }
}

/* The span with the least id loses its parent, so that the order of reading does not matter. */
static void cut_cycle(tmk_node *nodes, uint32_t member)
{
    uint32_t least = member;
    for (uint32_t at = nodes[member].parent; at != member; at = nodes[at].parent) {
        least = nodes[at].id < nodes[least].id ? at : least;
    }
    nodes[least].parent = TMK_NO_NODE;
}

static void cut_cycles(tmk_span_graph *graph)
{
    g_autofree uint32_t *reached_from = g_new0(uint32_t, graph->count);
    for (uint32_t start = 0; start < graph->count; start++) {
        uint32_t at = start;
        for (; at != TMK_NO_NODE && reached_from[at] == 0; at = graph->nodes[at].parent) {
            reached_from[at] = start + 1;
        }
        if (at != TMK_NO_NODE && reached_from[at] == start + 1) {
            cut_cycle(graph->nodes, at);
        }
    }
}

void tmk_span_graph_join_parents(tmk_span_graph *graph, const int64_t *parent_ids)
{
    index_ids(graph);
    graph->relatives = g_new(tmk_relatives, graph->count);
    for (uint32_t node = 0; node < graph->count; node++) {
        tmk_span_graph_expect(graph, parent_ids[MIN(node + TMK_LOOK_AHEAD, graph->count - 1)]);
        graph->nodes[node].parent = tmk_span_graph_find(graph, parent_ids[node]);
        graph->relatives[node] = (tmk_relatives){TMK_NO_NODE, TMK_NO_NODE, TMK_NO_POINT};
    }
    cut_cycles(graph);
    for (uint32_t node = 0; node < graph->count; node++) {
        uint32_t parent = graph->nodes[node].parent;
        if (parent != TMK_NO_NODE) {
            graph->relatives[node].next_sibling = graph->relatives[parent].first_child;
            graph->relatives[parent].first_child = node;
        }
    }
}

uint32_t tmk_span_graph_first_child(const tmk_span_graph *graph, uint32_t node)
{
    return graph->relatives[node].first_child;
}

uint32_t tmk_span_graph_next_sibling(const tmk_span_graph *graph, uint32_t node)
{
    return graph->relatives[node].next_sibling;
}

static int compare_places(const tmk_node *a, const tmk_node *b)
{
    const int64_t sides[][2] = {
        {a->pid, b->pid}, {a->tid, b->tid}, {a->end_ts, b->end_ts}, {a->id, b->id}};
    for (size_t i = 0; i < G_N_ELEMENTS(sides); i++) {
        if (sides[i][0] != sides[i][1]) {
            return sides[i][0] < sides[i][1] ? -1 : 1;
        }
    }
    return 0;
}

static int by_thread_and_end(const void *left, const void *right, void *data)
{
    const tmk_node *nodes = data;
    return compare_places(&nodes[*(const uint32_t *)left], &nodes[*(const uint32_t *)right]);
}

static const GArray *outermost_of(tmk_span_graph *graph, uint32_t host_id)
{
    tmk_graph_host *host = g_hash_table_lookup(graph->hosts, GUINT_TO_POINTER(host_id));
    if (host->outermost == NULL) {
        host->outermost = g_array_new(FALSE, FALSE, sizeof(uint32_t));
        for (uint32_t at = host->first_node; at < host->end_node; at++) {
            const tmk_node *node = &graph->nodes[at];
            if (node->kind == TMK_SPAN_SYNC && node->end_ts > node->ts &&
                (node->parent == TMK_NO_NODE ||
                 graph->nodes[node->parent].kind == TMK_SPAN_PROCESS)) {
                g_array_append_val(host->outermost, at);
            }
        }
        g_array_sort_with_data(host->outermost, by_thread_and_end, graph->nodes);
    }
    return host->outermost;
}

uint32_t tmk_span_graph_previous(tmk_span_graph *graph, uint32_t node)
{
    const tmk_node *after = &graph->nodes[node];
    const GArray *outermost = outermost_of(graph, after->host);
    tmk_node place = {.pid = after->pid, .tid = after->tid, .end_ts = after->ts, .id = INT64_MAX};
    uint32_t found = TMK_NO_NODE;
    for (size_t low = 0, high = outermost->len; low < high;) {
        size_t middle = low + (high - low) / 2;
        uint32_t at = g_array_index(outermost, uint32_t, middle);
        if (compare_places(&graph->nodes[at], &place) > 0) {
            high = middle;
            continue;
        }
        low = middle + 1;
        found =
            graph->nodes[at].pid == after->pid && graph->nodes[at].tid == after->tid ? at : found;
    }
    return found;
}
