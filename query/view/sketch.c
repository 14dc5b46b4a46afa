/* Chooses which pieces a sketch decodes and which it takes from their summaries, and puts what
 * they hold on tracks. */
#include "query/view/sketch.h"

#include "query/view/sketch_flows.h"
#include "query/view/sketch_tracks.h"
#include "storage/open_spans.h"
#include "storage/timeline_index.h"

#define BIT(table) (1U << (table))
#define COLUMN(block, table, record, field)                                                        \
    tmk_timeline_column(block, table, TMK_COLUMN(record, field))

enum {
    MAX_NAME_TRACKS = 12,
    MAX_LINK_PIECES = 64, /* Links have no time, so any piece may have some that are in view. */
    FULL_PIECE_ROWS = 16384
};

typedef struct {
    size_t host;
    tmk_piece piece;
    int64_t latest_end;
    unsigned tables; /* That it has. */
    unsigned read;   /* That are to be decoded. */
    int64_t rows;    /* Of spans and events. */
    GArray *names;   /* Of tmk_name_summary; NULL if it has too many to list. */
} piece_plan;

typedef struct {
    tmk_db *db;
    const tmk_sketch_request *request;
    GStringChunk *texts;
    GArray *plans; /* Of piece_plan, by host. */
    size_t link_pieces;
    bool by_name;
    tmk_sketch_flows *flows;
    tmk_timeline_set *set;

    size_t host;
    tmk_bands *tracks;
    GHashTable *tracked_names;
    const char **block_texts; /* Those of `set`, as far as they are in `texts`. */
} sketcher;

static void clear_plan(void *plan)
{
    g_clear_pointer(&((piece_plan *)plan)->names, g_array_unref);
}

static void plan_piece(const tmk_piece *piece, const tmk_timeline_summary *summary, void *data)
{
    sketcher *sketch = data;
    tmk_range range = sketch->request->range;
    bool overlaps = piece->min_ts <= range.last && summary->latest_end >= range.first;
    piece_plan plan = {.host = sketch->host,
                       .piece = *piece,
                       .latest_end = summary->latest_end,
                       .tables = overlaps ? summary->tables : 0};
    if (!overlaps && (summary->tables & BIT(TMK_LINKS)) &&
        sketch->link_pieces++ < MAX_LINK_PIECES) {
        plan.tables = BIT(TMK_LINKS);
    }
    if (overlaps && summary->names_complete) {
        plan.names = g_array_new(FALSE, FALSE, sizeof(tmk_name_summary));
        tmk_reader names = summary->names;
        for (tmk_name_summary name; tmk_timeline_summary_next_name(&names, &name);) {
            if (name.table == TMK_SPANS || name.table == TMK_EVENTS) {
                name.name = g_string_chunk_insert_const(sketch->texts, name.name);
                plan.rows += name.count;
                g_array_append_val(plan.names, name);
            }
        }
    } else if (overlaps) {
        plan.rows = FULL_PIECE_ROWS;
    }
    if (plan.tables != 0) {
        g_array_append_val(sketch->plans, plan);
    }
}

static int widest_first(const void *left, const void *right)
{
    const piece_plan *a = *(piece_plan *const *)left;
    const piece_plan *b = *(piece_plan *const *)right;
    int64_t a_ns = tmk_saturating_sub(a->latest_end, a->piece.min_ts);
    int64_t b_ns = tmk_saturating_sub(b->latest_end, b->piece.min_ts);
    return (a_ns < b_ns) - (a_ns > b_ns);
}

/* A summary says nothing of where in its piece a span lies, so the pieces that it would blur most
 * are decoded. So are those that the range cuts, which keeps the counts exact. */
static void choose_blurred(sketcher *sketch)
{
    g_autoptr(GPtrArray) plans = g_ptr_array_new();
    for (size_t i = 0; i < sketch->plans->len; i++) {
        g_ptr_array_add(plans, &g_array_index(sketch->plans, piece_plan, i));
    }
    g_ptr_array_sort(plans, widest_first);
    tmk_range range = sketch->request->range;
    int64_t budget = TMK_SKETCH_DETAILED_ROWS;
    for (size_t i = 0; i < plans->len; i++) {
        piece_plan *plan = plans->pdata[i];
        budget -= plan->rows;
        if (budget >= 0 || plan->names == NULL || plan->piece.min_ts < range.first ||
            plan->latest_end > range.last) {
            plan->read |= BIT(TMK_SPANS) | BIT(TMK_EVENTS);
        }
    }
}

/* Summaries do not count the schedule, so it is taken to be all else in a chunk. */
static bool can_read_schedule(sketcher *sketch)
{
    int64_t rows = 0;
    for (size_t i = 0; i < sketch->plans->len && rows <= TMK_SKETCH_DETAILED_ROWS; i++) {
        const piece_plan *plan = &g_array_index(sketch->plans, piece_plan, i);
        if ((plan->tables & BIT(TMK_SCHED)) && !plan->piece.in_journal) {
            rows += tmk_db_run(sketch->db, "SELECT rows FROM tmk_timeline_chunks WHERE id = ?",
                               TMK_INT(plan->piece.id)) -
                    (plan->names != NULL ? plan->rows : 0);
        }
    }
    return rows <= TMK_SKETCH_DETAILED_ROWS;
}

static void plan_reading(sketcher *sketch)
{
    int64_t rows = 0;
    for (sketch->host = 0; sketch->host < sketch->request->host_count; sketch->host++) {
        tmk_timeline_index_visit(sketch->db, sketch->request->hosts[sketch->host], &TMK_WINDOW_ALL,
                                 plan_piece, sketch);
    }
    for (size_t i = 0; i < sketch->plans->len; i++) {
        rows += g_array_index(sketch->plans, piece_plan, i).rows;
    }
    sketch->by_name = rows > TMK_SKETCH_DETAILED_ROWS;
    unsigned read = can_read_schedule(sketch) ? BIT(TMK_SCHED) : 0;
    if (sketch->by_name) {
        choose_blurred(sketch);
    } else {
        read |= BIT(TMK_SPANS) | BIT(TMK_EVENTS) | BIT(TMK_FLOWS) | BIT(TMK_LINKS);
    }
    for (size_t i = 0; i < sketch->plans->len; i++) {
        piece_plan *plan = &g_array_index(sketch->plans, piece_plan, i);
        plan->read = (plan->read | read) & plan->tables;
    }
}

static int longest_first(const void *left, const void *right, void *totals)
{
    const double *a = g_hash_table_lookup(totals, left);
    const double *b = g_hash_table_lookup(totals, right);
    return ((*a < *b) - (*a > *b)) ?: strcmp(left, right);
}

/* The names that take the most time get the tracks. */
static void choose_names(sketcher *sketch, const piece_plan *plans, size_t count)
{
    g_autoptr(GHashTable) totals = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (size_t i = 0; i < count; i++) {
        for (size_t n = 0; plans[i].names != NULL && n < plans[i].names->len; n++) {
            const tmk_name_summary *name = &g_array_index(plans[i].names, tmk_name_summary, n);
            if (name->table != TMK_SPANS) {
                continue;
            }
            if (!g_hash_table_contains(totals, name->name)) {
                g_hash_table_insert(totals, (char *)name->name, g_new0(double, 1));
            }
            *(double *)g_hash_table_lookup(totals, name->name) += (double)name->total_ns;
        }
    }
    g_autoptr(GList) names =
        g_list_sort_with_data(g_hash_table_get_keys(totals), longest_first, totals);
    g_hash_table_remove_all(sketch->tracked_names);
    for (const GList *name = names;
         name != NULL && g_hash_table_size(sketch->tracked_names) < MAX_NAME_TRACKS;
         name = name->next) {
        g_hash_table_add(sketch->tracked_names, name->data);
    }
}

static tmk_track_key key_by_name(const sketcher *sketch, const char *name)
{
    return g_hash_table_contains(sketch->tracked_names, name)
               ? (tmk_track_key){.sort = TMK_ON_NAME, .name = name}
               : (tmk_track_key){.sort = TMK_ON_OTHERS};
}

static const char *text_at(sketcher *sketch, int64_t index)
{
    if (sketch->block_texts[index] == NULL) {
        sketch->block_texts[index] = g_string_chunk_insert_const(
            sketch->texts, tmk_timeline_text(sketch->set->block, index));
    }
    return sketch->block_texts[index];
}

static bool is_in_view(const sketcher *sketch, int64_t ts, int64_t dur)
{
    tmk_range range = sketch->request->range;
    return ts <= range.last && (ts >= range.first || tmk_saturating_add(ts, dur) > range.first);
}

static void draw(sketcher *sketch, tmk_track_key key, tmk_stroke stroke)
{
    stroke.count = 1;
    stroke.busy_ns = (double)stroke.dur;
    tmk_bands_add(sketch->tracks, tmk_bands_find(sketch->tracks, key), &stroke);
}

static tmk_track_key key_by_place(int64_t kind, int64_t pid, int64_t tid)
{
    if (kind == TMK_SPAN_PROCESS) {
        return (tmk_track_key){.sort = TMK_ON_PROCESSES};
    }
    return kind == TMK_SPAN_ASYNC ? (tmk_track_key){.sort = TMK_ON_ASYNC, .pid = pid}
                                  : (tmk_track_key){TMK_ON_THREAD, pid, tid, NULL};
}

/* A piece's own reports of open spans are out of date: those count only if `are_open`. */
static void draw_spans(sketcher *sketch, bool are_open)
{
    const tmk_timeline *block = sketch->set->block;
    const int64_t *ids = COLUMN(block, TMK_SPANS, tmk_span_record, id);
    const int64_t *ts = COLUMN(block, TMK_SPANS, tmk_span_record, ts);
    const int64_t *durations = COLUMN(block, TMK_SPANS, tmk_span_record, dur);
    const int64_t *pids = COLUMN(block, TMK_SPANS, tmk_span_record, pid);
    const int64_t *tids = COLUMN(block, TMK_SPANS, tmk_span_record, tid);
    const int64_t *names = COLUMN(block, TMK_SPANS, tmk_span_record, name);
    const int64_t *kinds = COLUMN(block, TMK_SPANS, tmk_span_record, kind);
    const int64_t *states = COLUMN(block, TMK_SPANS, tmk_span_record, state);
    int64_t horizon = MIN(sketch->request->now_ns, sketch->request->range.last + 1);
    for (size_t row = 0, rows = tmk_timeline_rows(block, TMK_SPANS); row < rows; row++) {
        bool open = states[row] == TMK_SPAN_OPEN;
        int64_t dur = MAX(open ? tmk_saturating_sub(horizon, ts[row]) : durations[row], 0);
        if ((open && !are_open) || !is_in_view(sketch, ts[row], dur)) {
            continue;
        }
        const char *name = text_at(sketch, names[row]);
        draw(sketch,
             sketch->by_name && !open ? key_by_name(sketch, name)
                                      : key_by_place(kinds[row], pids[row], tids[row]),
             (tmk_stroke){.ts = ts[row],
                          .dur = dur,
                          .id = ids[row],
                          .name = name,
                          .open = open || states[row] == TMK_SPAN_UNFINISHED});
    }
}

static void draw_events(sketcher *sketch)
{
    for (size_t row = 0; row < tmk_timeline_rows(sketch->set->block, TMK_EVENTS); row++) {
        tmk_event_record event;
        tmk_timeline_get(sketch->set->block, TMK_EVENTS, row, &event);
        if (is_in_view(sketch, event.ts, 0)) {
            draw(sketch, (tmk_track_key){.sort = TMK_ON_EVENTS},
                 (tmk_stroke){.ts = event.ts, .id = event.id, .name = text_at(sketch, event.name)});
        }
    }
}

static void draw_schedule(sketcher *sketch)
{
    const tmk_timeline *block = sketch->set->block;
    const int64_t *ts = COLUMN(block, TMK_SCHED, tmk_sched_record, ts);
    const int64_t *durations = COLUMN(block, TMK_SCHED, tmk_sched_record, dur);
    const int64_t *cpus = COLUMN(block, TMK_SCHED, tmk_sched_record, cpu);
    const int64_t *names = COLUMN(block, TMK_SCHED, tmk_sched_record, comm);
    for (size_t row = 0, rows = tmk_timeline_rows(block, TMK_SCHED); row < rows; row++) {
        if (is_in_view(sketch, ts[row], durations[row])) {
            draw(sketch, (tmk_track_key){.sort = TMK_ON_CPU, .number = cpus[row]},
                 (tmk_stroke){.ts = ts[row],
                              .dur = MAX(durations[row], 0),
                              .name = text_at(sketch, names[row])});
        }
    }
}

static void draw_set(sketcher *sketch, bool are_open)
{
    g_autofree const char **texts =
        g_new0(const char *, tmk_timeline_text_count(sketch->set->block));
    sketch->block_texts = texts;
    draw_spans(sketch, are_open);
    draw_events(sketch);
    draw_schedule(sketch);
    sketch->block_texts = NULL;
}

static void draw_summary(sketcher *sketch, const piece_plan *plan)
{
    tmk_range range = sketch->request->range;
    tmk_stroke all = {.ts = MAX(plan->piece.min_ts, range.first), .name = ""};
    all.dur = MAX(MIN(plan->latest_end, range.last) - all.ts, 0);
    if (plan->tables & ~plan->read & BIT(TMK_SCHED)) {
        tmk_track_key key = {.sort = TMK_ON_SCHEDULE};
        tmk_bands_spread(sketch->tracks, tmk_bands_find(sketch->tracks, key), &all);
    }
    for (size_t i = 0; plan->names != NULL && i < plan->names->len; i++) {
        const tmk_name_summary *name = &g_array_index(plan->names, tmk_name_summary, i);
        if (!(plan->read & BIT(name->table))) {
            tmk_track_key key = name->table == TMK_SPANS ? key_by_name(sketch, name->name)
                                                         : (tmk_track_key){.sort = TMK_ON_EVENTS};
            all.count = name->count;
            all.busy_ns = (double)name->total_ns;
            all.name = name->name;
            tmk_bands_spread(sketch->tracks, tmk_bands_find(sketch->tracks, key), &all);
        }
    }
}

static void tell_stroke(const tmk_track_key *track, const tmk_stroke *stroke, void *data)
{
    sketcher *sketch = data;
    if (stroke->id != 0) {
        tmk_sketch_flows_note_span(sketch->flows, stroke->id);
    }
    sketch->request->stroke(sketch->host, track, stroke, sketch->request->data);
}

static void draw_host(sketcher *sketch, const piece_plan *plans, size_t count)
{
    const tmk_sketch_request *request = sketch->request;
    int64_t host = request->hosts[sketch->host];
    g_autoptr(tmk_bands) tracks = tmk_bands_new(request->range, request->columns);
    sketch->tracks = tracks;
    choose_names(sketch, plans, count);
    for (size_t i = 0; i < count && tmk_db_ok(sketch->db); i++) {
        if (plans[i].read != 0 && tmk_timeline_set_read_or_warn(sketch->set, sketch->db,
                                                                &plans[i].piece, plans[i].read)) {
            draw_set(sketch, false);
            tmk_sketch_flows_add(sketch->flows, sketch->set, host);
        }
        if (plans[i].tables != BIT(TMK_LINKS)) {
            draw_summary(sketch, &plans[i]);
        }
    }
    tmk_window begun = {{INT64_MIN, request->range.last}, TMK_RANGE_ALL};
    tmk_open_spans_read(sketch->db, host, &begun, sketch->set);
    draw_set(sketch, true);
    tmk_bands_finish(tracks, tell_stroke, sketch);
    sketch->tracks = NULL;
}

void tmk_sketch(tmk_db *db, const tmk_sketch_request *request)
{
    g_autoptr(GStringChunk) texts = g_string_chunk_new(4096);
    g_autoptr(GArray) plans = g_array_sized_new(FALSE, FALSE, sizeof(piece_plan), 64);
    g_array_set_clear_func(plans, clear_plan);
    g_autoptr(tmk_sketch_flows) flows = tmk_sketch_flows_new();
    g_autoptr(tmk_timeline_set) set = tmk_timeline_set_new();
    g_autoptr(GHashTable) tracked_names = g_hash_table_new(NULL, NULL);
    sketcher sketch = {.db = db,
                       .request = request,
                       .texts = texts,
                       .plans = plans,
                       .flows = flows,
                       .set = set,
                       .tracked_names = tracked_names};
    plan_reading(&sketch);
    size_t end = 0;
    for (sketch.host = 0; sketch.host < request->host_count; sketch.host++) {
        size_t first = end;
        while (end < plans->len && g_array_index(plans, piece_plan, end).host == sketch.host) {
            end++;
        }
        draw_host(&sketch, &g_array_index(plans, piece_plan, first), end - first);
    }
    tmk_sketch_flows_finish(flows, request);
}
