#include "query/view/sketch_tracks.h"

#include <math.h>

enum {
    MAX_THREAD_TRACKS = 64,
    MAX_CPU_TRACKS = 256,
    MAX_DEPTH = 48,
    MAX_PROCESS_DEPTH = 8,
    MAX_LASTING_PROCESSES = 3, /* Of those that outlast the range at both ends: mostly daemons. */
};

typedef struct {
    int64_t count, first, end;
    double busy_ns;
    tmk_stroke longest;
    int depth;
} bin;

struct tmk_band {
    tmk_track_key key;
    GArray *wide; /* Of tmk_stroke. */
    bin bins[];
};

struct tmk_bands {
    tmk_range range;
    size_t columns;
    int64_t column_ns;
    GHashTable *by_key;
    GPtrArray *all;
    tmk_band *last;
    size_t thread_tracks, cpu_tracks;
};

static guint hash_key(const void *data)
{
    const tmk_track_key *key = data;
    return ((guint)key->pid * 31 + (guint)key->number) * 31 + key->sort + g_direct_hash(key->name);
}

static gboolean same_key(const void *left, const void *right)
{
    const tmk_track_key *a = left;
    const tmk_track_key *b = right;
    return a->number == b->number && a->pid == b->pid && a->sort == b->sort && a->name == b->name;
}

static void free_track(void *track)
{
    g_array_unref(((tmk_band *)track)->wide);
    g_free(track);
}

tmk_bands *tmk_bands_new(tmk_range range, size_t columns)
{
    tmk_bands *tracks = g_new(tmk_bands, 1);
    *tracks = (tmk_bands){.range = range,
                          .columns = columns,
                          .column_ns = (range.last - range.first) / (int64_t)columns + 1,
                          .by_key = g_hash_table_new(hash_key, same_key),
                          .all = g_ptr_array_new_with_free_func(free_track)};
    return tracks;
}

void tmk_bands_free(tmk_bands *tracks)
{
    g_hash_table_unref(tracks->by_key);
    g_ptr_array_unref(tracks->all);
    g_free(tracks);
}

static bool take_room(tmk_bands *tracks, tmk_track_sort sort)
{
    if (sort == TMK_ON_THREAD || sort == TMK_ON_ASYNC) {
        return tracks->thread_tracks++ < MAX_THREAD_TRACKS;
    }
    return sort != TMK_ON_CPU || tracks->cpu_tracks++ < MAX_CPU_TRACKS;
}

tmk_band *tmk_bands_find(tmk_bands *tracks, tmk_track_key key)
{
    if (tracks->last != NULL && same_key(&tracks->last->key, &key)) {
        return tracks->last;
    }
    tracks->last = g_hash_table_lookup(tracks->by_key, &key);
    if (tracks->last != NULL) {
        return tracks->last;
    }
    if (!take_room(tracks, key.sort)) {
        tmk_track_sort rest = key.sort == TMK_ON_CPU ? TMK_ON_SCHEDULE : TMK_ON_OTHERS;
        return tmk_bands_find(tracks, (tmk_track_key){.sort = rest});
    }
    tmk_band *track = g_malloc0(sizeof *track + tracks->columns * sizeof(bin));
    track->key = key;
    track->wide = g_array_new(FALSE, FALSE, sizeof(tmk_stroke));
    g_hash_table_insert(tracks->by_key, &track->key, track);
    g_ptr_array_add(tracks->all, track);
    return tracks->last = track;
}

static size_t column_at(const tmk_bands *tracks, int64_t ts)
{
    int64_t offset = CLAMP(ts, tracks->range.first, tracks->range.last) - tracks->range.first;
    return (size_t)(offset / tracks->column_ns);
}

static int64_t end_of(const tmk_stroke *stroke)
{
    return tmk_saturating_add(stroke->ts, stroke->dur);
}

static void count_in(bin *into, const tmk_stroke *stroke)
{
    bool is_new = into->longest.name == NULL;
    into->first = is_new ? stroke->ts : MIN(into->first, stroke->ts);
    into->end = is_new ? end_of(stroke) : MAX(into->end, end_of(stroke));
    if (is_new || stroke->busy_ns > into->longest.busy_ns) {
        into->longest = *stroke;
    }
    into->count += stroke->count;
    into->busy_ns += stroke->busy_ns;
}

void tmk_bands_add(const tmk_bands *tracks, tmk_band *track, const tmk_stroke *stroke)
{
    if (stroke->dur >= tracks->column_ns && track->wide->len < MAX_DEPTH * tracks->columns) {
        g_array_append_val(track->wide, *stroke);
    } else {
        count_in(&track->bins[column_at(tracks, stroke->ts)], stroke);
    }
}

void tmk_bands_spread(const tmk_bands *tracks, tmk_band *track, const tmk_stroke *stroke)
{
    size_t last = column_at(tracks, end_of(stroke));
    int64_t start = stroke->ts;
    int64_t counted = 0;
    for (size_t column = column_at(tracks, start); column <= last; column++) {
        int64_t end = column < last
                          ? tracks->range.first + (int64_t)(column + 1) * tracks->column_ns
                          : end_of(stroke);
        double done = column < last ? (double)(end - stroke->ts) / (double)stroke->dur : 1;
        int64_t count = (int64_t)((double)stroke->count * done) - counted;
        if (count > 0 || stroke->count == 0) {
            double busy_ns =
                count > 0 ? stroke->busy_ns * (double)count / (double)stroke->count : 0;
            count_in(&track->bins[column], &(tmk_stroke){.ts = start,
                                                         .dur = end - start,
                                                         .count = count,
                                                         .busy_ns = busy_ns,
                                                         .name = stroke->name});
        }
        counted += count;
        start = end;
    }
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int outermost_first(const void *left, const void *right)
{
    const tmk_stroke *a = left;
    const tmk_stroke *b = right;
    return COMPARE(a->ts, b->ts) ?: COMPARE(b->dur, a->dur) ?: COMPARE(a->id, b->id);
}

static int depth_limit(tmk_track_sort sort)
{
    if (sort == TMK_ON_THREAD || sort == TMK_ON_ASYNC) {
        return MAX_DEPTH;
    }
    return sort == TMK_ON_PROCESSES ? MAX_PROCESS_DEPTH : 1;
}

static bool outlasts(const tmk_bands *tracks, const tmk_stroke *stroke)
{
    return stroke->ts < tracks->range.first &&
           (stroke->open || end_of(stroke) > tracks->range.last);
}

/* The highest free row is a span's depth if spans nest. What finds none gets a depth of -1.
 * Gives the number of rows. */
static int stack_wide(const tmk_bands *tracks, tmk_band *track)
{
    g_array_sort(track->wide, outermost_first);
    tmk_stroke *strokes = (tmk_stroke *)track->wide->data;
    size_t lasting = 0;
    for (size_t i = 0; track->key.sort == TMK_ON_PROCESSES && i < track->wide->len; i++) {
        lasting += outlasts(tracks, &strokes[i]);
    }
    int64_t ends[MAX_DEPTH];
    int rows = 0;
    for (size_t i = 0; i < track->wide->len; i++) {
        tmk_stroke *stroke = &strokes[i];
        int depth = 0;
        while (depth < rows && ends[depth] > stroke->ts) {
            depth++;
        }
        bool is_surplus = lasting > MAX_LASTING_PROCESSES && outlasts(tracks, stroke);
        lasting -= is_surplus;
        stroke->depth = is_surplus || depth == depth_limit(track->key.sort) ? -1 : depth;
        if (stroke->depth >= 0) {
            ends[depth] = end_of(stroke);
            rows = MAX(rows, depth + 1);
        }
    }
    return rows;
}

/* A column's count goes under every wide stroke that holds its longest. */
static void push_bins_down(const tmk_bands *tracks, tmk_band *track, const tmk_stroke *wide)
{
    size_t last = column_at(tracks, end_of(wide));
    for (size_t column = column_at(tracks, wide->ts); column <= last; column++) {
        bin *under = &track->bins[column];
        if (under->longest.ts < end_of(wide) && end_of(&under->longest) >= wide->ts &&
            (under->longest.ts >= wide->ts || end_of(&under->longest) > wide->ts)) {
            under->depth = MAX(under->depth, wide->depth + 1);
        }
    }
}

static tmk_stroke stroke_of(const bin *counted)
{
    tmk_stroke stroke = counted->longest;
    stroke.depth = counted->depth;
    if (counted->count != 1) {
        stroke = (tmk_stroke){.ts = counted->first,
                              .dur = tmk_saturating_sub(counted->end, counted->first),
                              .count = counted->count,
                              .busy_ns = counted->busy_ns,
                              .name = stroke.name,
                              .depth = counted->depth};
    }
    return stroke;
}

static double density(const tmk_bands *tracks, const tmk_stroke *stroke)
{
    return stroke->busy_ns / (double)MAX(stroke->dur, tracks->column_ns);
}

/* Joins neighbours that would look alike. */
static bool extend(const tmk_bands *tracks, tmk_stroke *run, const tmk_stroke *next)
{
    if (run->name != next->name || run->depth != next->depth || run->count == 1 ||
        next->count == 1 || tmk_saturating_sub(next->ts, end_of(run)) > tracks->column_ns / 2 ||
        fabs(density(tracks, run) - density(tracks, next)) > density(tracks, run) / 8) {
        return false;
    }
    run->dur = tmk_saturating_sub(MAX(end_of(run), end_of(next)), run->ts);
    run->count += next->count;
    run->busy_ns += next->busy_ns;
    return true;
}

/* What found no row goes under all the others, as one stroke wherever it overlaps. */
static void visit_surplus(tmk_band *track, int depth, tmk_stroke_visitor visit, void *data)
{
    bin heap = {0};
    for (size_t i = 0; i <= track->wide->len; i++) {
        const tmk_stroke *next =
            i < track->wide->len ? &g_array_index(track->wide, tmk_stroke, i) : NULL;
        if (heap.count > 0 && (next == NULL || next->ts >= heap.end)) {
            heap.depth = depth;
            tmk_stroke stroke = stroke_of(&heap);
            visit(&track->key, &stroke, data);
            heap = (bin){0};
        }
        if (next != NULL && next->depth < 0) {
            count_in(&heap, next);
        }
    }
}

static void finish_track(const tmk_bands *tracks, tmk_band *track, tmk_stroke_visitor visit,
                         void *data)
{
    visit_surplus(track, stack_wide(tracks, track), visit, data);
    for (size_t i = 0; i < track->wide->len; i++) {
        const tmk_stroke *wide = &g_array_index(track->wide, tmk_stroke, i);
        if (wide->depth >= 0) {
            visit(&track->key, wide, data);
        }
        if (wide->depth >= 0 && depth_limit(track->key.sort) > 1) {
            push_bins_down(tracks, track, wide);
        }
    }
    tmk_stroke run = {0};
    for (size_t column = 0; column < tracks->columns; column++) {
        tmk_stroke next = stroke_of(&track->bins[column]);
        if (next.name != NULL && !extend(tracks, &run, &next)) {
            if (run.name != NULL) {
                visit(&track->key, &run, data);
            }
            run = next;
        }
    }
    if (run.name != NULL) {
        visit(&track->key, &run, data);
    }
}

static int in_shown_order(const void *left, const void *right)
{
    const tmk_track_key *a = &(*(tmk_band *const *)left)->key;
    const tmk_track_key *b = &(*(tmk_band *const *)right)->key;
    return COMPARE(a->sort, b->sort)
               ?: COMPARE(a->pid, b->pid)
                      ?: COMPARE(a->number, b->number) ?: g_strcmp0(a->name, b->name);
}

void tmk_bands_finish(tmk_bands *tracks, tmk_stroke_visitor visit, void *data)
{
    g_ptr_array_sort(tracks->all, in_shown_order);
    for (size_t i = 0; i < tracks->all->len; i++) {
        finish_track(tracks, tracks->all->pdata[i], visit, data);
    }
}
