#include "query/analysis/why/contrast.h"

#include "query/analysis/counter_reader.h"
#include "storage/bucket.h"
#include "storage/frame_scan.h"

#include <math.h>

static unsigned hash_contrast(const void *data)
{
    const tmk_contrast *contrast = data;
    return g_str_hash(contrast->name) * 31 + g_str_hash(contrast->tile);
}

static gboolean contrasts_equal(const void *left, const void *right)
{
    const tmk_contrast *a = left;
    const tmk_contrast *b = right;
    return g_str_equal(a->name, b->name) && g_str_equal(a->tile, b->tile);
}

static void free_contrast(void *data)
{
    tmk_contrast *contrast = data;
    g_free(contrast->name);
    g_free(contrast->tile);
    g_free(contrast->unit);
    g_free(contrast);
}

GHashTable *tmk_contrasts_new(void)
{
    return g_hash_table_new_full(hash_contrast, contrasts_equal, free_contrast, NULL);
}

static void add_moment(tmk_moments *moments, double value)
{
    double distance = value - moments->mean;
    moments->mean += distance / ++moments->count;
    moments->squares += distance * (value - moments->mean);
}

double tmk_contrast_score(const tmk_moments *slow, const tmk_moments *typical)
{
    if (slow->count < 1 || typical->count < 3 || slow->mean == typical->mean) {
        return 0;
    }
    /* A few slow intervals may agree by chance, so they count as no steadier than the others. */
    double variance = typical->squares / (typical->count - 1);
    double slow_variance = MAX(variance, slow->squares / MAX(slow->count - 1, 1));
    double error = sqrt(slow_variance / slow->count + variance / typical->count);
    return CLAMP((slow->mean - typical->mean) / error, -1000, 1000);
}

static int by_start(const void *left, const void *right)
{
    const tmk_range *a = left;
    const tmk_range *b = right;
    return (a->first > b->first) - (a->first < b->first);
}

static void merge_ranges(GArray *ranges, tmk_range *hull)
{
    g_array_sort(ranges, by_start);
    tmk_range *all = (void *)ranges->data;
    unsigned kept = 0;
    for (size_t i = 0; i < ranges->len; i++) {
        tmk_range_join(hull, all[i]);
        if (kept > 0 && all[i].first <= all[kept - 1].last) {
            tmk_range_join(&all[kept - 1], all[i]);
        } else {
            all[kept++] = all[i];
        }
    }
    g_array_set_size(ranges, kept);
}

static bool touches(const GArray *ranges, int64_t since, int64_t until)
{
    const tmk_range *all = (const void *)ranges->data;
    size_t low = 0;
    for (size_t high = ranges->len; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (all[middle].last <= since) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low < ranges->len && all[low].first < until;
}

typedef enum {
    NEITHER,
    TYPICAL,
    SLOW
} interval_kind;

typedef struct {
    GHashTable *contrasts;
    const tmk_contrast_request *request;
    const tmk_space *space;
    bool sums_tiles;
    GHashTable *previous; /* By tile: a tmk_previous for each stream. */

    /* For each row of the slice. */
    tmk_frame_slice slice;
    int64_t last_frame_ts;
    interval_kind *kinds;
    double *values, *increases;
} space_reading;

static interval_kind kind_of(const tmk_contrast_request *request, int64_t since, int64_t until)
{
    return touches(request->slow, since, until)      ? SLOW
           : touches(request->typical, since, until) ? TYPICAL
                                                     : NEITHER;
}

static tmk_contrast *contrast_of(const space_reading *reading, size_t stream, const char *tile)
{
    g_autofree char *name = tmk_space_counter_name(reading->space, stream);
    tmk_contrast *contrast = g_hash_table_lookup(
        reading->contrasts, &(tmk_contrast){.name = name, .tile = (char *)tile});
    if (contrast == NULL) {
        const tmk_stream *described = &reading->space->streams[stream];
        contrast = g_new(tmk_contrast, 1);
        *contrast = (tmk_contrast){
            .name = g_steal_pointer(&name),
            .tile = g_strdup(tile),
            .unit = g_strconcat(described->unit, described->kind == TMK_GAUGE ? "" : "/s", NULL)};
        g_hash_table_add(reading->contrasts, contrast);
    }
    return contrast;
}

/* Moves the rows' values, where there are any, into the contrast. */
static void take_values(space_reading *reading, size_t stream, const char *tile)
{
    tmk_contrast *contrast = NULL;
    for (size_t i = 0; i < reading->slice.end - reading->slice.first; i++) {
        if (isfinite(reading->values[i])) {
            contrast = contrast != NULL ? contrast : contrast_of(reading, stream, tile);
            bool slow = reading->kinds[i] == SLOW;
            add_moment(slow ? &contrast->slow : &contrast->typical, reading->values[i]);
            contrast->slow_increase += slow ? reading->increases[i] : 0;
        }
        reading->values[i] = NAN;
        reading->increases[i] = 0;
    }
}

static void add_tile(space_reading *reading, size_t stream, const tmk_tile_rows *tile,
                     tmk_previous *previous)
{
    const tmk_frame_slice *slice = &reading->slice;
    tmk_stream_kind kind = reading->space->streams[stream].kind;
    for (size_t i = 0, rows = slice->end - slice->first; i < rows; i++) {
        if (reading->kinds[i] == NEITHER && i + 1 < rows && reading->kinds[i + 1] == NEITHER) {
            *previous = (tmk_previous){0};
            continue;
        }
        tmk_bucket bucket = {0};
        tmk_sample_run run =
            tmk_sample_run_of(slice->table, tile, stream, slice->first + i, slice->first + i + 1);
        tmk_bucket_add(&bucket, kind, previous, &run);
        tmk_bucket_close(&bucket, kind);
        if (reading->kinds[i] != NEITHER &&
            (kind == TMK_GAUGE ? bucket.count > 0 : bucket.has_rate)) {
            double value = kind == TMK_GAUGE ? tmk_sum_as_double(bucket.last) : bucket.rate;
            reading->values[i] = value + (isnan(reading->values[i]) ? 0 : reading->values[i]);
            reading->increases[i] += tmk_sum_as_double(bucket.delta);
        }
    }
}

static tmk_previous *previous_of(space_reading *reading, const char *tile)
{
    tmk_previous *previous = g_hash_table_lookup(reading->previous, tile);
    if (previous == NULL) {
        previous = g_new0(tmk_previous, reading->space->stream_count);
        g_hash_table_insert(reading->previous, g_strdup(tile), previous);
    }
    return previous;
}

static void read_slice(space_reading *reading)
{
    const tmk_frame_slice *slice = &reading->slice;
    size_t rows = slice->end - slice->first;
    g_autofree interval_kind *kinds = reading->kinds = g_new(interval_kind, rows);
    g_autofree double *values = reading->values = g_new(double, rows);
    g_autofree double *increases = reading->increases = g_new(double, rows);
    for (size_t i = 0; i < rows; i++) {
        int64_t ts = slice->table->keys[TMK_KEY_TS][slice->first + i];
        kinds[i] = kind_of(reading->request, MIN(reading->last_frame_ts, ts), ts);
        values[i] = NAN;
        increases[i] = 0;
        reading->last_frame_ts = ts;
    }
    for (size_t stream = 0; stream < reading->space->stream_count; stream++) {
        for (size_t i = 0; i < slice->table->tiles->len; i++) {
            const tmk_tile_rows *tile = slice->table->tiles->pdata[i];
            add_tile(reading, stream, tile, previous_of(reading, tile->name) + stream);
            if (!reading->sums_tiles) {
                take_values(reading, stream, tile->name);
            }
        }
        take_values(reading, stream, "");
    }
}

static void read_space(space_reading *reading, tmk_catalog *catalog, tmk_range times)
{
    const tmk_space *space = reading->space;
    g_autoptr(GPtrArray) streams = g_ptr_array_new();
    for (size_t i = 0; i < space->stream_count; i++) {
        g_ptr_array_add(streams, (char *)space->streams[i].name);
    }
    g_ptr_array_add(streams, NULL);
    g_autoptr(GHashTable) previous = reading->previous =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    tmk_frame_selection selection = {.host = reading->request->host,
                                     .space = space->name,
                                     .streams = (const char *const *)streams->pdata,
                                     .window = {times, TMK_RANGE_ALL}};
    g_autoptr(tmk_frame_scan) scan = tmk_frame_scan_new(catalog, &selection);
    while (tmk_frame_scan_next(scan, &reading->slice)) {
        read_slice(reading);
    }
}

void tmk_contrasts_add(GHashTable *contrasts, tmk_catalog *catalog,
                       const tmk_contrast_request *request)
{
    tmk_range times = TMK_RANGE_NONE;
    merge_ranges(request->slow, &times);
    merge_ranges(request->typical, &times);
    times = (tmk_range){tmk_saturating_sub(times.first, TMK_LONGEST_STEP_NS),
                        tmk_saturating_add(times.last, TMK_LONGEST_STEP_NS)};
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    tmk_frame_scan_spaces(tmk_catalog_db(catalog), request->host, NULL, ids);
    g_autoptr(GHashTable) read = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = ids->len; times.first <= times.last && i-- > 0;) {
        const tmk_space *space = tmk_catalog_space(catalog, g_array_index(ids, int64_t, i));
        if (space != NULL && request->wants_space(space->name) &&
            g_hash_table_add(read, (char *)space->name)) {
            space_reading reading = {.contrasts = contrasts,
                                     .request = request,
                                     .space = space,
                                     .sums_tiles = g_strcmp0(space->tile_title, "CPU") == 0,
                                     .last_frame_ts = INT64_MAX};
            read_space(&reading, catalog, times);
        }
    }
}
