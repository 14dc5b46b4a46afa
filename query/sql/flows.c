#include "query/sql/flows.h"

#include "base/clock.h"
#include "schema/id.h"
#include "storage/timeline_index.h"

/* A point may seem this much earlier than its flow's beginning, by the clocks of two hosts. */
#define SKEW_NS TMK_SECOND

enum {
    MAX_SOURCES = 64
};

typedef struct {
    int64_t key, ts, span;
    uint32_t arrival;
    uint32_t host : 30, role : 2;
} flow_point;

static void list_piece(const tmk_piece *piece, const tmk_timeline_summary *summary, void *pieces)
{
    if (summary->tables >> TMK_FLOWS & 1) {
        g_array_append_vals(pieces, piece, 1);
    }
}

static void add_points(GArray *points, const tmk_timeline_set *set, int64_t host)
{
    for (size_t i = 0, row = 0; i < set->parts->len; i++) {
        const tmk_timeline_part *part = &g_array_index(set->parts, tmk_timeline_part, i);
        for (size_t end = row + (size_t)part->rows[TMK_FLOWS]; row < end; row++) {
            tmk_flow_record flow;
            tmk_timeline_get(set->block, TMK_FLOWS, row, &flow);
            flow_point point = {flow.key,       flow.ts,
                                flow.span_id,   (uint32_t)part->origin.arrival,
                                (uint32_t)host, (uint32_t)flow.role};
            g_array_append_vals(points, &point, flow.span_id != 0);
        }
    }
}

static GArray *read_points(tmk_db *db)
{
    GArray *points = g_array_new(FALSE, FALSE, sizeof(flow_point));
    g_autoptr(tmk_timeline_set) set = tmk_timeline_set_new();
    g_autoptr(tmk_rows) hosts = tmk_db_query(db, "SELECT id FROM tmk_hosts");
    while (tmk_db_next(db, hosts)) {
        int64_t host = sqlite3_column_int64(hosts, 0);
        g_autoptr(GArray) pieces = g_array_new(FALSE, FALSE, sizeof(tmk_piece));
        tmk_timeline_index_visit(db, host, &TMK_WINDOW_ALL, list_piece, pieces);
        for (size_t i = 0; i < pieces->len; i++) {
            if (tmk_timeline_set_read_or_warn(set, db, &g_array_index(pieces, tmk_piece, i),
                                              1U << TMK_FLOWS)) {
                add_points(points, set, host);
            }
        }
    }
    return points;
}

static int in_flow_order(const void *left, const void *right)
{
    const flow_point *a = left;
    const flow_point *b = right;
    const int64_t sides[][2] = {
        {a->key, b->key}, {a->ts, b->ts}, {a->role, b->role}, {a->span, b->span}};
    for (size_t i = 0; i < G_N_ELEMENTS(sides); i++) {
        if (sides[i][0] != sides[i][1]) {
            return sides[i][0] < sides[i][1] ? -1 : 1;
        }
    }
    return 0;
}

static void add_link(GHashTable *sets, const flow_point *tail, const flow_point *head)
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

/* Moves a flow's first beginning before the points that only skew can have put ahead of it. */
static void allow_for_skew(flow_point *points, size_t count)
{
    size_t begin = 0;
    while (begin < count && points[begin].role != TMK_FLOW_BEGIN) {
        begin++;
    }
    for (; begin > 0 && begin < count &&
           tmk_saturating_sub(points[begin].ts, points[begin - 1].ts) <= SKEW_NS;
         begin--) {
        flow_point earlier = points[begin - 1];
        points[begin - 1] = points[begin];
        points[begin] = earlier;
    }
}

/* The sources are always neighbours: one step, or a run of beginnings. */
static void resolve_key(GHashTable *sets, flow_point *points, size_t count)
{
    allow_for_skew(points, count);
    size_t first = 0;
    size_t end = 0;
    for (size_t i = 0; i < count; i++) {
        const flow_point *point = &points[i];
        for (size_t source = first; point->role != TMK_FLOW_BEGIN && source < end; source++) {
            if (points[source].span != point->span) {
                add_link(sets, &points[source], point);
            }
        }
        if (point->role != TMK_FLOW_END) {
            bool joins =
                point->role == TMK_FLOW_BEGIN && i > 0 && points[i - 1].role == TMK_FLOW_BEGIN;
            first = joins ? first + (i - first == MAX_SOURCES) : i;
            end = i + 1;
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
    g_autoptr(GArray) sorted = read_points(db);
    g_array_sort(sorted, in_flow_order);
    flow_point *points = (void *)sorted->data;
    for (size_t first = 0, end = 0; first < sorted->len; first = end) {
        while (end < sorted->len && points[end].key == points[first].key) {
            end++;
        }
        resolve_key(sets, points + first, end - first);
    }
    return sets;
}
