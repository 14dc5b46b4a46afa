#include "query/sql/flows.h"

#include "query/analysis/flow_points.h"
#include "schema/id.h"
#include "storage/timeline_index.h"

static void list_piece(const tmk_piece *piece, const tmk_timeline_summary *summary, void *pieces)
{
    if (summary->tables >> TMK_FLOWS & 1) {
        g_array_append_vals(pieces, piece, 1);
    }
}

static GArray *read_points(tmk_db *db)
{
    GArray *points = g_array_new(FALSE, FALSE, sizeof(tmk_flow_point));
    g_autoptr(tmk_timeline_set) set = tmk_timeline_set_new();
    g_autoptr(tmk_rows) hosts = tmk_db_query(db, "SELECT id FROM tmk_hosts");
    while (tmk_db_next(db, hosts)) {
        int64_t host = sqlite3_column_int64(hosts, 0);
        g_autoptr(GArray) pieces = g_array_new(FALSE, FALSE, sizeof(tmk_piece));
        tmk_timeline_index_visit(db, host, &TMK_WINDOW_ALL, list_piece, pieces);
        for (size_t i = 0; i < pieces->len; i++) {
            if (tmk_timeline_set_read_or_warn(set, db, &g_array_index(pieces, tmk_piece, i),
                                              1U << TMK_FLOWS)) {
                tmk_flow_points_add(points, set, host);
            }
        }
    }
    return points;
}

static void add_link(GHashTable *sets, const tmk_flow_point *tail, const tmk_flow_point *head)
{
    tmk_timeline_set *set = g_hash_table_lookup(sets, GSIZE_TO_POINTER(head->host));
    if (set == NULL) {
        set = tmk_timeline_set_new();
        g_hash_table_insert(sets, GSIZE_TO_POINTER(head->host), set);
    }
    const int64_t name[] = {head->key, tail->span, tail->ts, head->span, head->ts};
    tmk_link_record link = {.id = tmk_id(tmk_id_base(name, sizeof name), 0),
                            .kind = TMK_LINK_EXECUTION,
                            .head = head->span,
                            .tail = tail->span};
    tmk_timeline_add(set->block, TMK_LINKS, &link);
    tmk_timeline_part part = {.origin.arrival = MAX(head->arrival, tail->arrival)};
    if (set->parts->len == 0 ||
        g_array_index(set->parts, tmk_timeline_part, set->parts->len - 1).origin.arrival !=
            part.origin.arrival) {
        g_array_append_val(set->parts, part);
    }
    g_array_index(set->parts, tmk_timeline_part, set->parts->len - 1).rows[TMK_LINKS]++;
}

static void add_links(const tmk_flow_point *points, size_t point, size_t first, size_t end,
                      void *sets)
{
    for (size_t source = first; source < end; source++) {
        if (points[source].span != points[point].span) {
            add_link(sets, &points[source], &points[point]);
        }
    }
}

static void free_set(void *set)
{
    tmk_timeline_set_free(set);
}

GHashTable *tmk_flows_resolve(tmk_db *db)
{
    GHashTable *sets = g_hash_table_new_full(NULL, NULL, NULL, free_set);
    g_autoptr(GArray) points = read_points(db);
    tmk_flow_points_join(points, add_links, sets);
    return sets;
}
