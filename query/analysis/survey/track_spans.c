/* Tracks of spans, by their names. */
#include "query/analysis/survey/track.h"

#include "query/analysis/statistics.h"
#include "schema/bytes.h"
#include "storage/timeline_chunk.h"
#include "storage/timeline_index.h"

#include <math.h>

/* So that a bucket's median says something of its own, while enough buckets are left. */
enum {
    SPANS_PER_BUCKET = 5,
    ENOUGH_BUCKETS = 8
};

typedef struct {
    int64_t ts, dur;
} span_time;

typedef struct {
    tmk_scope *scope;
    const tmk_scope_host *host;
    const tmk_track_request *request;
    GArray *pieces;
    GHashTable *by_name[2]; /* A GArray of span_time for each name in the scope; 1 for processes. */
    bool of_processes;      /* Which of those is being visited. */
} reader;

static void list_piece(const tmk_piece *piece, const tmk_timeline_summary *summary, void *data)
{
    reader *in = data;
    bool wanted = !summary->names_complete;
    tmk_reader names = summary->names;
    for (tmk_name_summary name; !wanted && tmk_timeline_summary_next_name(&names, &name);) {
        wanted = name.table == TMK_SPANS && tmk_scope_takes(in->scope, name.name);
    }
    if (wanted && (summary->tables & 1U << TMK_SPANS) != 0) {
        g_array_append_val(in->pieces, *piece);
    }
}

/* NULL if the name is not in the scope. */
static GArray *spans_named(reader *in, const char *name, bool is_process)
{
    GArray *spans = g_hash_table_lookup(in->by_name[is_process], name);
    if (spans == NULL && tmk_scope_takes(in->scope, name)) {
        spans = g_array_new(FALSE, FALSE, sizeof(span_time));
        g_hash_table_insert(in->by_name[is_process], (char *)tmk_scope_keep(in->scope, name),
                            spans);
    }
    return spans;
}

#define SPAN_COLUMN(field) tmk_timeline_column(block, TMK_SPANS, TMK_COLUMN(tmk_span_record, field))

static void add_block(reader *in, const tmk_timeline *block)
{
    const int64_t *ts = SPAN_COLUMN(ts);
    const int64_t *dur = SPAN_COLUMN(dur);
    const int64_t *name = SPAN_COLUMN(name);
    const int64_t *kind = SPAN_COLUMN(kind);
    const int64_t *state = SPAN_COLUMN(state);
    g_autofree bool *looked_up = g_new0(bool, 2 * tmk_timeline_text_count(block));
    g_autofree GArray **spans = g_new0(GArray *, 2 * tmk_timeline_text_count(block));
    for (size_t row = 0, rows = tmk_timeline_rows(block, TMK_SPANS); row < rows; row++) {
        if (state[row] == TMK_SPAN_OPEN || state[row] == TMK_SPAN_UNFINISHED ||
            !tmk_range_holds(in->request->ts, ts[row])) {
            continue;
        }
        bool is_process = kind[row] == TMK_SPAN_PROCESS;
        size_t slot = 2 * (size_t)name[row] + is_process;
        if (!looked_up[slot]) {
            looked_up[slot] = true;
            spans[slot] = spans_named(in, tmk_timeline_text(block, name[row]), is_process);
        }
        if (spans[slot] != NULL) {
            g_array_append_vals(spans[slot], &(span_time){ts[row], dur[row]}, 1);
        }
    }
}

static int by_start(const void *left, const void *right)
{
    const span_time *a = left;
    const span_time *b = right;
    return (a->ts > b->ts) - (a->ts < b->ts);
}

static void sort_by_start(GArray *spans)
{
    const span_time *all = (const void *)spans->data;
    for (size_t i = 1; i < spans->len; i++) {
        if (all[i].ts < all[i - 1].ts) {
            g_array_sort(spans, by_start);
            return;
        }
    }
}

static void visit(const reader *in, const char *name, tmk_measure measure, const double *values,
                  double overall)
{
    const char *unit = tmk_scope_keep(in->scope, measure == TMK_MEASURE_FREQUENCY ? "/s" : "ns");
    tmk_track track = {
        {name, unit, measure, in->of_processes, false}, in->host, NULL, values, overall};
    in->request->visit(&track, in->request->data);
}

/* While a host was recording, no span is a frequency of 0; at other times it is not known. */
static void visit_frequency(const reader *in, const char *name, const size_t *counts)
{
    const tmk_grid *grid = &in->request->grid;
    double first = (double)tmk_saturating_sub(in->host->recorded.first, grid->start);
    double last = (double)tmk_saturating_sub(in->host->recorded.last, grid->start);
    double step = (double)grid->step_ns;
    double values[TMK_GRID_MAX_BUCKETS];
    double known[TMK_GRID_MAX_BUCKETS];
    for (size_t i = 0; i < grid->count; i++) {
        bool recording = first <= ((double)i + 0.1) * step && last >= ((double)i + 0.9) * step;
        values[i] = recording ? (double)counts[i] * 1e9 / step : NAN;
    }
    size_t count = tmk_track_known(values, grid->count, known);
    if (count > 0) {
        visit(in, name, TMK_MEASURE_FREQUENCY, values, tmk_mean(known, count));
    }
}

static void visit_durations(const reader *in, const char *name, const GArray *spans,
                            const size_t *counts)
{
    g_autofree double *durations = g_new(double, spans->len);
    for (size_t i = 0; i < spans->len; i++) {
        durations[i] = (double)g_array_index(spans, span_time, i).dur;
    }
    double medians[TMK_GRID_MAX_BUCKETS];
    double means[TMK_GRID_MAX_BUCKETS];
    for (size_t i = 0, first = 0; i < in->request->grid.count; first += counts[i++]) {
        medians[i] = tmk_median(durations + first, counts[i]);
        means[i] = tmk_mean(durations + first, counts[i]);
    }
    visit(in, name, TMK_MEASURE_MEDIAN, medians, tmk_median(durations, spans->len));
    visit(in, name, TMK_MEASURE_MEAN, means, tmk_mean(durations, spans->len));
}

static void share_evenly(size_t spans, size_t *counts, size_t room)
{
    size_t buckets = MIN(room, MAX(spans / SPANS_PER_BUCKET, MIN(spans, ENOUGH_BUCKETS)));
    for (size_t i = 0; i < room; i++) {
        counts[i] = i < buckets ? spans * (i + 1) / buckets - spans * i / buckets : 0;
    }
}

static void visit_name(void *name, void *data, void *reading)
{
    const reader *in = reading;
    GArray *spans = data;
    if (!in->of_processes) {
        g_hash_table_add(in->scope->span_names, name);
    }
    sort_by_start(spans);
    size_t counts[TMK_GRID_MAX_BUCKETS] = {0};
    for (size_t i = 0; i < spans->len; i++) {
        counts[tmk_grid_bucket(&in->request->grid, g_array_index(spans, span_time, i).ts)]++;
    }
    visit_frequency(in, name, counts);
    if (in->request->even_spans) {
        share_evenly(spans->len, counts, in->request->grid.count);
    }
    visit_durations(in, name, spans, counts);
}

static GHashTable *new_names(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref);
}

void tmk_track_spans(tmk_scope *scope, const tmk_scope_host *host, const tmk_track_request *request)
{
    g_autoptr(GArray) pieces = g_array_new(FALSE, FALSE, sizeof(tmk_piece));
    g_autoptr(GHashTable) others = new_names();
    g_autoptr(GHashTable) processes = new_names();
    reader in = {scope, host, request, pieces, {others, processes}, false};
    tmk_timeline_index_visit(scope->db, host->id, &(tmk_window){request->ts, TMK_RANGE_ALL},
                             list_piece, &in);
    g_autoptr(tmk_timeline_set) set = tmk_timeline_set_new();
    for (size_t i = 0; i < pieces->len && tmk_db_ok(scope->db); i++) {
        if (tmk_timeline_set_read_or_warn(set, scope->db, &g_array_index(pieces, tmk_piece, i),
                                          1U << TMK_SPANS)) {
            add_block(&in, set->block);
        }
    }
    g_hash_table_foreach(others, visit_name, &in);
    in.of_processes = true;
    g_hash_table_foreach(processes, visit_name, &in);
}

static gboolean is_namesake(void *key, void *value G_GNUC_UNUSED, void *span_names)
{
    const tmk_metric *metric = key;
    return metric->of_processes && g_hash_table_contains(span_names, metric->name);
}

void tmk_track_drop_namesakes(const tmk_scope *scope, GHashTable *by_metric)
{
    g_hash_table_foreach_remove(by_metric, is_namesake, scope->span_names);
}
