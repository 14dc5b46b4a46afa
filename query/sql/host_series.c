#include "query/sql/host_series.h"

#include "base/clock.h"
#include "base/values.h"
#include "query/analysis/counter_reader.h"
#include "schema/limits.h"
#include "storage/captured.h"
#include "storage/minute_scan.h"
#include "storage/rollup_row.h"

/* The first increase is measured from the last sample before the range, however long before. The
 * scan starts this much early, which usually finds it; look_further_back does the rest. */
#define LOOK_BACK_NS (2 * TMK_SECOND)

typedef struct {
    tmk_tile_bucket current; /* First, so that a tile is its tmk_tile_bucket. */
    size_t name_size;
    tmk_previous previous;
    bool settled; /* `previous` is right: a sample or a new baseline has been seen. */
} tile_state;

typedef struct {
    tile_state *state;
    const tmk_tile_rows *rows;
} slice_tile;

struct tmk_host_series {
    tmk_session *session;
    tmk_series_request request;
    tmk_stream_kind kind;
    const char *streams[2];
    tmk_frame_selection selection;

    tmk_frame_scan *frames; /* One of these two, by the step. */
    tmk_minute_scan *minutes;
    tmk_frame_slice slice;
    GHashTable *tiles;   /* Of tile_state. */
    GArray *slice_tiles; /* Of slice_tile, by name, so that `filled` seldom needs sorting. */
    GPtrArray *filled;   /* The tiles that have samples in the current bucket. */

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
        tile->name_size = strlen(name);
        g_hash_table_insert(tiles, (char *)tile->current.tile, tile);
    }
    return tile;
}

static char *time_as_text(tmk_db *db, int64_t ts)
{
    g_autoptr(tmk_rows) row = tmk_db_query(db, "SELECT iso(?)", TMK_INT(ts));
    return g_strdup(tmk_db_next(db, row) ? tmk_rows_text(row, 0) : "");
}

/* A query that names no start, or that lies in a capture's window, gets what there is. */
static void check_frames_are_left(const tmk_host_series *series)
{
    const tmk_series_request *request = &series->request;
    tmk_db *db = series->session->db;
    bool has_start = request->ts.first > INT64_MIN;
    tmk_frame_selection selection = series->selection;
    selection.window.ts = request->ts;
    tmk_range gone = tmk_minute_scan_expired(series->session->catalog, &selection, !has_start);
    if (gone.first > gone.last) {
        return;
    }
    tmk_coverage coverage = tmk_captured_coverage(db, request->host, request->ts);
    if (coverage == TMK_CAPTURED) {
        return;
    }
    if (!has_start || coverage == TMK_CAPTURED_ELSEWHERE) {
        tmk_db_warn(db,
                    "series: older samples of %s are kept only as one-minute roll-ups, and are "
                    "left out; a step of whole minutes includes them",
                    request->counter);
        return;
    }
    g_autofree char *step = tmk_print_duration(request->step_ns);
    g_autofree char *last = time_as_text(db, gone.last);
    tmk_db_fail(db, g_error_new(TMK_ERROR, TMK_OUT_OF_RANGE,
                                "series: up to %s, %s is kept only as one-minute roll-ups, which "
                                "cannot give steps of %s; use a step of whole minutes, or start "
                                "later",
                                last, request->counter, step));
}

tmk_host_series *tmk_host_series_new(tmk_session *session, const tmk_series_request *request)
{
    const tmk_space *space = NULL;
    const tmk_stream *stream =
        tmk_counter_find(session->catalog, request->host, request->counter, &space);
    if (stream == NULL) {
        return NULL;
    }
    tmk_session_note_unit(session, request->counter, stream->unit);
    tmk_host_series *series = g_new(tmk_host_series, 1);
    int64_t from = tmk_saturating_sub(request->ts.first, LOOK_BACK_NS);
    bool by_minutes = request->step_ns % TMK_ROLLUP_NS == 0;
    from = by_minutes ? tmk_bucket_start(from, TMK_ROLLUP_NS) : from;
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
        .slice_tiles = g_array_new(FALSE, FALSE, sizeof(slice_tile)),
        .filled = g_ptr_array_new(),
        .earlier = new_tiles(),
        .searched_from = from,
        .search_ns = LOOK_BACK_NS,
    };
    if (by_minutes) {
        series->minutes =
            tmk_minute_scan_new(session->catalog, &series->selection, request->ts.first);
    } else {
        check_frames_are_left(series);
        series->frames = tmk_frame_scan_new(session->catalog, &series->selection);
    }
    return series;
}

void tmk_host_series_free(tmk_host_series *series)
{
    g_clear_pointer(&series->frames, tmk_frame_scan_free);
    g_clear_pointer(&series->minutes, tmk_minute_scan_free);
    g_ptr_array_unref(series->filled);
    g_array_unref(series->slice_tiles);
    g_hash_table_unref(series->tiles);
    g_hash_table_unref(series->earlier);
    g_free(series);
}

/* One tile's rows in a slice. */
typedef struct {
    tmk_frame_slice slice;
    const tmk_tile_rows *tile;
} tile_rows;

static void read_row(const tile_rows *rows, size_t row, tmk_stream_kind kind, tmk_partial *partial)
{
    if (rows->slice.rollups) {
        tmk_rollup_get((tmk_rollup_cell){rows->slice.table, rows->tile, 0, row}, kind, partial);
        return;
    }
    tmk_sample_run run = tmk_sample_run_of(rows->slice.table, rows->tile, 0, row, row + 1);
    *partial = (tmk_partial){0};
    tmk_partial_add(partial, kind, &run);
}

static void add_rows(tmk_bucket *bucket, tmk_stream_kind kind, tmk_previous *previous,
                     const tile_rows *rows)
{
    const tmk_frame_slice *slice = &rows->slice;
    if (!slice->rollups) {
        tmk_sample_run run =
            tmk_sample_run_of(slice->table, rows->tile, 0, slice->first, slice->end);
        tmk_bucket_add(bucket, kind, previous, &run);
        return;
    }
    for (size_t row = slice->first; row < slice->end; row++) {
        tmk_partial partial;
        read_row(rows, row, kind, &partial);
        tmk_bucket_add_partial(bucket, kind, previous, &partial);
    }
}

typedef enum {
    NOTHING,
    BASELINE,
    SAMPLE
} opening;

/* What the rows have first. */
static opening opening_of(const tile_rows *rows)
{
    for (size_t row = rows->slice.first; row < rows->slice.end; row++) {
        tmk_partial partial;
        read_row(rows, row, TMK_GAUGE, &partial);
        if (partial.break_before || partial.bucket.count > 0) {
            return partial.break_before ? BASELINE : SAMPLE;
        }
    }
    return NOTHING;
}

static void pass_over(tile_state *tile, const tile_rows *rows)
{
    tile->settled = tile->settled || opening_of(rows) != NOTHING;
    add_rows(&(tmk_bucket){0}, TMK_GAUGE, &tile->previous, rows);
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
    int64_t first_ts = tmk_db_run(db, /* It does not bound the collector's own samples. */
                                  "SELECT iif(name = ?, 0, first_ts) FROM tmk_state, tmk_hosts h"
                                  " WHERE h.id = ?",
                                  TMK_TEXT(TMK_OWN_HOST), TMK_INT(series->selection.host));
    if (series->searched_from <= first_ts || !tmk_db_ok(db)) {
        return false;
    }
    series->search_ns = series->search_ns < INT64_MAX / 8 ? series->search_ns * 8 : INT64_MAX;
    tmk_frame_selection selection = series->selection;
    selection.window.ts.last = series->searched_from - 1;
    selection.window.ts.first = tmk_saturating_sub(series->searched_from, series->search_ns);
    series->searched_from = selection.window.ts.first;

    g_autoptr(GHashTable) found = new_tiles();
    g_autoptr(tmk_minute_scan) scan =
        tmk_minute_scan_new(series->session->catalog, &selection, INT64_MIN);
    for (tmk_frame_slice slice; tmk_minute_scan_next(scan, &slice);) {
        for (size_t i = 0; i < slice.table->tiles->len; i++) {
            tile_rows rows = {slice, slice.table->tiles->pdata[i]};
            pass_over(tile_named(found, rows.tile->name), &rows);
        }
    }
    g_hash_table_foreach_steal(found, move_if_new, series->earlier);
    return true;
}

static void settle(tmk_host_series *series, tile_state *tile, const tile_rows *rows)
{
    opening first = opening_of(rows);
    tile->settled = first != NOTHING;
    if (first != SAMPLE) {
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
        const slice_tile *each = &g_array_index(series->slice_tiles, slice_tile, i);
        tile_state *tile = each->state;
        tile_rows rows = {*slice, each->rows};
        rows.slice.end = end;
        if (!counted) {
            pass_over(tile, &rows);
            continue;
        }
        if (!tile->settled) {
            settle(series, tile, &rows);
        }
        bool was_empty = tile->current.bucket.count == 0;
        add_rows(&tile->current.bucket, series->kind, &tile->previous, &rows);
        if (was_empty && tile->current.bucket.count > 0) {
            g_ptr_array_add(series->filled, tile);
        }
    }
    slice->first = end;
}

/* Shorter names first, which puts CPU 9 before CPU 10. Each side starts with a tile_state *. */
static int by_tile(const void *left, const void *right)
{
    const tile_state *a = *(const tile_state *const *)left;
    const tile_state *b = *(const tile_state *const *)right;
    int longer = (int)a->name_size - (int)b->name_size;
    return longer != 0 ? longer : strcmp(a->current.tile, b->current.tile);
}

/* Gets to the next row in the range, and gives its time. */
static bool peek(tmk_host_series *series, int64_t *ts)
{
    tmk_frame_slice *slice = &series->slice;
    while (slice->first == slice->end) {
        if (!(series->minutes != NULL ? tmk_minute_scan_next(series->minutes, slice)
                                      : tmk_frame_scan_next(series->frames, slice))) {
            *slice = (tmk_frame_slice){0};
            return false;
        }
        g_array_set_size(series->slice_tiles, 0);
        for (size_t i = 0; i < slice->table->tiles->len; i++) {
            const tmk_tile_rows *rows = slice->table->tiles->pdata[i];
            slice_tile tile = {tile_named(series->tiles, rows->name), rows};
            g_array_append_val(series->slice_tiles, tile);
        }
        g_array_sort(series->slice_tiles, by_tile);
        if (series->request.ts.first > INT64_MIN) {
            take_rows(series, series->request.ts.first - 1, false);
        }
    }
    *ts = slice->table->keys[TMK_KEY_TS][slice->first];
    return true;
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
