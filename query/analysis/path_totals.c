#include "query/analysis/path_totals.h"

#include "query/analysis/span_graph_private.h"

enum {
    MAX_MOVES = 50000000 /* A second or two. */
};

typedef struct {
    tmk_path_part part;
    int64_t on_path_ns; /* Of the path at hand. */
} tally;

typedef struct {
    const tmk_node *nodes;
    tmk_path_totals totals;
    GHashTable *tallies; /* A set. */
    GPtrArray *on_path;
} counter;

static unsigned hash_part(const void *data)
{
    const tmk_path_part *part = data;
    return (part->host * 65599 + part->name) * 2 + part->kind;
}

static gboolean parts_equal(const void *left, const void *right)
{
    const tmk_path_part *a = left;
    const tmk_path_part *b = right;
    return a->host == b->host && a->name == b->name && a->kind == b->kind;
}

static void count_step(counter *count, const tmk_step *step)
{
    const tmk_node *node = &count->nodes[step->node];
    tally key = {.part = {.host = node->host, .name = node->name, .kind = step->kind}};
    tally *found = g_hash_table_lookup(count->tallies, &key);
    if (found == NULL) {
        found = g_memdup2(&key, sizeof key);
        g_hash_table_add(count->tallies, found);
    }
    if (found->on_path_ns == 0) {
        g_ptr_array_add(count->on_path, found);
    }
    found->on_path_ns =
        tmk_saturating_add(found->on_path_ns, tmk_saturating_sub(step->end_ts, step->ts));
    tmk_range_join(&count->totals.covered, (tmk_range){step->ts, step->end_ts});
}

static void end_path(counter *count, uint32_t root)
{
    tmk_path_part *largest = NULL;
    int64_t largest_ns = 0;
    int64_t length_ns = 0;
    for (size_t i = 0; i < count->on_path->len; i++) {
        tally *each = count->on_path->pdata[i];
        each->part.total_ns = tmk_saturating_add(each->part.total_ns, each->on_path_ns);
        each->part.paths++;
        if (each->on_path_ns > each->part.worst_ns) {
            each->part.worst_ns = each->on_path_ns;
            each->part.worst = root;
        }
        if (each->on_path_ns > largest_ns) {
            largest_ns = each->on_path_ns;
            largest = &each->part;
        }
        length_ns = tmk_saturating_add(length_ns, each->on_path_ns);
        each->on_path_ns = 0;
    }
    g_ptr_array_set_size(count->on_path, 0);
    if (largest != NULL) {
        largest->largest++;
    }
    if (length_ns > count->totals.slowest_ns) {
        count->totals.slowest_ns = length_ns;
        count->totals.slowest = root;
    }
    count->totals.total_ns += (double)length_ns;
    count->totals.paths++;
}

static int latest_first(const void *left, const void *right, void *data)
{
    const tmk_node *a = (const tmk_node *)data + *(const uint32_t *)left;
    const tmk_node *b = (const tmk_node *)data + *(const uint32_t *)right;
    return a->ts != b->ts ? (a->ts < b->ts) - (a->ts > b->ts) : (a->id > b->id) - (a->id < b->id);
}

static int largest_first(const void *left, const void *right, void *graph)
{
    const tmk_path_part *a = left;
    const tmk_path_part *b = right;
    int order = (a->total_ns < b->total_ns) - (a->total_ns > b->total_ns);
    if (order == 0) {
        order = strcmp(tmk_span_graph_host_name(graph, a->host),
                       tmk_span_graph_host_name(graph, b->host));
    }
    if (order == 0) {
        order = strcmp(tmk_span_graph_text(graph, a->name), tmk_span_graph_text(graph, b->name));
    }
    return order != 0 ? order : (int)a->kind - (int)b->kind;
}

tmk_path_totals tmk_path_totals_of(tmk_span_graph *graph, GArray *roots, bool upstream)
{
    g_autoptr(GHashTable) tallies = g_hash_table_new_full(hash_part, parts_equal, g_free, NULL);
    g_autoptr(GPtrArray) on_path = g_ptr_array_new();
    g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(tmk_step));
    counter count = {.nodes = graph->nodes,
                     .totals = {.parts = g_array_new(FALSE, FALSE, sizeof(tmk_path_part)),
                                .slowest = TMK_NO_NODE,
                                .covered = TMK_RANGE_NONE},
                     .tallies = tallies,
                     .on_path = on_path};
    g_array_sort_with_data(roots, latest_first, graph->nodes);
    uint64_t last_move = graph->moves + MAX_MOVES;
    for (size_t i = 0; i < roots->len && graph->moves < last_move; i++) {
        tmk_critical_path(graph, g_array_index(roots, uint32_t, i), upstream, steps);
        for (size_t step = 0; step < steps->len; step++) {
            count_step(&count, &g_array_index(steps, tmk_step, step));
        }
        end_path(&count, g_array_index(roots, uint32_t, i));
    }
    count.totals.left_out = roots->len - count.totals.paths;
    GHashTableIter each;
    g_hash_table_iter_init(&each, tallies);
    for (void *part; g_hash_table_iter_next(&each, &part, NULL);) {
        g_array_append_vals(count.totals.parts, part, 1);
    }
    g_array_sort_with_data(count.totals.parts, largest_first, graph);
    return count.totals;
}

void tmk_path_totals_clear(tmk_path_totals *totals)
{
    g_clear_pointer(&totals->parts, g_array_unref);
}

typedef enum {
    UNKNOWN,
    OUTSIDE,
    INSIDE /* It is an instance, or has one among its ancestors. */
} placement;

/* Leaves the answer on the way, so that no ancestor is climbed to twice. */
static placement place(const tmk_node *nodes, uint8_t *placements, uint32_t node)
{
    uint32_t known = node;
    while (known != TMK_NO_NODE && placements[known] == UNKNOWN) {
        known = nodes[known].parent;
    }
    placement found = known != TMK_NO_NODE ? placements[known] : OUTSIDE;
    for (; node != known; node = nodes[node].parent) {
        placements[node] = (uint8_t)found;
    }
    return found;
}

GArray *tmk_path_instances(const tmk_span_graph *graph, const char *name, tmk_range starts,
                           GHashTable *hosts)
{
    size_t texts = tmk_timeline_text_count(graph->texts);
    g_autofree bool *matches = g_new0(bool, texts);
    for (uint32_t text = 0; text < texts; text++) {
        matches[text] = tmk_span_name_matches(name, tmk_span_graph_text(graph, text));
    }
    /* A program often shares its name with its main span, and is no instance of that. */
    bool processes = true;
    for (uint32_t at = 0; at < graph->count && processes; at++) {
        processes = !matches[graph->nodes[at].name] || graph->nodes[at].kind == TMK_SPAN_PROCESS;
    }
    GArray *roots = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autofree uint8_t *placements = g_new0(uint8_t, graph->count);
    for (uint32_t at = 0; at < graph->count; at++) {
        const tmk_node *node = &graph->nodes[at];
        if (matches[node->name] && (node->kind == TMK_SPAN_PROCESS) == processes && !node->open &&
            tmk_range_holds(starts, node->ts) &&
            g_hash_table_contains(hosts, GUINT_TO_POINTER(node->host))) {
            placements[at] = INSIDE;
            g_array_append_val(roots, at);
        }
    }
    unsigned kept = 0;
    for (size_t i = 0; i < roots->len; i++) {
        uint32_t root = g_array_index(roots, uint32_t, i);
        if (place(graph->nodes, placements, graph->nodes[root].parent) == OUTSIDE) {
            g_array_index(roots, uint32_t, kept++) = root;
        }
    }
    return g_array_set_size(roots, kept);
}
