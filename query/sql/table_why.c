/* `why(name, since, until, hosts, slower_than)`: a verdict, the causes behind it, and notes. */
#include "base/clock.h"
#include "base/json.h"
#include "query/analysis/why/why.h"
#include "query/sql/rows_table.h"
#include "query/sql/span_names.h"

#include <inttypes.h>
#include <math.h>

/* One span is compared with those of its name that start this near to it. */
#define NEIGHBOURHOOD_NS (5 * TMK_MINUTE)

enum {
    KIND,
    RANK,
    CAUSE,
    HOST,
    SPAN,
    SUBJECT,
    COUNT,
    SLOW,
    TYPICAL,
    EXTRA,
    SHARE,
    EXAMPLE,
    SUMMARY,
    EVIDENCE,
    TS,
    DUR,
    PATH_HOSTS,
    NAME,
    SINCE,
    UNTIL,
    HOSTS,
    SLOWER_THAN
};

static const tmk_column columns[] = {
    [KIND] = {.name = "kind", .type = TMK_SQL_TEXT},
    [RANK] = {.name = "rank", .type = TMK_SQL_INT},
    [CAUSE] = {.name = "cause", .type = TMK_SQL_TEXT},
    [HOST] = {.name = "host", .type = TMK_SQL_TEXT},
    [SPAN] = {.name = "span", .type = TMK_SQL_TEXT},
    [SUBJECT] = {.name = "subject", .type = TMK_SQL_TEXT},
    [COUNT] = {.name = "count", .type = TMK_SQL_INT},
    [SLOW] = {.name = "slow_ns", .type = TMK_SQL_DURATION},
    [TYPICAL] = {.name = "typical_ns", .type = TMK_SQL_DURATION},
    [EXTRA] = {.name = "extra_ns", .type = TMK_SQL_DURATION},
    [SHARE] = {.name = "share", .type = "REAL"},
    [EXAMPLE] = {.name = "example_id", .type = TMK_SQL_INT},
    [SUMMARY] = {.name = "summary", .type = TMK_SQL_TEXT},
    [EVIDENCE] = {.name = "evidence", .type = TMK_SQL_TEXT},
    [TS] = {.name = "ts", .type = TMK_SQL_TIMESTAMP},
    [DUR] = {.name = "dur", .type = TMK_SQL_DURATION},
    [PATH_HOSTS] = {.name = "path_hosts", .type = TMK_SQL_TEXT},
    [NAME] = {.name = "name", .type = "ANY", .use = TMK_AS_ARGUMENT, .gain = 100},
    [SINCE] = {.name = "since", .type = TMK_SQL_TIMESTAMP, .use = TMK_AS_ARGUMENT, .gain = 2},
    [UNTIL] = {.name = "until", .type = TMK_SQL_TIMESTAMP, .use = TMK_AS_ARGUMENT, .gain = 2},
    [HOSTS] = {.name = "hosts", .type = TMK_SQL_TEXT, .use = TMK_AS_ARGUMENT, .gain = 2},
    [SLOWER_THAN] = {.name = "slower_than",
                     .type = TMK_SQL_DURATION,
                     .use = TMK_AS_ARGUMENT,
                     .gain = 2},
};

static void set_whole(tmk_table_rows *rows, int column, double value)
{
    tmk_table_rows_int(rows, column, llround(MIN(value, 9e18)));
}

static void set_example(tmk_table_rows *rows, const tmk_span_graph *graph, uint32_t node)
{
    if (node != TMK_NO_NODE) {
        tmk_table_rows_int(rows, EXAMPLE, tmk_span_graph_nodes(graph, NULL)[node].id);
    }
}

static void set_times(tmk_table_rows *rows, tmk_range times)
{
    if (times.first <= times.last) {
        tmk_table_rows_int(rows, TS, times.first);
        tmk_table_rows_int(rows, DUR, tmk_saturating_sub(times.last, times.first));
    }
}

static void set_hosts(tmk_table_rows *rows, const tmk_span_graph *graph, GHashTable *hosts)
{
    g_autoptr(GList) ids = g_hash_table_get_keys(hosts);
    g_autoptr(GList) names = NULL;
    for (const GList *id = ids; id != NULL; id = id->next) {
        names = g_list_prepend(names,
                               (char *)tmk_span_graph_host_name(graph, GPOINTER_TO_UINT(id->data)));
    }
    names = g_list_sort(names, (GCompareFunc)strcmp);
    g_autoptr(GString) text = g_string_new(NULL);
    tmk_json_writer json = {.out = text};
    tmk_json_begin_array(&json);
    for (const GList *name = names; name != NULL; name = name->next) {
        tmk_json_string(&json, name->data);
    }
    tmk_json_end_array(&json);
    tmk_table_rows_text(rows, PATH_HOSTS, text->str);
}

static void add_row(tmk_table_rows *rows, const char *kind, const char *summary)
{
    tmk_table_rows_add(rows);
    tmk_table_rows_text(rows, KIND, kind);
    tmk_table_rows_text(rows, SUMMARY, summary);
}

static void add_verdict(tmk_table_rows *rows, const tmk_span_graph *graph, const tmk_why *why)
{
    const tmk_instances *instances = &why->instances;
    add_row(rows, "verdict", why->verdict);
    tmk_table_rows_int(rows, COUNT, (int64_t)instances->count);
    if (instances->count > instances->slow_count) {
        set_whole(rows, TYPICAL, instances->typical_ns);
        set_whole(rows, EXTRA, instances->extra_ns);
    }
    set_example(rows, graph, instances->slowest);
    set_times(rows, instances->times);
    set_hosts(rows, graph, why->hosts);
}

static void add_cause(tmk_table_rows *rows, const tmk_span_graph *graph, const tmk_why *why,
                      const tmk_why_request *request, size_t index)
{
    const tmk_finding *finding = why->findings->pdata[index];
    add_row(rows, "cause", why->summaries->pdata[index]);
    tmk_table_rows_int(rows, RANK, (int64_t)index + 1);
    tmk_table_rows_text(rows, CAUSE, tmk_cause_name(finding->cause));
    if (finding->host_count == 1) {
        tmk_table_rows_text(rows, HOST, tmk_span_graph_host_name(graph, finding->host));
    }
    tmk_table_rows_text(rows, SPAN,
                        finding->name == why->instances.name
                            ? request->name
                            : tmk_span_graph_text(graph, finding->name));
    tmk_table_rows_text(rows, SUBJECT, finding->subject);
    set_whole(rows, COUNT, finding->count);
    if (finding->count > 0) {
        set_whole(rows, SLOW, finding->slow_ns);
    }
    set_whole(rows, TYPICAL, why->instances.typical_ns);
    set_whole(rows, EXTRA, finding->extra_ns);
    tmk_table_rows_real(rows, SHARE, finding->share);
    set_example(rows, graph, finding->example);
    set_times(rows, finding->times);
    g_autoptr(GString) evidence = g_string_new(NULL);
    for (size_t i = 0; i < finding->evidence->len; i++) {
        g_string_append_printf(evidence, "%s%s", i > 0 ? "\n" : "",
                               g_strdelimit(finding->evidence->pdata[i], "\n", ' '));
    }
    tmk_table_rows_text(rows, EVIDENCE, evidence->str);
}

/* Gives the span's name, and moves the request to the time around it. */
static char *name_of_id(tmk_db *db, tmk_why_request *request, GError **error)
{
    g_autoptr(tmk_span_graph) graph =
        tmk_span_graph_load(db, tmk_span_graph_range_of(db, request->id));
    uint32_t found = tmk_span_graph_find(graph, request->id);
    const tmk_node *node = found != TMK_NO_NODE ? &tmk_span_graph_nodes(graph, NULL)[found] : NULL;
    if (node == NULL || node->open) {
        g_set_error(error, TMK_ERROR, TMK_NOT_FOUND,
                    "no span that has ended has the id %" PRId64 "; the table `spans` lists them",
                    request->id);
        return NULL;
    }
    tmk_range *starts = &request->starts;
    starts->first = starts->first == INT64_MIN ? tmk_saturating_sub(node->ts, NEIGHBOURHOOD_NS)
                                               : MIN(starts->first, node->ts);
    starts->last = starts->last == INT64_MAX ? tmk_saturating_add(node->ts, NEIGHBOURHOOD_NS)
                                             : MAX(starts->last, node->ts);
    const char *name = tmk_span_graph_text(graph, node->name);
    if (tmk_span_graph_choose_range(db, name, *starts).first > node->ts) {
        starts->last = node->ts; /* Too many come after it for all to be loaded. */
    }
    return g_strdup(name);
}

static char *read_request(const tmk_arguments *arguments, tmk_why_request *request, GError **error)
{
    if (!tmk_argument_require(arguments, NAME, error) ||
        !tmk_argument_range(arguments, SINCE, UNTIL, &request->starts, error) ||
        !tmk_argument_duration(arguments, SLOWER_THAN, &request->slower_than_ns, error)) {
        return NULL;
    }
    sqlite3_value *name = tmk_argument(arguments, NAME);
    if (sqlite3_value_type(name) != SQLITE_INTEGER) {
        return g_strdup(tmk_argument_text(arguments, NAME));
    }
    request->id = sqlite3_value_int64(name);
    return name_of_id(arguments->session->db, request, error);
}

static bool fill(const tmk_arguments *arguments, tmk_table_rows *rows, GError **error)
{
    tmk_db *db = arguments->session->db;
    g_autoptr(GHashTable) hosts = tmk_argument_host_ids(arguments, HOSTS);
    tmk_why_request request = {.hosts = hosts};
    g_autofree char *name = read_request(arguments, &request, error);
    if (name == NULL) {
        return false;
    }
    request.name = name;
    request.starts = tmk_span_graph_choose_range(db, name, request.starts);
    g_autoptr(tmk_span_graph) graph =
        tmk_span_graph_load(db, tmk_span_graph_widen_range(db, name, request.starts));
    g_autoptr(tmk_why) why = tmk_why_ask(arguments->session->catalog, graph, &request);
    if (why->instances.count + why->instances.open_count == 0) {
        return tmk_fail_no_such_span(arguments->session, name, error);
    }
    add_verdict(rows, graph, why);
    for (size_t i = 0; i < why->findings->len; i++) {
        add_cause(rows, graph, why, &request, i);
    }
    for (size_t i = 0; i < why->notes->len; i++) {
        add_row(rows, "note", why->notes->pdata[i]);
    }
    return true;
}

const tmk_table tmk_table_why = {.name = "why",
                                 .example = "why('checkout', ago('10m'), now(), 'web-*')",
                                 TMK_ROWS_TABLE(columns, fill)};
