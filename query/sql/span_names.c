#include "query/sql/span_names.h"

#include "base/readable.h"
#include "base/text.h"
#include "query/analysis/span_graph.h"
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

static char *nearest_name(tmk_db *db, const char *name, bool *exists)
{
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(tmk_rows) hosts = tmk_db_query(db, "SELECT id FROM tmk_hosts");
    while (tmk_db_next(db, hosts)) {
        tmk_timeline_index_visit(db, sqlite3_column_int64(hosts, 0), &TMK_WINDOW_ALL, add_names,
                                 names);
    }
    const char **all = (const char **)g_hash_table_get_keys_as_array(names, NULL);
    for (const char **known = all; *known != NULL; known++) {
        *exists = *exists || tmk_span_name_matches(name, *known);
    }
    char *nearest = tmk_suggest(name, all);
    g_free((void *)all);
    return nearest;
}

bool tmk_fail_no_such_span(tmk_session *session, const char *name, GError **error)
{
    bool exists = false;
    g_autofree char *nearest = nearest_name(session->db, name, &exists);
    if (exists) {
        g_autoptr(GString) last = g_string_new(NULL);
        tmk_readable_time(last, tmk_span_graph_choose_range(session->db, name, TMK_RANGE_ALL).last);
        return tmk_fail(
            error, TMK_NOT_FOUND,
            "no span '%s' starts in that time on those hosts; the last is from about %s", name,
            last->str);
    }
    if (nearest != NULL) {
        return tmk_fail(error, TMK_NOT_FOUND, "no span '%s'; did you mean '%s'?", name, nearest);
    }
    return tmk_fail(error, TMK_NOT_FOUND,
                    "no span '%s' has ended; `telemark spans` lists the names", name);
}
