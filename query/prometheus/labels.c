#include "query/prometheus/labels.h"

#include "base/text.h"
#include "query/prometheus/names.h"

/* Ours, and those that a scrape adds or that Prometheus gives a meaning. */
static const char *const taken[] = {"host", "instance", "job", "le", "quantile", NULL};

char *tmk_tile_label(const tmk_space *space)
{
    g_autofree char *label = tmk_snake_case(space->tile_title);
    return g_ascii_isalpha(*label) && !g_strv_contains(taken, label) ? g_steal_pointer(&label)
                                                                     : g_strdup("tile");
}

char *tmk_label_value(const char *name)
{
    return g_utf8_validate(name, -1, NULL) ? g_strdup(name) : tmk_text_for_terminal(name, -1);
}

static gboolean add_pair(void *name, void *value, void *labels)
{
    g_ptr_array_add(labels, g_strdup(name));
    g_ptr_array_add(labels, g_strdup(value));
    return FALSE;
}

static int by_name(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
    return strcmp(a, b);
}

GPtrArray *tmk_host_info_labels(tmk_db *db, int64_t host)
{
    g_autoptr(GTree) sorted = g_tree_new_full(by_name, NULL, g_free, g_free);
    g_autoptr(tmk_rows) rows = tmk_db_query(
        db,
        "SELECT 'label_' || key, value FROM tmk_hosts h, json_each(labels) WHERE h.id = ?1"
        " UNION ALL SELECT key, value FROM tmk_hosts h, json_each(json_object('host', name,"
        "  'kernel', kernel, 'architecture', architecture, 'cpu_model', cpu_model,"
        "  'agent_version', agent_version)) WHERE h.id = ?1",
        TMK_INT(host));
    while (tmk_db_next(db, rows)) {
        if (*tmk_rows_text(rows, 1) != '\0') {
            g_tree_insert(sorted, tmk_snake_case(tmk_rows_text(rows, 0)),
                          tmk_label_value(tmk_rows_text(rows, 1)));
        }
    }
    GPtrArray *labels = g_ptr_array_new_with_free_func(g_free);
    g_tree_foreach(sorted, add_pair, labels);
    return labels;
}
