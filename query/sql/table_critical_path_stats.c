/* `critical_path_stats(names, since, until, hosts, upstream)`: critical paths, summed. */
#include "base/readable.h"
#include "query/sql/kept_graph.h"
#include "query/sql/path_words.h"
#include "query/sql/rows_table.h"
#include "query/sql/span_names.h"

enum {
    HOST,
    NAME,
    KIND,
    TOTAL,
    SHARE,
    PATHS,
    LARGEST,
    WORST_ID,
    INSTANCES,
    SLOWEST_ID,
    FIRST_TS,
    LAST_TS,
    SUMMARY,
    NAMES,
    SINCE,
    UNTIL,
    HOSTS,
    UPSTREAM
};

#define ARGUMENT(title, sql_type)                                                                  \
    {                                                                                              \
        .name = (title), .type = (sql_type), .use = TMK_AS_ARGUMENT, .gain = 2                     \
    }

static const tmk_column columns[] = {
    [HOST] = {.name = "host", .type = TMK_SQL_TEXT},
    [NAME] = {.name = "name", .type = TMK_SQL_TEXT},
    [KIND] = {.name = "kind", .type = TMK_SQL_TEXT},
    [TOTAL] = {.name = "total_ns", .type = TMK_SQL_DURATION},
    [SHARE] = {.name = "share", .type = "REAL"},
    [PATHS] = {.name = "paths", .type = TMK_SQL_INT},
    [LARGEST] = {.name = "largest", .type = TMK_SQL_INT},
    [WORST_ID] = {.name = "worst_id", .type = TMK_SQL_INT},
    [INSTANCES] = {.name = "instances", .type = TMK_SQL_INT},
    [SLOWEST_ID] = {.name = "slowest_id", .type = TMK_SQL_INT},
    [FIRST_TS] = {.name = "first_ts", .type = TMK_SQL_TIMESTAMP},
    [LAST_TS] = {.name = "last_ts", .type = TMK_SQL_TIMESTAMP},
    [SUMMARY] = {.name = "summary", .type = TMK_SQL_TEXT},
    [NAMES] = ARGUMENT("names", TMK_SQL_TEXT),
    [SINCE] = ARGUMENT("since", TMK_SQL_TIMESTAMP),
    [UNTIL] = ARGUMENT("until", TMK_SQL_TIMESTAMP),
    [HOSTS] = ARGUMENT("hosts", TMK_SQL_TEXT),
    [UPSTREAM] = ARGUMENT("upstream", TMK_SQL_INT),
};

static char *summarise(const tmk_span_graph *graph, const char *name, const tmk_path_totals *totals)
{
    const tmk_path_part *top = &g_array_index(totals->parts, tmk_path_part, 0);
    GString *out = g_string_new(NULL);
    g_string_append_printf(out, "Of the critical path of '%s', ", name);
    tmk_path_words_part(out, graph, totals, top);
    g_string_append(out, ", which is the largest part in ");
    tmk_readable_integer(out, top->largest, "");
    g_string_append(out, " of ");
    tmk_readable_integer(out, totals->paths, "");
    g_string_append(out, totals->paths == 1 ? " instance." : " instances.");
    tmk_path_words_sums(out, graph, totals);
    return g_string_free(out, FALSE);
}

static void add_parts(tmk_table_rows *rows, const tmk_span_graph *graph, const char *name,
                      const tmk_path_totals *totals)
{
    const tmk_node *nodes = tmk_span_graph_nodes(graph, NULL);
    for (size_t i = 0; i < totals->parts->len; i++) {
        const tmk_path_part *part = &g_array_index(totals->parts, tmk_path_part, i);
        tmk_table_rows_add(rows);
        tmk_table_rows_text(rows, HOST, tmk_span_graph_host_name(graph, part->host));
        tmk_table_rows_text(rows, NAME, tmk_span_graph_text(graph, part->name));
        tmk_table_rows_text(rows, KIND, tmk_step_kind_name(part->kind));
        tmk_table_rows_int(rows, TOTAL, part->total_ns);
        tmk_table_rows_real(rows, SHARE, (double)part->total_ns / totals->total_ns);
        tmk_table_rows_int(rows, PATHS, part->paths);
        tmk_table_rows_int(rows, LARGEST, part->largest);
        tmk_table_rows_int(rows, WORST_ID, nodes[part->worst].id);
        tmk_table_rows_int(rows, INSTANCES, totals->paths);
        tmk_table_rows_int(rows, SLOWEST_ID, nodes[totals->slowest].id);
        tmk_table_rows_int(rows, FIRST_TS, totals->covered.first);
        tmk_table_rows_int(rows, LAST_TS, totals->covered.last);
        g_autofree char *summary = i == 0 ? summarise(graph, name, totals) : NULL;
        tmk_table_rows_text(rows, SUMMARY, summary);
    }
}

static bool fill(const tmk_arguments *arguments, tmk_table_rows *rows, GError **error)
{
    tmk_db *db = arguments->session->db;
    tmk_range asked;
    int64_t upstream = 1;
    if (!tmk_argument_require(arguments, NAMES, error) ||
        !tmk_argument_range(arguments, SINCE, UNTIL, &asked, error) ||
        !tmk_argument_int(arguments, UPSTREAM, &upstream, error)) {
        return false;
    }
    const char *name = tmk_argument_text(arguments, NAMES);
    tmk_range starts = tmk_span_graph_choose_range(db, name, asked);
    if (starts.first > starts.last) {
        return tmk_fail_no_such_span(arguments->session, name, error);
    }
    tmk_span_graph *graph =
        tmk_kept_graph_over(arguments->session, tmk_span_graph_widen_range(db, name, starts));
    g_autoptr(GHashTable) hosts = tmk_argument_host_ids(arguments, HOSTS);
    g_autoptr(GArray) roots = tmk_path_instances(graph, name, starts, hosts);
    if (roots->len == 0) {
        return tmk_fail_no_such_span(arguments->session, name, error);
    }
    g_auto(tmk_path_totals) totals = tmk_path_totals_of(graph, roots, upstream != 0);
    tmk_range earlier = {asked.first, tmk_saturating_sub(starts.first, 1)};
    earlier = tmk_span_graph_choose_range(db, name,
                                          starts.first > asked.first ? earlier : TMK_RANGE_NONE);
    if (totals.left_out > 0 || earlier.first <= earlier.last) {
        tmk_db_warn(db, "there are too many spans to follow at once, so only the latest are "
                        "covered; give an earlier `until` to see the rest");
    }
    add_parts(rows, graph, name, &totals);
    return true;
}

const tmk_table tmk_table_critical_path_stats = {.name = "critical_path_stats",
                                                 .example =
                                                     "critical_path_stats('step', ago('10m'))",
                                                 TMK_ROWS_TABLE(columns, fill)};
