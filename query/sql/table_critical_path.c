/* `critical_path(span_id, upstream)`: the steps that decided when a span ended. */
#include "base/readable.h"
#include "query/sql/kept_graph.h"
#include "query/sql/path_words.h"
#include "query/sql/rows_table.h"

enum {
    STEP,
    ID,
    TS,
    DUR,
    HOST,
    CATEGORY,
    NAME,
    KIND,
    SHARE,
    DEPTH,
    SUMMARY,
    SPAN_ID,
    UPSTREAM
};

static const tmk_column columns[] = {
    [STEP] = {.name = "step", .type = TMK_SQL_INT},
    [ID] = {.name = "id", .type = TMK_SQL_INT},
    [TS] = {.name = "ts", .type = TMK_SQL_TIMESTAMP},
    [DUR] = {.name = "dur", .type = TMK_SQL_DURATION},
    [HOST] = {.name = "host", .type = TMK_SQL_TEXT},
    [CATEGORY] = {.name = "category", .type = TMK_SQL_TEXT},
    [NAME] = {.name = "name", .type = TMK_SQL_TEXT},
    [KIND] = {.name = "kind", .type = TMK_SQL_TEXT},
    [SHARE] = {.name = "share", .type = "REAL"},
    [DEPTH] = {.name = "depth", .type = TMK_SQL_INT},
    [SUMMARY] = {.name = "summary", .type = TMK_SQL_TEXT},
    [SPAN_ID] = {.name = "span_id", .type = TMK_SQL_INT, .use = TMK_AS_ARGUMENT, .gain = 100000},
    [UPSTREAM] = {.name = "upstream", .type = TMK_SQL_INT, .use = TMK_AS_ARGUMENT, .gain = 1},
};

/* `depths` keeps what is counted on the way, because a deep path would count it for each step. */
static unsigned count_ancestors(const tmk_node *nodes, GHashTable *depths, uint32_t node)
{
    unsigned depth = 0;
    void *kept = NULL;
    uint32_t known = node;
    for (; nodes[known].parent != TMK_NO_NODE &&
           !g_hash_table_lookup_extended(depths, GUINT_TO_POINTER(known), NULL, &kept);
         known = nodes[known].parent) {
        depth++;
    }
    depth += GPOINTER_TO_UINT(kept);
    for (unsigned left = depth; node != known; node = nodes[node].parent, left--) {
        g_hash_table_insert(depths, GUINT_TO_POINTER(node), GUINT_TO_POINTER(left));
    }
    return depth;
}

static char *summarise(tmk_span_graph *graph, uint32_t root, const tmk_path_totals *totals)
{
    const tmk_node *node = &tmk_span_graph_nodes(graph, NULL)[root];
    GString *out = g_string_new(NULL);
    g_string_append_printf(out, "'%s' on %s took ", tmk_span_graph_text(graph, node->name),
                           tmk_span_graph_host_name(graph, node->host));
    tmk_readable_quantity(out, (double)tmk_saturating_sub(node->end_ts, node->ts), "ns");
    if (totals->covered.first < node->ts) {
        g_string_append(out, ", after ");
        tmk_readable_quantity(out, (double)tmk_saturating_sub(node->ts, totals->covered.first),
                              "ns");
        g_string_append(out, " upstream");
    }
    g_string_append(out, ". Of its critical path, ");
    tmk_path_words_part(out, graph, totals, &g_array_index(totals->parts, tmk_path_part, 0));
    g_string_append_c(out, '.');
    tmk_path_words_sums(out, graph, totals);
    return g_string_free(out, FALSE);
}

static void add_steps(tmk_table_rows *rows, tmk_span_graph *graph, uint32_t root, bool upstream)
{
    const tmk_node *nodes = tmk_span_graph_nodes(graph, NULL);
    g_autoptr(GArray) roots = g_array_new(FALSE, FALSE, sizeof root);
    g_auto(tmk_path_totals) totals =
        tmk_path_totals_of(graph, g_array_append_vals(roots, &root, 1), upstream);
    g_autoptr(GHashTable) depths = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(tmk_step));
    tmk_critical_path(graph, root, upstream, steps);
    for (size_t i = 0; i < steps->len; i++) {
        const tmk_step *step = &g_array_index(steps, tmk_step, i);
        const tmk_node *node = &nodes[step->node];
        int64_t dur = tmk_saturating_sub(step->end_ts, step->ts);
        tmk_table_rows_add(rows);
        tmk_table_rows_int(rows, STEP, (int64_t)i + 1);
        tmk_table_rows_int(rows, ID, node->id);
        tmk_table_rows_int(rows, TS, step->ts);
        tmk_table_rows_int(rows, DUR, dur);
        tmk_table_rows_text(rows, HOST, tmk_span_graph_host_name(graph, node->host));
        tmk_table_rows_text(rows, CATEGORY, tmk_span_graph_text(graph, node->category));
        tmk_table_rows_text(rows, NAME, tmk_span_graph_text(graph, node->name));
        tmk_table_rows_text(rows, KIND, tmk_step_kind_name(step->kind));
        tmk_table_rows_real(rows, SHARE, (double)dur / totals.total_ns);
        tmk_table_rows_int(rows, DEPTH, count_ancestors(nodes, depths, step->node));
        g_autofree char *summary = i == 0 ? summarise(graph, root, &totals) : NULL;
        tmk_table_rows_text(rows, SUMMARY, summary);
    }
}

static bool fill(const tmk_arguments *arguments, tmk_table_rows *rows, GError **error)
{
    int64_t id = 0;
    int64_t upstream = 1;
    if (!tmk_argument_id(arguments, SPAN_ID, &id, error) ||
        !tmk_argument_int(arguments, UPSTREAM, &upstream, error)) {
        return false;
    }
    uint32_t root;
    tmk_span_graph *graph =
        id != 0 ? tmk_kept_graph_around(arguments->session, id, false, &root) : NULL;
    if (graph != NULL) {
        add_steps(rows, graph, root, upstream != 0);
    }
    return true;
}

const tmk_table tmk_table_critical_path = {.name = "critical_path",
                                           .example = "spans s, critical_path(s.id)",
                                           TMK_ROWS_TABLE(columns, fill)};
