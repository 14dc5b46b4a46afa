#include "query/view/reel.h"

#include "base/clock.h"

#include <math.h>

typedef struct {
    int64_t ts;
    tmk_reel_cell cell;
} last_value;

typedef struct {
    tmk_catalog *catalog;
    const tmk_reel_request *request;
    tmk_reel *reel;
    size_t stream_count;
    GHashTable *positions; /* By a tile's name: its index in the reel, plus one. */
    GArray *last;          /* Of last_value, tile after tile. */
    size_t cells;
} loader;

const tmk_stream *tmk_space_stream(const tmk_space *space, const char *name)
{
    for (size_t i = 0; i < space->stream_count; i++) {
        if (strcmp(space->streams[i].name, name) == 0) {
            return &space->streams[i];
        }
    }
    return NULL;
}

static void add_once(GPtrArray *names, const char *name)
{
    if (!g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL)) {
        g_ptr_array_add(names, g_strdup(name));
    }
}

/* The request's own stream comes first. */
static GStrv choose_streams(tmk_catalog *catalog, const tmk_reel_request *request)
{
    GPtrArray *names = g_ptr_array_new_null_terminated(8, NULL, TRUE);
    if (request->stream != NULL) {
        add_once(names, request->stream);
    }
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    tmk_frame_scan_spaces(tmk_catalog_db(catalog), request->host, request->space, ids);
    for (size_t i = 0; i < ids->len; i++) {
        const tmk_space *space = tmk_catalog_space(catalog, g_array_index(ids, int64_t, i));
        for (size_t s = 0; space != NULL && s < space->stream_count; s++) {
            const tmk_stream *stream = &space->streams[s];
            if (request->all_streams) {
                add_once(names, stream->name);
            } else if (g_strcmp0(stream->name, request->stream) == 0 &&
                       stream->presentation != NULL && *stream->presentation->max_stream != '\0') {
                add_once(names, stream->presentation->max_stream);
            }
        }
    }
    return (GStrv)g_ptr_array_free(names, FALSE);
}

static bool is_wanted(const tmk_reel_request *request, const tmk_frame_table *table, size_t row)
{
    for (size_t i = 0; request->stream != NULL && i < table->tiles->len; i++) {
        if (tmk_tile_types(table, table->tiles->pdata[i], 0)[row] != TMK_ABSENT) {
            return true;
        }
    }
    return request->stream == NULL;
}

static tmk_frame_scan *scan_range(tmk_catalog *catalog, const tmk_reel_request *request,
                                  const char *const *streams, tmk_range ts)
{
    tmk_frame_selection selection = {.host = request->host,
                                     .space = request->space,
                                     .streams = streams,
                                     .window = {.ts = ts, .arrival = TMK_RANGE_ALL}};
    return tmk_frame_scan_new(catalog, &selection);
}

/* The time from which there are `count` wanted frames up to `last`. It reads twice as many of the
 * newest pieces each time, so that old data is never touched. */
static int64_t reach_back(tmk_catalog *catalog, const tmk_reel_request *request, int64_t last,
                          size_t count)
{
    const char *const streams[] = {request->stream, NULL};
    g_autoptr(tmk_frame_scan) all =
        scan_range(catalog, request, streams, (tmk_range){INT64_MIN, last});
    g_autoptr(GArray) times = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (size_t pieces = count; tmk_db_ok(tmk_catalog_db(catalog)); pieces *= 2) {
        int64_t first = tmk_frame_scan_start_of_newest(all, pieces);
        g_autoptr(tmk_frame_scan) scan =
            scan_range(catalog, request, streams, (tmk_range){first, last});
        g_array_set_size(times, 0);
        for (tmk_frame_slice slice; tmk_frame_scan_next(scan, &slice);) {
            for (size_t row = slice.first; row < slice.end; row++) {
                if (is_wanted(request, slice.table, row)) {
                    g_array_append_val(times, slice.table->keys[TMK_KEY_TS][row]);
                }
            }
        }
        if (times->len >= count) {
            return g_array_index(times, int64_t, times->len - count);
        }
        if (first == INT64_MIN) {
            break;
        }
    }
    return INT64_MIN;
}

static bool has_row(const tmk_frame_table *table, const tmk_tile_rows *tile, size_t row)
{
    for (size_t column = 0; column < table->columns; column++) {
        if (tmk_tile_types(table, tile, column)[row] != TMK_ABSENT) {
            return true;
        }
    }
    return false;
}

static size_t position_of(loader *load, const char *name)
{
    size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(load->positions, name));
    if (number == 0) {
        char *copy = g_strdup(name);
        g_ptr_array_add(load->reel->tiles, copy);
        number = load->reel->tiles->len;
        g_hash_table_insert(load->positions, copy, GSIZE_TO_POINTER(number));
        g_array_set_size(load->last, (unsigned)(number * load->stream_count));
    }
    return number - 1;
}

static double rate_since(const last_value *last, int64_t ts, const tmk_reel_cell *cell)
{
    if (last->cell.type != cell->type || ts <= last->ts) {
        return NAN;
    }
    double increase = cell->type == TMK_REAL ? cell->value.real - last->cell.value.real
                                             : (double)tmk_saturating_sub(cell->value.integer,
                                                                          last->cell.value.integer);
    return increase >= 0 ? increase * TMK_SECOND / (double)tmk_saturating_sub(ts, last->ts) : NAN;
}

static void copy_tile(loader *load, tmk_reel_frame *frame, const tmk_frame_table *table,
                      const tmk_tile_rows *tile, size_t row)
{
    size_t position = position_of(load, tile->name);
    frame->flags[position] = tmk_tile_flags(table, tile)[row];
    for (size_t column = 0; column < load->stream_count; column++) {
        size_t index = position * load->stream_count + column;
        last_value *last = &g_array_index(load->last, last_value, index);
        tmk_reel_cell *cell = &frame->cells[index];
        if (frame->flags[position] & TMK_TILE_BASELINE) {
            last->cell.type = TMK_ABSENT;
        }
        cell->type = tmk_tile_types(table, tile, column)[row];
        if (cell->type != TMK_ABSENT) {
            cell->value.integer = tmk_tile_values(table, tile, column)[row];
            cell->rate = rate_since(last, frame->ts, cell);
            *last = (last_value){frame->ts, *cell};
        }
    }
}

static void add_frame(loader *load, const tmk_frame_table *table, size_t row)
{
    const tmk_space *space = tmk_catalog_space(load->catalog, table->keys[TMK_KEY_SPACE][row]);
    if (space == NULL) {
        return;
    }
    g_autoptr(GPtrArray) present = g_ptr_array_new();
    for (size_t i = 0; i < table->tiles->len; i++) {
        tmk_tile_rows *tile = table->tiles->pdata[i];
        if (has_row(table, tile, row)) {
            position_of(load, tile->name);
            g_ptr_array_add(present, tile);
        }
    }
    size_t tiles = load->reel->tiles->len;
    tmk_reel_frame *frame = g_new(tmk_reel_frame, 1);
    *frame = (tmk_reel_frame){.ts = table->keys[TMK_KEY_TS][row],
                              .space = space,
                              .note = table->notes[row] ? g_bytes_ref(table->notes[row]) : NULL,
                              .tile_count = tiles,
                              .stream_count = load->stream_count,
                              .cells = g_new0(tmk_reel_cell, tiles * load->stream_count),
                              .flags = g_new0(uint8_t, tiles)};
    for (size_t i = 0; i < present->len; i++) {
        copy_tile(load, frame, table, present->pdata[i], row);
    }
    g_ptr_array_add(load->reel->frames, frame);
    load->cells += tiles * load->stream_count;
}

static void free_frame(void *data)
{
    tmk_reel_frame *frame = data;
    g_clear_pointer(&frame->note, g_bytes_unref);
    g_free(frame->cells);
    g_free(frame->flags);
    g_free(frame);
}

/* Reads from one frame before the first that is asked for, which gives that one its rates. */
static bool read_frames(loader *load, GError **error)
{
    const tmk_reel_request *request = load->request;
    tmk_range ts = request->ts;
    if (!request->earliest) {
        ts.first = reach_back(load->catalog, request, ts.last, request->count + 1);
    } else if (ts.first > INT64_MIN) {
        ts.first = reach_back(load->catalog, request, ts.first - 1, 1);
    }
    g_autoptr(tmk_frame_scan) scan =
        scan_range(load->catalog, request, (const char *const *)load->reel->streams, ts);
    size_t in_range = 0;
    for (tmk_frame_slice slice; tmk_frame_scan_next(scan, &slice);) {
        for (size_t row = slice.first; row < slice.end; row++) {
            if (!is_wanted(request, slice.table, row)) {
                continue;
            }
            add_frame(load, slice.table, row);
            if (load->cells > TMK_REEL_MAX_CELLS) {
                return tmk_fail(error, TMK_RESOURCE_EXHAUSTED,
                                "those frames of '%s' have more than %d cells; ask for fewer",
                                request->space, TMK_REEL_MAX_CELLS);
            }
            in_range += slice.table->keys[TMK_KEY_TS][row] >= request->ts.first;
            if (request->earliest && in_range == request->count) {
                return true;
            }
        }
    }
    return true;
}

static void drop_early_frames(GPtrArray *frames, const tmk_reel_request *request)
{
    unsigned early = 0;
    while (early < frames->len &&
           (frames->len - early > request->count ||
            ((tmk_reel_frame *)frames->pdata[early])->ts < request->ts.first)) {
        early++;
    }
    g_ptr_array_remove_range(frames, 0, early);
}

tmk_reel *tmk_reel_load(tmk_catalog *catalog, const tmk_reel_request *request, GError **error)
{
    g_autoptr(tmk_reel) reel = g_new(tmk_reel, 1);
    *reel = (tmk_reel){.streams = choose_streams(catalog, request),
                       .tiles = g_ptr_array_new_with_free_func(g_free),
                       .frames = g_ptr_array_new_with_free_func(free_frame)};
    g_autoptr(GHashTable) positions = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) last = g_array_new(FALSE, TRUE, sizeof(last_value));
    loader load = {catalog, request, reel, g_strv_length(reel->streams), positions, last, 0};
    if (request->ts.first <= request->ts.last && !read_frames(&load, error)) {
        return NULL;
    }
    drop_early_frames(reel->frames, request);
    return g_steal_pointer(&reel);
}

void tmk_reel_free(tmk_reel *reel)
{
    g_strfreev(reel->streams);
    g_ptr_array_unref(reel->tiles);
    g_ptr_array_unref(reel->frames);
    g_free(reel);
}

int tmk_reel_column(const tmk_reel *reel, const char *stream)
{
    for (int i = 0; reel->streams[i] != NULL; i++) {
        if (strcmp(reel->streams[i], stream) == 0) {
            return i;
        }
    }
    return -1;
}

const tmk_reel_cell *tmk_reel_cell_at(const tmk_reel_frame *frame, size_t tile, int column)
{
    static const tmk_reel_cell absent = {.type = TMK_ABSENT};
    return tile < frame->tile_count && column >= 0
               ? &frame->cells[tile * frame->stream_count + (size_t)column]
               : &absent;
}

bool tmk_reel_has_tile(const tmk_reel_frame *frame, size_t tile)
{
    for (size_t column = 0; column < frame->stream_count; column++) {
        if (tmk_reel_cell_at(frame, tile, (int)column)->type != TMK_ABSENT) {
            return true;
        }
    }
    return false;
}
