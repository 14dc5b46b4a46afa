/* Tracks of counters. */
#include "query/analysis/survey/track.h"

#include "query/analysis/statistics.h"
#include "schema/bytes.h"
#include "storage/minute_scan.h"
#include "storage/rollup_row.h"

#include <math.h>

/* Larger values count as not measured: their squares would overflow. */
#define LARGEST_VALUE 1e100

enum {
    PROBED_HOSTS = 5,
    PROBED_ROWS = 15
};

/* A bucket's value is its sum over its weight: samples for a gauge, and seconds otherwise. */
typedef struct {
    double sum, weight;
} cell;

typedef struct {
    const char *name;
    tmk_previous *previous; /* For each stream. */
    cell *cells;            /* Stream after stream. */
} tile_cells;

/* The streams of one space name that are in the scope, as the host last described them. */
typedef struct {
    const char *name;
    GPtrArray *streams;
    GPtrArray *stream_names; /* Ends with NULL. */
    GPtrArray *counters;
} space_choice;

/* Counters that tell which host or process it is, or how old, and not how it is doing. */
static bool is_bookkeeping(const tmk_stream *stream, const char *counter)
{
    static const char *const words[] = {"uptime", "pid", "tid", "id", "timestamp"};
    const char *word = counter + strlen(counter);
    while (word > counter && g_ascii_isalnum(word[-1])) {
        word--;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (stream->kind == TMK_GAUGE && strcmp(word, words[i]) == 0) {
            return true;
        }
    }
    return strcmp(stream->unit, "timestamp") == 0;
}

static bool is_wanted(tmk_scope *scope, const tmk_stream *stream, const char *counter)
{
    if (g_str_has_prefix(counter, "telemark_") && !g_str_has_prefix(scope->glob, "telemark")) {
        return false;
    }
    return tmk_scope_takes(scope, counter) &&
           (!is_bookkeeping(stream, counter) || strcmp(scope->glob, counter) == 0);
}

static void free_choice(void *data)
{
    space_choice *choice = data;
    g_ptr_array_unref(choice->streams);
    g_ptr_array_unref(choice->stream_names);
    g_ptr_array_unref(choice->counters);
    g_free(choice);
}

static space_choice *choice_named(GPtrArray *choices, const char *name)
{
    for (size_t i = 0; i < choices->len; i++) {
        if (strcmp(((space_choice *)choices->pdata[i])->name, name) == 0) {
            return choices->pdata[i];
        }
    }
    space_choice *choice = g_new(space_choice, 1);
    *choice = (space_choice){name, g_ptr_array_new(), g_ptr_array_new(), g_ptr_array_new()};
    g_ptr_array_add(choice->stream_names, NULL);
    g_ptr_array_add(choices, choice);
    return choice;
}

static GPtrArray *choose_spaces(tmk_scope *scope, const tmk_scope_host *host)
{
    GPtrArray *choices = g_ptr_array_new_with_free_func(free_choice);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    tmk_frame_scan_spaces(scope->db, host->id, NULL, ids);
    for (size_t i = ids->len; i-- > 0;) {
        const tmk_space *space = tmk_catalog_space(scope->catalog, g_array_index(ids, int64_t, i));
        for (size_t at = 0; space != NULL && at < space->stream_count; at++) {
            const tmk_stream *stream = &space->streams[at];
            g_autofree char *name = tmk_space_counter_name(space, at);
            char *counter = (char *)tmk_scope_keep(scope, name);
            if (g_hash_table_add(seen, counter) && is_wanted(scope, stream, counter)) {
                space_choice *choice = choice_named(choices, space->name);
                g_ptr_array_insert(choice->stream_names, (int)choice->streams->len,
                                   (char *)stream->name);
                g_ptr_array_add(choice->streams, (tmk_stream *)stream);
                g_ptr_array_add(choice->counters, counter);
            }
        }
    }
    return choices;
}

static tmk_frame_selection select_space(const tmk_scope_host *host, const space_choice *choice,
                                        tmk_range ts)
{
    return (tmk_frame_selection){.host = host->id,
                                 .space = choice->name,
                                 .streams = (const char *const *)choice->stream_names->pdata,
                                 .window = {ts, TMK_RANGE_ALL}};
}

static bool has_expired(const tmk_scope *scope, const tmk_frame_selection *selection)
{
    tmk_range gone = tmk_minute_scan_expired(scope->catalog, selection, true);
    return gone.first <= gone.last;
}

typedef struct {
    tmk_scope *scope;
    const tmk_scope_host *host;
    const tmk_track_request *request;
    const space_choice *choice;
    GPtrArray *tiles;    /* Of tile_cells. */
    GHashTable *by_name; /* The same. */
} reader;

static void free_tile(void *data)
{
    tile_cells *tile = data;
    g_free(tile->previous);
    g_free(tile->cells);
    g_free(tile);
}

static tile_cells *tile_named(reader *in, const char *name)
{
    tile_cells *tile = g_hash_table_lookup(in->by_name, name);
    if (tile == NULL) {
        size_t streams = in->choice->streams->len;
        tile = g_new(tile_cells, 1);
        *tile = (tile_cells){tmk_scope_keep(in->scope, name), g_new0(tmk_previous, streams),
                             g_new0(cell, streams * in->request->grid.count)};
        g_hash_table_insert(in->by_name, (char *)tile->name, tile);
        g_ptr_array_add(in->tiles, tile);
    }
    return tile;
}

static void add_rows(const tmk_frame_slice *rows, const tmk_tile_rows *tile, size_t stream,
                     tmk_stream_kind kind, tmk_previous *previous, cell *into)
{
    tmk_bucket bucket = {0};
    if (rows->rollups) {
        for (size_t row = rows->first; row < rows->end; row++) {
            tmk_partial partial;
            tmk_rollup_get((tmk_rollup_cell){rows->table, tile, stream, row}, kind, &partial);
            tmk_bucket_add_partial(&bucket, kind, previous, &partial);
        }
    } else {
        tmk_sample_run run = tmk_sample_run_of(rows->table, tile, stream, rows->first, rows->end);
        tmk_bucket_add(&bucket, kind, previous, &run);
    }
    into->sum += tmk_sum_as_double(kind == TMK_GAUGE ? bucket.sum : bucket.rated);
    into->weight += kind == TMK_GAUGE ? (double)bucket.count : (double)bucket.covered_ns / 1e9;
}

static void add_slice(reader *in, const tmk_frame_slice *slice)
{
    const tmk_grid *grid = &in->request->grid;
    const int64_t *ts = slice->table->keys[TMK_KEY_TS];
    size_t ends[TMK_GRID_MAX_BUCKETS] = {0}; /* Of each bucket's rows; 0 if it has none. */
    for (size_t row = slice->first; row < slice->end; row++) {
        ends[tmk_grid_bucket(grid, ts[row])] = row + 1;
    }
    for (size_t i = 0; i < slice->table->tiles->len; i++) {
        const tmk_tile_rows *source = slice->table->tiles->pdata[i];
        tile_cells *tile = tile_named(in, source->name);
        for (size_t stream = 0; stream < in->choice->streams->len; stream++) {
            tmk_stream_kind kind = ((tmk_stream *)in->choice->streams->pdata[stream])->kind;
            tmk_frame_slice rows = *slice;
            for (size_t bucket = tmk_grid_bucket(grid, ts[rows.first]); rows.first < slice->end;
                 bucket++) {
                if (ends[bucket] > 0) {
                    rows.end = ends[bucket];
                    add_rows(&rows, source, stream, kind, &tile->previous[stream],
                             &tile->cells[stream * grid->count + bucket]);
                    rows.first = rows.end;
                }
            }
        }
    }
}

static void read_space(reader *in)
{
    tmk_catalog *catalog = in->scope->catalog;
    tmk_frame_selection selection = select_space(in->host, in->choice, in->request->ts);
    tmk_frame_slice slice;
    if (in->request->grid.step_ns >= TMK_ROLLUP_NS || has_expired(in->scope, &selection)) {
        g_autoptr(tmk_minute_scan) scan = tmk_minute_scan_new(catalog, &selection, INT64_MIN);
        while (tmk_minute_scan_next(scan, &slice)) {
            add_slice(in, &slice);
        }
        return;
    }
    g_autoptr(tmk_frame_scan) scan = tmk_frame_scan_new(catalog, &selection);
    while (tmk_frame_scan_next(scan, &slice)) {
        add_slice(in, &slice);
    }
}

static double value_of(cell bucket)
{
    double value = bucket.weight > 0 ? bucket.sum / bucket.weight : NAN;
    return fabs(value) <= LARGEST_VALUE ? value : NAN;
}

typedef enum {
    TILES_ADD,
    TILES_AVERAGE,
    TILES_NEST, /* One holds the others, so the largest stands for all. */
} tile_relation;

static tile_relation relation_of(const char *space, const tmk_stream *stream)
{
    if (g_str_has_prefix(space, "cgroup")) {
        return TILES_NEST;
    }
    bool is_amount = g_strv_contains((const char *[]){"", "bytes", "ns", NULL}, stream->unit);
    return stream->kind != TMK_GAUGE || is_amount ? TILES_ADD : TILES_AVERAGE;
}

static void add_to_host(cell *host, double value, tile_relation relation)
{
    if (!isnan(value)) {
        host->sum = relation == TILES_NEST ? MAX(host->sum, value) : host->sum + value;
        host->weight = relation == TILES_AVERAGE ? host->weight + 1 : 1;
    }
}

/* Fills `values`, and gives the value of all the cells together. A gauge's weigh alike, or a spell
 * of fast sampling would stand for the whole range. */
static double read_cells(const cell *cells, size_t count, bool is_gauge, double *values)
{
    cell all = {0};
    for (size_t i = 0; i < count; i++) {
        values[i] = value_of(cells[i]);
        if (!isnan(values[i])) {
            cell part = is_gauge ? (cell){values[i], 1} : cells[i];
            all = (cell){all.sum + part.sum, all.weight + part.weight};
        }
    }
    return value_of(all);
}

static tmk_metric metric_of(const reader *in, size_t index)
{
    const tmk_stream *stream = in->choice->streams->pdata[index];
    g_autofree char *unit = g_strconcat(stream->unit, stream->kind == TMK_GAUGE ? "" : "/s", NULL);
    return (tmk_metric){.name = in->choice->counters->pdata[index],
                        .unit = tmk_scope_keep(in->scope, unit),
                        .measure = stream->kind == TMK_GAUGE ? TMK_MEASURE_LEVEL : TMK_MEASURE_RATE,
                        .of_events =
                            stream->kind != TMK_GAUGE && !stream->real && *stream->unit == '\0'};
}

static void visit_stream(const reader *in, size_t stream)
{
    const tmk_track_request *request = in->request;
    size_t count = request->grid.count;
    tile_relation relation = relation_of(in->choice->name, in->choice->streams->pdata[stream]);
    double values[TMK_GRID_MAX_BUCKETS];
    cell host[TMK_GRID_MAX_BUCKETS] = {0};
    tmk_track track = {.metric = metric_of(in, stream), .host = in->host, .values = values};
    bool is_gauge = track.metric.measure == TMK_MEASURE_LEVEL;
    for (size_t i = 0; i < in->tiles->len; i++) {
        const tile_cells *tile = in->tiles->pdata[i];
        track.overall = read_cells(&tile->cells[stream * count], count, is_gauge, values);
        track.tile = tile->name;
        if (!isnan(track.overall) && request->tiles && *tile->name != '\0') {
            request->visit(&track, request->data);
        }
        for (size_t bucket = 0; bucket < count; bucket++) {
            add_to_host(&host[bucket], values[bucket], relation);
        }
    }
    track.tile = NULL;
    if (in->tiles->len > 1) {
        track.overall = read_cells(host, count, is_gauge, values);
    }
    if (in->tiles->len > 0 && !isnan(track.overall)) {
        request->visit(&track, request->data);
    }
}

void tmk_track_counters(tmk_scope *scope, const tmk_scope_host *host,
                        const tmk_track_request *request)
{
    g_autoptr(GPtrArray) choices = choose_spaces(scope, host);
    for (size_t i = 0; i < choices->len; i++) {
        g_autoptr(GPtrArray) tiles = g_ptr_array_new_with_free_func(free_tile);
        g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
        reader in = {scope, host, request, choices->pdata[i], tiles, by_name};
        read_space(&in);
        for (size_t stream = 0; stream < in.choice->streams->len; stream++) {
            visit_stream(&in, stream);
        }
    }
}

/* The median time between the first few frames of the selection; NaN if there are too few. */
static double spacing_of(const tmk_scope *scope, tmk_frame_selection selection)
{
    if (has_expired(scope, &selection)) {
        return TMK_ROLLUP_NS;
    }
    selection.streams = (const char *[]){NULL};
    g_autoptr(tmk_frame_scan) scan = tmk_frame_scan_new(scope->catalog, &selection);
    double spacings[PROBED_ROWS];
    size_t count = 0;
    for (tmk_frame_slice slice; count < PROBED_ROWS && tmk_frame_scan_next(scan, &slice);) {
        const int64_t *ts = slice.table->keys[TMK_KEY_TS];
        for (size_t row = slice.first + 1; row < slice.end && count < PROBED_ROWS; row++) {
            if (ts[row] > ts[row - 1]) {
                spacings[count++] = (double)(ts[row] - ts[row - 1]);
            }
        }
    }
    return count >= 2 ? tmk_median(spacings, count) : NAN;
}

static double least_spacing(tmk_scope *scope, tmk_range ts)
{
    double least = NAN;
    for (size_t i = 0, probed = 0; i < scope->hosts->len && probed < PROBED_HOSTS; i++) {
        const tmk_scope_host *host = tmk_scope_host_at(scope, i);
        if (host->samples.first > ts.last || host->samples.last < ts.first) {
            continue;
        }
        g_autoptr(GPtrArray) choices = choose_spaces(scope, host);
        for (size_t space = 0; space < choices->len; space++) {
            least = fmin(least, spacing_of(scope, select_space(host, choices->pdata[space], ts)));
        }
        probed += choices->len > 0;
    }
    return least;
}

int64_t tmk_track_interval(tmk_scope *scope, int64_t ts)
{
    for (int64_t reach = TMK_MINUTE; reach <= 60 * TMK_HOUR; reach *= 60) {
        double spacing = least_spacing(
            scope, (tmk_range){tmk_saturating_sub(ts, reach), tmk_saturating_add(ts, reach)});
        if (!isnan(spacing)) {
            /* Two digits: a reading comes a little after its time on the agent's grid. */
            double unit = spacing >= 10e9 ? 1e9 : pow(10, floor(log10(spacing)) - 1);
            return llround(round(spacing / unit) * unit);
        }
    }
    return 0;
}
