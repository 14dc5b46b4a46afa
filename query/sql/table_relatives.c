/* `ancestors(span_id)` and `descendants(span_id)`: a span's relatives by `parent_id`. */
#include "query/sql/kept_graph.h"
#include "query/sql/rows_table.h"

enum {
    ID,
    DEPTH,
    TS,
    DUR,
    HOST,
    CATEGORY,
    NAME,
    PARENT_ID,
    SPAN_ID
};

static const tmk_column columns[] = {
    [ID] = {.name = "id", .type = TMK_SQL_INT},
    [DEPTH] = {.name = "depth", .type = TMK_SQL_INT},
    [TS] = {.name = "ts", .type = TMK_SQL_TIMESTAMP},
    [DUR] = {.name = "dur", .type = TMK_SQL_DURATION},
    [HOST] = {.name = "host", .type = TMK_SQL_TEXT},
    [CATEGORY] = {.name = "category", .type = TMK_SQL_TEXT},
    [NAME] = {.name = "name", .type = TMK_SQL_TEXT},
    [PARENT_ID] = {.name = "parent_id", .type = TMK_SQL_INT},
    [SPAN_ID] = {.name = "span_id", .type = TMK_SQL_INT, .use = TMK_AS_ARGUMENT, .gain = 100000},
};

static void add_row(tmk_table_rows *rows, const tmk_span_graph *graph, uint32_t at, int64_t depth)
{
    const tmk_node *nodes = tmk_span_graph_nodes(graph, NULL);
    const tmk_node *node = &nodes[at];
    tmk_table_rows_add(rows);
    tmk_table_rows_int(rows, ID, node->id);
    tmk_table_rows_int(rows, DEPTH, depth);
    tmk_table_rows_int(rows, TS, node->ts);
    if (!node->open) {
        tmk_table_rows_int(rows, DUR, tmk_saturating_sub(node->end_ts, node->ts));
    }
    tmk_table_rows_text(rows, HOST, tmk_span_graph_host_name(graph, node->host));
    tmk_table_rows_text(rows, CATEGORY, tmk_span_graph_text(graph, node->category));
    tmk_table_rows_text(rows, NAME, tmk_span_graph_text(graph, node->name));
    if (node->parent != TMK_NO_NODE) {
        tmk_table_rows_int(rows, PARENT_ID, nodes[node->parent].id);
    }
}

static void add_ancestors(tmk_table_rows *rows, const tmk_span_graph *graph, uint32_t node)
{
    const tmk_node *nodes = tmk_span_graph_nodes(graph, NULL);
    int64_t depth = 0;
    for (uint32_t at = nodes[node].parent; at != TMK_NO_NODE; at = nodes[at].parent) {
        add_row(rows, graph, at, ++depth);
    }
}

static void add_descendants(tmk_table_rows *rows, const tmk_span_graph *graph, uint32_t node)
{
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_array_append_val(found, node);
    for (size_t next = 0, depth = 1; next < found->len; depth++) {
        for (size_t level_end = found->len; next < level_end; next++) {
            uint32_t child =
                tmk_span_graph_first_child(graph, g_array_index(found, uint32_t, next));
            for (; child != TMK_NO_NODE; child = tmk_span_graph_next_sibling(graph, child)) {
                add_row(rows, graph, child, (int64_t)depth);
                g_array_append_val(found, child);
            }
        }
    }
}

enum {
    ANCESTORS,
    DESCENDANTS
};

static bool fill(const tmk_arguments *arguments, tmk_table_rows *rows, GError **error)
{
    int64_t id = 0;
    if (!tmk_argument_id(arguments, SPAN_ID, &id, error)) {
        return false;
    }
    uint32_t node;
    tmk_span_graph *graph =
        id != 0 ? tmk_kept_graph_around(arguments->session, id, true, &node) : NULL;
    if (graph != NULL && arguments->table->source == ANCESTORS) {
        add_ancestors(rows, graph, node);
    } else if (graph != NULL) {
        add_descendants(rows, graph, node);
    }
    return true;
}

const tmk_table tmk_table_ancestors = {.name = "ancestors",
                                       .example = "spans s, ancestors(s.id)",
                                       .source = ANCESTORS,
                                       TMK_ROWS_TABLE(columns, fill)};

const tmk_table tmk_table_descendants = {.name = "descendants",
                                         .example = "spans s, descendants(s.id)",
                                         .source = DESCENDANTS,
                                         TMK_ROWS_TABLE(columns, fill)};
