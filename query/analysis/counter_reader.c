#include "query/analysis/counter_reader.h"

#include "storage/frame_scan.h"

#include <math.h>

enum {
    BLOCK_SHIFT = 39,         /* Samples are read in blocks of nine minutes. */
    MAX_KEPT_STEPS = 1500000, /* About 70 MB. */
    STEPS_FOR_A_BLOCK = 8     /* What an empty one counts as. */
};

/* From one sample to the next. With nothing to start from, `from_ts` is `ts`. */
typedef struct {
    int64_t from_ts, ts;
    double before, value, rise;
    bool measured; /* The time between the two is. */
} step;

typedef struct {
    GArray *steps;
    bool has_last; /* While loading: the sample that the next step starts from. */
    int64_t last_ts;
    long double last; /* It holds any int64 exactly. */
} tile_steps;

/* The steps that end in one block of time. */
typedef struct {
    int64_t host, index;
    const tmk_stream *stream;
    char *tile;
    GPtrArray *tiles; /* Of tile_steps. */
} block;

struct tmk_counter_reader {
    tmk_catalog *catalog;
    GHashTable *blocks;
    size_t kept_steps;
};

const tmk_stream *tmk_counter_find(tmk_catalog *catalog, int64_t host, const char *name,
                                   const tmk_space **space)
{
    size_t length = strcspn(name, ".");
    g_autofree char *space_name = g_strndup(name, length);
    const char *stream_name = name + length + (name[length] == '.');
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    tmk_frame_scan_spaces(tmk_catalog_db(catalog), host, space_name, ids);
    for (size_t i = ids->len; i-- > 0;) {
        *space = tmk_catalog_space(catalog, g_array_index(ids, int64_t, i));
        for (size_t stream = 0; *space != NULL && stream < (*space)->stream_count; stream++) {
            if (strcmp((*space)->streams[stream].name, stream_name) == 0) {
                return &(*space)->streams[stream];
            }
        }
    }
    return NULL;
}

static unsigned hash_block(const void *data)
{
    const block *key = data;
    unsigned tile = key->tile != NULL ? g_str_hash(key->tile) : 0;
    return (g_int64_hash(&key->host) * 65599 + g_int64_hash(&key->index)) * 31 +
           g_direct_hash(key->stream) + tile;
}

static gboolean blocks_equal(const void *left, const void *right)
{
    const block *a = left;
    const block *b = right;
    return a->host == b->host && a->index == b->index && a->stream == b->stream &&
           g_strcmp0(a->tile, b->tile) == 0;
}

static void free_tile(void *tile)
{
    g_array_unref(((tile_steps *)tile)->steps);
    g_free(tile);
}

static void free_block(void *data)
{
    block *old = data;
    g_ptr_array_unref(old->tiles);
    g_free(old->tile);
    g_free(old);
}

tmk_counter_reader *tmk_counter_reader_new(tmk_catalog *catalog)
{
    tmk_counter_reader *reader = g_new(tmk_counter_reader, 1);
    *reader = (tmk_counter_reader){
        .catalog = catalog,
        .blocks = g_hash_table_new_full(hash_block, blocks_equal, free_block, NULL)};
    return reader;
}

void tmk_counter_reader_free(tmk_counter_reader *reader)
{
    g_hash_table_unref(reader->blocks);
    g_free(reader);
}

typedef struct {
    tmk_stream_kind kind;
    int64_t first_ts; /* Earlier samples only start a step. */
    GArray *gaps;     /* Of tmk_range, in order and apart. */
} loading;

/* Those of the source that fills the space, and those that could be any source's. */
static GArray *find_gaps(tmk_db *db, const tmk_counter_choice *counter, tmk_range times)
{
    GArray *gaps = g_array_new(FALSE, FALSE, sizeof(tmk_range));
    g_autoptr(tmk_rows) rows = tmk_db_query(
        db,
        "SELECT ts, ts + dur FROM tmk_gaps WHERE ts <= ? AND ts + dur >= ? AND +host = ?"
        " AND source IN (iif(?4 = 'filesystem', 'filesystems', ?4), 'agent', 'spool', 'store')"
        " ORDER BY ts",
        TMK_INT(times.last), TMK_INT(times.first), TMK_INT(counter->host),
        TMK_TEXT(counter->space->name));
    while (tmk_db_next(db, rows)) {
        tmk_range gap = {sqlite3_column_int64(rows, 0), sqlite3_column_int64(rows, 1)};
        if (gaps->len > 0 && gap.first < g_array_index(gaps, tmk_range, gaps->len - 1).last) {
            tmk_range_join(&g_array_index(gaps, tmk_range, gaps->len - 1), gap);
        } else {
            g_array_append_val(gaps, gap);
        }
    }
    return gaps;
}

static bool has_gap_between(const GArray *gaps, int64_t from_ts, int64_t ts)
{
    size_t low = 0;
    for (size_t high = gaps->len; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (g_array_index(gaps, tmk_range, middle).last > from_ts) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low < gaps->len && g_array_index(gaps, tmk_range, low).first < ts;
}

static void add_sample(const loading *load, tile_steps *tile, int64_t ts, long double value)
{
    bool is_delta = load->kind == TMK_DELTA;
    step next = {
        .from_ts = ts, .ts = ts, .value = (double)value, .rise = is_delta ? (double)value : 0};
    if (tile->has_last && tmk_saturating_sub(ts, tile->last_ts) <= TMK_LONGEST_STEP_NS &&
        (load->kind != TMK_CUMULATIVE || value >= tile->last)) {
        next.measured = !has_gap_between(load->gaps, tile->last_ts, ts);
        next.from_ts = next.measured || !is_delta ? tile->last_ts : ts;
        next.before = (double)tile->last;
        next.rise = (double)(is_delta ? value : value - tile->last);
    }
    if (ts >= load->first_ts) {
        g_array_append_val(tile->steps, next);
    }
    *tile = (tile_steps){tile->steps, true, ts, value};
}

static void add_rows(const loading *load, tile_steps *tile, const tmk_frame_slice *slice,
                     const tmk_tile_rows *rows)
{
    const uint8_t *types = tmk_tile_types(slice->table, rows, 0);
    const uint8_t *flags = tmk_tile_flags(slice->table, rows);
    for (size_t row = slice->first; row < slice->end; row++) {
        int64_t ts = slice->table->keys[TMK_KEY_TS][row];
        tmk_cell cell = {.integer = tmk_tile_values(slice->table, rows, 0)[row]};
        tile->has_last = tile->has_last && !(flags[row] & TMK_TILE_BASELINE);
        if (types[row] == TMK_INTEGER) {
            add_sample(load, tile, ts, cell.integer);
        } else if (types[row] == TMK_REAL && isfinite(cell.real)) {
            add_sample(load, tile, ts, cell.real);
        }
    }
}

static tile_steps *tile_named(block *into, GHashTable *by_name, const char *name)
{
    tile_steps *tile = g_hash_table_lookup(by_name, name);
    if (tile == NULL) {
        tile = g_new0(tile_steps, 1);
        tile->steps = g_array_new(FALSE, FALSE, sizeof(step));
        g_hash_table_insert(by_name, g_strdup(name), tile);
        g_ptr_array_add(into->tiles, tile);
    }
    return tile;
}

static void load_block(tmk_catalog *catalog, const tmk_counter_choice *counter, block *into)
{
    int64_t first_ts = into->index * (INT64_C(1) << BLOCK_SHIFT);
    tmk_range times = {tmk_saturating_sub(first_ts, TMK_LONGEST_STEP_NS),
                       first_ts + ((INT64_C(1) << BLOCK_SHIFT) - 1)};
    g_autoptr(GArray) gaps = find_gaps(tmk_catalog_db(catalog), counter, times);
    loading load = {counter->stream->kind, first_ts, gaps};
    g_autoptr(GHashTable) by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const char *streams[] = {counter->stream->name, NULL};
    g_autoptr(tmk_frame_scan) scan =
        tmk_frame_scan_new(catalog, &(tmk_frame_selection){.host = counter->host,
                                                           .space = counter->space->name,
                                                           .streams = streams,
                                                           .tile = counter->tile,
                                                           .window = {times, TMK_RANGE_ALL}});
    for (tmk_frame_slice slice; tmk_frame_scan_next(scan, &slice);) {
        for (size_t i = 0; i < slice.table->tiles->len; i++) {
            const tmk_tile_rows *rows = slice.table->tiles->pdata[i];
            add_rows(&load, tile_named(into, by_name, rows->name), &slice, rows);
        }
    }
}

/* Valid until the next call. */
static const block *block_of(tmk_counter_reader *reader, const tmk_counter_choice *counter,
                             int64_t index)
{
    block key = {counter->host, index, counter->stream, (char *)counter->tile, NULL};
    block *found = g_hash_table_lookup(reader->blocks, &key);
    if (found != NULL) {
        return found;
    }
    if (reader->kept_steps > MAX_KEPT_STEPS) {
        g_hash_table_remove_all(reader->blocks);
        reader->kept_steps = 0;
    }
    found = g_memdup2(&key, sizeof key);
    found->tile = g_strdup(counter->tile);
    found->tiles = g_ptr_array_new_with_free_func(free_tile);
    g_hash_table_add(reader->blocks, found);
    load_block(reader->catalog, counter, found);
    reader->kept_steps += STEPS_FOR_A_BLOCK;
    for (size_t i = 0; i < found->tiles->len; i++) {
        reader->kept_steps += ((tile_steps *)found->tiles->pdata[i])->steps->len + 1;
    }
    return found;
}

/* The index of the first step that ends after `ts`. */
static size_t first_after(const GArray *steps, int64_t ts)
{
    size_t low = 0;
    for (size_t high = steps->len; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (g_array_index(steps, step, middle).ts > ts) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

/* The last block that can have a step which holds `ts`. */
static int64_t last_block_for(int64_t ts)
{
    return tmk_saturating_add(ts, TMK_LONGEST_STEP_NS) >> BLOCK_SHIFT;
}

static double share_of(const step *whole, int64_t since, int64_t until)
{
    return (double)(MIN(until, whole->ts) - MAX(since, whole->from_ts)) /
           (double)(whole->ts - whole->from_ts);
}

static double value_in(const GArray *steps, tmk_stream_kind kind, int64_t ts)
{
    size_t index = first_after(steps, ts);
    if (index > 0 && g_array_index(steps, step, index - 1).ts == ts) {
        return g_array_index(steps, step, index - 1).value;
    }
    const step *around = index < steps->len ? &g_array_index(steps, step, index) : NULL;
    if (around == NULL || !around->measured || around->from_ts >= ts) {
        return NAN;
    }
    if (kind == TMK_CUMULATIVE) {
        return around->before + around->rise * share_of(around, around->from_ts, ts);
    }
    return kind == TMK_DELTA ? around->value : around->before;
}

double tmk_counter_value_at(tmk_counter_reader *reader, const tmk_counter_choice *counter,
                            int64_t ts)
{
    double sum = NAN;
    for (int64_t index = ts >> BLOCK_SHIFT; index <= last_block_for(ts); index++) {
        const GPtrArray *tiles = block_of(reader, counter, index)->tiles;
        for (size_t i = 0; i < tiles->len; i++) {
            double value =
                value_in(((tile_steps *)tiles->pdata[i])->steps, counter->stream->kind, ts);
            sum = isnan(value) ? sum : value + (isnan(sum) ? 0 : sum);
        }
    }
    return sum;
}

static double rise_in(const GArray *steps, int64_t since, int64_t until)
{
    double sum = 0;
    for (size_t i = first_after(steps, since); i < steps->len; i++) {
        const step *next = &g_array_index(steps, step, i);
        if (next->from_ts >= since && next->ts <= until) {
            sum += next->rise;
        } else if (next->from_ts >= until) {
            break;
        } else if (next->measured) {
            sum += next->rise * share_of(next, since, until);
        }
    }
    return sum;
}

double tmk_counter_increase(tmk_counter_reader *reader, const tmk_counter_choice *counter,
                            int64_t since, int64_t until)
{
    if (since > until || isnan(tmk_counter_value_at(reader, counter, since)) ||
        isnan(tmk_counter_value_at(reader, counter, until))) {
        return NAN;
    }
    tmk_db *db = tmk_catalog_db(reader->catalog);
    double sum = 0;
    for (int64_t index = since >> BLOCK_SHIFT; index <= last_block_for(until) && tmk_db_ok(db);
         index++) {
        const GPtrArray *tiles = block_of(reader, counter, index)->tiles;
        for (size_t i = 0; i < tiles->len; i++) {
            sum += rise_in(((tile_steps *)tiles->pdata[i])->steps, since, until);
        }
    }
    return sum;
}
