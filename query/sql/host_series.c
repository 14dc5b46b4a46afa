#include "query/sql/host_series.h"

#include "base/clock.h"
#include "storage/frame_scan.h"

#include <math.h>

/* The first increase is measured from the last sample before the range, however long before. The
 * scan starts this much early, which usually finds it; look_further_back does the rest. */
#define LOOK_BACK_NS (2 * TMK_SECOND)

typedef struct {
    tmk_tile_bucket current; /* First, so that a tile is its tmk_tile_bucket. */
    tmk_previous previous;
    bool settled; /* `previous` is right: a sample or a new baseline has been seen. */
} tile_state;

struct tmk_host_series {
    tmk_session *session;
    tmk_series_request request;
    tmk_stream_kind kind;
    const char *streams[2];
    tmk_frame_selection selection;

    tmk_frame_scan *scan;
    tmk_frame_slice slice;
    GHashTable *tiles;      /* Of tile_state. */
    GPtrArray *slice_tiles; /* The state of each tile of the slice. */
    GPtrArray *filled;      /* The tiles that have samples in the current bucket. */

    GHashTable *earlier; /* Of tile_state: the last of each tile before the scan's start. */
    int64_t searched_from;
    int64_t search_ns;
};

static void free_tile(void *data)
{
    tile_state *tile = data;
    g_free((char *)tile->current.tile);
    g_free(tile);
}

static GHashTable *new_tiles(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_tile);
}

static tile_state *tile_named(GHashTable *tiles, const char *name)
{
    tile_state *tile = g_hash_table_lookup(tiles, name);
    if (tile == NULL) {
        tile = g_new0(tile_state, 1);
        tile->current.tile = g_strdup(name);
        g_hash_table_insert(tiles, (char *)tile->current.tile, tile);
    }
    return tile;
}

/* The counter as the host last described it. */
static const tmk_stream *find_stream(tmk_session *session, const tmk_series_request *request,
                                     const tmk_space **space)
{
    size_t length = strcspn(request->counter, ".");
    g_autofree char *space_name = g_strndup(request->counter, length);
    const char *name = request->counter + length + (request->counter[length] == '.');
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    tmk_frame_scan_spaces(session->db, request->host, space_name, ids);
    for (size_t i = ids->len; i-- > 0;) {
        *space = tmk_catalog_space(session->catalog, g_array_index(ids, int64_t, i));
        for (size_t stream = 0; *space != NULL && stream < (*space)->stream_count; stream++) {
            if (strcmp((*space)->streams[stream].name, name) == 0) {
                return &(*space)->streams[stream];
            }
        }
    }
    return NULL;
}

tmk_host_series *tmk_host_series_new(tmk_session *session, const tmk_series_request *request)
{
    const tmk_space *space = NULL;
    const tmk_stream *stream = find_stream(session, request, &space);
    if (stream == NULL) {
        return NULL;
    }
    tmk_session_note_unit(session, request->counter, stream->unit);
    tmk_host_series *series = g_new(tmk_host_series, 1);
    int64_t from = tmk_saturating_sub(request->ts.first, LOOK_BACK_NS);
    *series = (tmk_host_series){
        .session = session,
        .request = *request,
        .kind = stream->kind,
        .streams = {stream->name},
        .selection = {.host = request->host,
                      .space = space->name,
                      .streams = series->streams,
                      .tile = request->tile,
                      .window = {.ts = {from, request->ts.last}, .arrival = TMK_RANGE_ALL}},
        .tiles = new_tiles(),
        .slice_tiles = g_ptr_array_new(),
        .filled = g_ptr_array_new(),
        .earlier = new_tiles(),
        .searched_from = from,
        .search_ns = LOOK_BACK_NS,
    };
    series->scan = tmk_frame_scan_new(session->catalog, &series->selection);
    return series;
}

void tmk_host_series_free(tmk_host_series *series)
{
    tmk_frame_scan_free(series->scan);
    g_ptr_array_unref(series->filled);
    g_ptr_array_unref(series->slice_tiles);
    g_hash_table_unref(series->tiles);
    g_hash_table_unref(series->earlier);
    g_free(series);
}

static tmk_sample_run run_of(const tmk_frame_table *table, size_t tile, size_t first, size_t end)
{
    const tmk_tile_rows *rows = table->tiles->pdata[tile];
    return (tmk_sample_run){.ts = table->keys[TMK_KEY_TS] + first,
                            .values = tmk_tile_values(table, rows, 0) + first,
                            .types = tmk_tile_types(table, rows, 0) + first,
                            .flags = tmk_tile_flags(table, rows) + first,
                            .count = end - first};
}

/* The first row that has a sample or starts a baseline, or the run's count. */
static size_t first_telling_row(const tmk_sample_run *run)
{
    size_t row = 0;
    while (row < run->count && !(run->flags[row] & TMK_TILE_BASELINE) &&
           (run->types[row] == TMK_ABSENT ||
            (run->types[row] == TMK_REAL && isnan((tmk_cell){.integer = run->values[row]}.real)))) {
        row++;
    }
    return row;
}

static void pass_over(tile_state *tile, const tmk_sample_run *run)
{
    tile->settled |= first_telling_row(run) < run->count;
    tmk_bucket_add(&(tmk_bucket){0}, TMK_GAUGE, &tile->previous, run);
}

static gboolean move_if_new(void *name, void *data, void *earlier)
{
    const tile_state *tile = data;
    if (tile->settled && !g_hash_table_contains(earlier, name)) {
        g_hash_table_insert(earlier, name, data);
        return TRUE;
    }
    return FALSE;
}

/* Reads the time before what has been searched, eight times as much as last time. */
static bool look_further_back(tmk_host_series *series)
{
    tmk_db *db = series->session->db;
    if (series->searched_from <= tmk_db_run(db, "SELECT first_ts FROM tmk_state") ||
        !tmk_db_ok(db)) {
        return false;
    }
    series->search_ns = series->search_ns < INT64_MAX / 8 ? series->search_ns * 8 : INT64_MAX;
    tmk_frame_selection selection = series->selection;
    selection.window.ts.last = series->searched_from - 1;
    selection.window.ts.first = tmk_saturating_sub(series->searched_from, series->search_ns);
    series->searched_from = selection.window.ts.first;

    g_autoptr(GHashTable) found = new_tiles();
    g_autoptr(tmk_frame_scan) scan = tmk_frame_scan_new(series->session->catalog, &selection);
    for (tmk_frame_slice slice; tmk_frame_scan_next(scan, &slice);) {
        for (size_t i = 0; i < slice.table->tiles->len; i++) {
            const tmk_tile_rows *rows = slice.table->tiles->pdata[i];
            tmk_sample_run run = run_of(slice.table, i, slice.first, slice.end);
            pass_over(tile_named(found, rows->name), &run);
        }
    }
    g_hash_table_foreach_steal(found, move_if_new, series->earlier);
    return true;
}

static void settle(tmk_host_series *series, tile_state *tile, const tmk_sample_run *run)
{
    size_t row = first_telling_row(run);
    tile->settled = row < run->count;
    if (!tile->settled || (run->flags[row] & TMK_TILE_BASELINE)) {
        return;
    }
    const tile_state *earlier;
    while ((earlier = g_hash_table_lookup(series->earlier, tile->current.tile)) == NULL) {
        if (!look_further_back(series)) {
            return;
        }
    }
    tile->previous = earlier->previous;
}

/* Takes the slice's rows up to the time `last`, into the current bucket if they are `counted`. */
static void take_rows(tmk_host_series *series, int64_t last, bool counted)
{
    tmk_frame_slice *slice = &series->slice;
    size_t end = slice->first;
    while (end < slice->end && slice->table->keys[TMK_KEY_TS][end] <= last) {
        end++;
    }
    for (size_t i = 0; i < series->slice_tiles->len && end > slice->first; i++) {
        tile_state *tile = series->slice_tiles->pdata[i];
        tmk_sample_run run = run_of(slice->table, i, slice->first, end);
        if (!counted) {
            pass_over(tile, &run);
            continue;
        }
        if (!tile->settled) {
            settle(series, tile, &run);
        }
        bool was_empty = tile->current.bucket.count == 0;
        tmk_bucket_add(&tile->current.bucket, series->kind, &tile->previous, &run);
        if (was_empty && tile->current.bucket.count > 0) {
            g_ptr_array_add(series->filled, tile);
        }
    }
    slice->first = end;
}

/* Gets to the next row in the range, and gives its time. */
static bool peek(tmk_host_series *series, int64_t *ts)
{
    tmk_frame_slice *slice = &series->slice;
    while (slice->first == slice->end) {
        if (!tmk_frame_scan_next(series->scan, slice)) {
            *slice = (tmk_frame_slice){0};
            return false;
        }
        g_ptr_array_set_size(series->slice_tiles, 0);
        for (size_t i = 0; i < slice->table->tiles->len; i++) {
            const tmk_tile_rows *rows = slice->table->tiles->pdata[i];
            g_ptr_array_add(series->slice_tiles, tile_named(series->tiles, rows->name));
        }
        if (series->request.ts.first > INT64_MIN) {
            take_rows(series, series->request.ts.first - 1, false);
        }
    }
    *ts = slice->table->keys[TMK_KEY_TS][slice->first];
    return true;
}

/* Shorter names first, which puts CPU 9 before CPU 10. */
static int by_tile(const void *left, const void *right)
{
    const char *a = (*(const tmk_tile_bucket *const *)left)->tile;
    const char *b = (*(const tmk_tile_bucket *const *)right)->tile;
    int longer = (int)strlen(a) - (int)strlen(b);
    return longer != 0 ? longer : strcmp(a, b);
}

const GPtrArray *tmk_host_series_next(tmk_host_series *series, int64_t *start)
{
    GPtrArray *filled = series->filled;
    for (size_t i = 0; i < filled->len; i++) {
        ((tmk_tile_bucket *)filled->pdata[i])->bucket = (tmk_bucket){0};
    }
    g_ptr_array_set_size(filled, 0);
    for (int64_t ts; filled->len == 0 && peek(series, &ts);) {
        *start = tmk_bucket_start(ts, series->request.step_ns);
        int64_t last = tmk_bucket_last(ts, series->request.step_ns);
        do {
            take_rows(series, last, true);
        } while (peek(series, &ts) && ts <= last);
    }
    /* A fixed order, so that sums of doubles over tiles do not depend on how they were stored. */
    for (size_t i = 1; i < filled->len; i++) {
        if (by_tile(&filled->pdata[i - 1], &filled->pdata[i]) > 0) {
            g_ptr_array_sort(filled, by_tile);
            break;
        }
    }
    for (size_t i = 0; i < filled->len; i++) {
        tmk_bucket_close(&((tmk_tile_bucket *)filled->pdata[i])->bucket, series->kind);
    }
    return filled->len > 0 ? filled : NULL;
}
