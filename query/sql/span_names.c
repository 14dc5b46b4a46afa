#include "query/sql/span_names.h"

#include "base/readable.h"
#include "base/text.h"
#include "query/sql/kept_graph.h"
#include "storage/timeline_index.h"

enum {
    MAX_NAMES = 10000
};

static void add_names(const tmk_piece *piece G_GNUC_UNUSED, const tmk_timeline_summary *summary,
                      void *names)
{
    tmk_reader left = summary->names;
    for (tmk_name_summary name; tmk_timeline_summary_next_name(&left, &name);) {
        if (name.table == TMK_SPANS && g_hash_table_size(names) < MAX_NAMES &&
            !g_hash_table_contains(names, name.name)) {
            g_hash_table_add(names, g_strdup(name.name));
        }
    }
}

static char *nearest_name(tmk_db *db, const char *name)
{
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(tmk_rows) hosts = tmk_db_query(db, "SELECT id FROM tmk_hosts");
    while (tmk_db_next(db, hosts)) {
        tmk_timeline_index_visit(db, sqlite3_column_int64(hosts, 0), &TMK_WINDOW_ALL, add_names,
                                 names);
    }
    g_autofree void *all = g_hash_table_get_keys_as_array(names, NULL);
    return tmk_suggest(name, all);
}

/* Prefers one that has ended. The pieces' summaries would not do: they may be hours off. */
static const tmk_node *find_last(const tmk_span_graph *graph, const char *name)
{
    uint32_t count;
    const tmk_node *nodes = tmk_span_graph_nodes(graph, &count);
    const tmk_node *last = NULL;
    for (uint32_t i = 0; i < count; i++) {
        const tmk_node *node = &nodes[i];
        bool is_better =
            last == NULL || (node->open == last->open ? node->ts > last->ts : last->open);
        if (is_better && tmk_span_name_matches(name, tmk_span_graph_text(graph, node->name))) {
            last = node;
        }
    }
    return last;
}

static bool fail_unknown(tmk_db *db, const char *name, GError **error)
{
    if (g_ascii_string_to_signed(name, 10, 1, INT64_MAX, NULL, NULL)) {
        return tmk_fail(error, TMK_NOT_FOUND,
                        "no span has the id or the name %s; the table `spans` has the ids", name);
    }
    const char *fits = tmk_is_glob(name) ? "matches" : "is named";
    g_autofree char *nearest = nearest_name(db, name);
    if (nearest != NULL) {
        return tmk_fail(error, TMK_NOT_FOUND, "no span %s '%s'; did you mean '%s'?", fits, name,
                        nearest);
    }
    return tmk_fail(error, TMK_NOT_FOUND, "no span %s '%s'; `telemark spans` lists the names", fits,
                    name);
}

bool tmk_fail_no_such_span(tmk_session *session, const char *name, GError **error)
{
    const tmk_span_graph *graph =
        tmk_kept_graph_over(session, tmk_span_graph_choose_range(session->db, name, TMK_RANGE_ALL));
    const tmk_node *last = find_last(graph, name);
    if (last == NULL) {
        return fail_unknown(session->db, name, error);
    }
    if (last->open) {
        return tmk_fail(error, TMK_NOT_FOUND, "no span '%s' has ended yet", name);
    }
    g_autoptr(GString) time = g_string_new(NULL);
    tmk_readable_time(time, last->ts);
    return tmk_fail(error, TMK_NOT_FOUND,
                    "no span '%s' starts in that time on those hosts; the last began at %s on %s",
                    name, time->str, tmk_span_graph_host_name(graph, last->host));
}
