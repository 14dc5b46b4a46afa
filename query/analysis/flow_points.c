#include "query/analysis/flow_points.h"

#include "base/clock.h"

/* A point may seem this much earlier than its flow's beginning, by the clocks of two hosts. */
#define SKEW_NS TMK_SECOND

enum {
    FEW_POINTS = 16
};

void tmk_flow_points_add(GArray *points, const tmk_timeline_set *set, int64_t host)
{
    size_t count = points->len;
    g_array_set_size(points, (unsigned)(count + tmk_timeline_rows(set->block, TMK_FLOWS)));
    for (size_t i = 0, row = 0; i < set->parts->len; i++) {
        const tmk_timeline_part *part = &g_array_index(set->parts, tmk_timeline_part, i);
        for (size_t end = row + (size_t)part->rows[TMK_FLOWS]; row < end; row++) {
            tmk_flow_record flow;
            tmk_timeline_get(set->block, TMK_FLOWS, row, &flow);
            g_array_index(points, tmk_flow_point, count) =
                (tmk_flow_point){.key = flow.key,
                                 .ts = flow.ts,
                                 .span = flow.span_id,
                                 .arrival = (uint32_t)part->origin.arrival,
                                 .host = (uint32_t)host,
                                 .role = (uint32_t)flow.role};
            count += flow.span_id != 0;
        }
    }
    g_array_set_size(points, (unsigned)count);
}

static int in_flow_order(const void *left, const void *right)
{
    const tmk_flow_point *a = left;
    const tmk_flow_point *b = right;
    if (a->key != b->key) {
        return a->key < b->key ? -1 : 1;
    }
    if (a->ts != b->ts) {
        return a->ts < b->ts ? -1 : 1;
    }
    return a->role != b->role ? (int)a->role - (int)b->role
                              : (a->span > b->span) - (a->span < b->span);
}

static void sort_bucket(tmk_flow_point *points, size_t count)
{
    if (count > FEW_POINTS) {
        qsort(points, count, sizeof *points, in_flow_order);
        return;
    }
    for (size_t i = 1; i < count; i++) {
        tmk_flow_point moved = points[i];
        size_t at = i;
        for (; at > 0 && in_flow_order(&moved, &points[at - 1]) < 0; at--) {
            points[at] = points[at - 1];
        }
        points[at] = moved;
    }
}

/* Keys need only be together, so a counting sort by their hash does nearly all of the work. */
static void sort_points(tmk_flow_point *points, size_t count)
{
    size_t buckets = count / 4 + 1;
    g_autofree uint32_t *next = g_new0(uint32_t, buckets + 1);
    g_autofree tmk_flow_point *unsorted = g_memdup2(points, count * sizeof *points);
    for (size_t i = 0; i < count; i++) {
        next[tmk_slot_of(unsorted[i].key, buckets) + 1]++;
    }
    for (size_t bucket = 0; bucket < buckets; bucket++) {
        next[bucket + 1] += next[bucket];
    }
    for (size_t i = 0; i < count; i++) {
        points[next[tmk_slot_of(unsorted[i].key, buckets)]++] = unsorted[i];
    }
    for (size_t bucket = 0, first = 0; first < count; first = next[bucket++]) {
        sort_bucket(points + first, next[bucket] - first);
    }
}

/* Moves a flow's first beginning before the points that only skew can have put ahead of it. */
static void allow_for_skew(tmk_flow_point *points, size_t count)
{
    size_t begin = 0;
    while (begin < count && points[begin].role != TMK_FLOW_BEGIN) {
        begin++;
    }
    for (; begin > 0 && begin < count &&
           tmk_saturating_sub(points[begin].ts, points[begin - 1].ts) <= SKEW_NS;
         begin--) {
        tmk_flow_point earlier = points[begin - 1];
        points[begin - 1] = points[begin];
        points[begin] = earlier;
    }
}

/* The sources are always neighbours: one step, or a run of beginnings. */
static void join_key(const tmk_flow_point *points, size_t start, size_t stop,
                     tmk_flow_visitor visit, void *data)
{
    size_t first = start;
    size_t end = start;
    for (size_t i = start; i < stop; i++) {
        bool begins = points[i].role == TMK_FLOW_BEGIN;
        visit(points, i, begins ? end : first, end, data);
        if (points[i].role != TMK_FLOW_END) {
            bool joins = begins && i > start && points[i - 1].role == TMK_FLOW_BEGIN;
            first = joins ? first + (i - first == TMK_FLOW_MAX_SOURCES) : i;
            end = i + 1;
        }
    }
}

void tmk_flow_points_join(GArray *points, tmk_flow_visitor visit, void *data)
{
    tmk_flow_point *all = (void *)points->data;
    sort_points(all, points->len);
    for (size_t first = 0, end = 0; first < points->len; first = end) {
        while (end < points->len && all[end].key == all[first].key) {
            end++;
        }
        allow_for_skew(all + first, end - first);
        join_key(all, first, end, visit, data);
    }
}
