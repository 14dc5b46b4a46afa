/* `series_stats(names, since, until)`: a row for each series. It reads a space once for all its
 * counters, where `series` would read it once for each. */
#include "query/analysis/survey/scope.h"
#include "query/sql/arguments.h"
#include "query/sql/bucket_columns.h"
#include "storage/host_spaces.h"

enum {
    HOST,
    NAME,
    TILE,
    FIRST_OF_BUCKET,
    UNIT = FIRST_OF_BUCKET + TMK_BUCKET_COLUMN_COUNT,
    NAMES,
    SINCE,
    UNTIL
};

static const tmk_column columns[] = {
    [HOST] = {.name = "host", .type = TMK_SQL_TEXT, .use = TMK_BY_TEXT, .gain = 100},
    [NAME] = {.name = "name", .type = TMK_SQL_TEXT, .use = TMK_BY_TEXT, .gain = 100},
    [TILE] = {.name = "tile", .type = TMK_SQL_TEXT},
    [FIRST_OF_BUCKET] = TMK_BUCKET_COLUMNS,
    [UNIT] = {.name = "unit", .type = TMK_SQL_UNIT},
    [NAMES] = {.name = "names", .type = TMK_SQL_TEXT, .use = TMK_AS_ARGUMENT, .gain = 100},
    [SINCE] = {.name = "since", .type = TMK_SQL_TIMESTAMP, .use = TMK_AS_ARGUMENT, .gain = 2},
    [UNTIL] = {.name = "until", .type = TMK_SQL_TIMESTAMP, .use = TMK_AS_ARGUMENT, .gain = 2},
};

typedef struct {
    tmk_bucket bucket;
    tmk_previous previous;
} series_total;

typedef struct {
    char *name;
    series_total totals[]; /* For each wanted stream. */
} tile_totals;

typedef struct {
    tmk_arguments arguments;
    const char *glob;
    tmk_range ts;
    GArray *hosts;
    size_t next_host;
    GPtrArray *spaces; /* The host's. */
    size_t next_space;
    GArray *wanted;   /* The indexes of some of the space's streams. */
    GPtrArray *tiles; /* Of tile_totals. */
    size_t next_series;

    /* The current row. */
    const tmk_host_space *space;
    tile_totals *tile;
    size_t column;
} stats_cursor;

static void free_tile(void *tile)
{
    g_free(((tile_totals *)tile)->name);
    g_free(tile);
}

static void *open_stats(tmk_session *session, const tmk_table *table)
{
    stats_cursor *cursor = g_new0(stats_cursor, 1);
    cursor->arguments = (tmk_arguments){.session = session, .table = table};
    cursor->wanted = g_array_new(FALSE, FALSE, sizeof(guint));
    cursor->tiles = g_ptr_array_new_with_free_func(free_tile);
    return cursor;
}

static void stop(stats_cursor *cursor)
{
    g_clear_pointer(&cursor->hosts, g_array_unref);
    g_clear_pointer(&cursor->spaces, g_ptr_array_unref);
    g_ptr_array_set_size(cursor->tiles, 0);
    cursor->next_host = cursor->next_series = 0;
}

static void close_stats(void *data)
{
    stats_cursor *cursor = data;
    stop(cursor);
    g_array_unref(cursor->wanted);
    g_ptr_array_unref(cursor->tiles);
    g_free(cursor);
}

static bool has_counter(tmk_db *db, const char *glob)
{
    g_autoptr(tmk_rows) rows = tmk_db_query(db, "SELECT name FROM tmk_streams");
    while (tmk_db_next(db, rows)) {
        if (tmk_names_match(glob, tmk_rows_text(rows, 0))) {
            return true;
        }
    }
    return false;
}

static void start(void *data, const tmk_filter *filter)
{
    stats_cursor *cursor = data;
    tmk_session *session = cursor->arguments.session;
    stop(cursor);
    cursor->arguments.filter = filter;
    cursor->hosts = tmk_filter_hosts(filter, HOST, session);
    cursor->glob = tmk_argument_text(&cursor->arguments, NAMES) ?: "*";
    GError *error = NULL;
    if (!tmk_argument_range(&cursor->arguments, SINCE, UNTIL, &cursor->ts, &error)) {
        tmk_db_fail(session->db, error);
    } else if (!has_counter(session->db, cursor->glob)) {
        g_autofree char *warning = tmk_session_unknown_counter(session, cursor->glob);
        tmk_db_warn(session->db, "%s", warning);
    }
}

static const tmk_host_row *host_of(const stats_cursor *cursor)
{
    return &g_array_index(cursor->hosts, tmk_host_row, cursor->next_host - 1);
}

static const tmk_stream *stream_at(const stats_cursor *cursor, size_t column)
{
    return cursor->space->streams->pdata[g_array_index(cursor->wanted, guint, column)];
}

static void add_slice(stats_cursor *cursor, GHashTable *by_name, const tmk_frame_slice *slice)
{
    const tmk_frame_table *table = slice->table;
    for (guint i = 0; i < table->tiles->len; i++) {
        const tmk_tile_rows *rows = table->tiles->pdata[i];
        tile_totals *tile = g_hash_table_lookup(by_name, rows->name);
        if (tile == NULL) {
            tile = g_malloc0(sizeof *tile + table->columns * sizeof(series_total));
            tile->name = g_strdup(rows->name);
            g_hash_table_insert(by_name, tile->name, tile);
            g_ptr_array_add(cursor->tiles, tile);
        }
        for (size_t column = 0; column < table->columns; column++) {
            tmk_sample_run run = tmk_sample_run_of(table, rows, column, slice->first, slice->end);
            series_total *total = &tile->totals[column];
            tmk_bucket_add(&total->bucket, stream_at(cursor, column)->kind, &total->previous, &run);
        }
    }
}

static void read_space(stats_cursor *cursor)
{
    const tmk_host_space *space = cursor->space;
    g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(space->names->len, NULL, TRUE);
    g_array_set_size(cursor->wanted, 0);
    g_ptr_array_set_size(cursor->tiles, 0);
    cursor->next_series = 0;
    for (guint i = 0; i < space->counters->len; i++) {
        const char *counter = space->counters->pdata[i];
        if (tmk_names_match(cursor->glob, counter) &&
            tmk_filter_accepts(cursor->arguments.filter, NAME, counter)) {
            g_array_append_val(cursor->wanted, i);
            g_ptr_array_add(names, space->names->pdata[i]);
        }
    }
    if (names->len == 0) {
        return;
    }
    tmk_frame_selection selection = {.host = host_of(cursor)->id,
                                     .space = space->newest->name,
                                     .streams = (const char *const *)names->pdata,
                                     .window = {cursor->ts, TMK_RANGE_ALL}};
    g_autoptr(tmk_frame_scan) scan =
        tmk_frame_scan_new(cursor->arguments.session->catalog, &selection);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (tmk_frame_slice slice; tmk_frame_scan_next(scan, &slice);) {
        add_slice(cursor, by_name, &slice);
    }
}

static bool next_space(stats_cursor *cursor)
{
    tmk_session *session = cursor->arguments.session;
    while (cursor->spaces == NULL || cursor->next_space == cursor->spaces->len) {
        if (cursor->next_host == cursor->hosts->len || !tmk_db_ok(session->db)) {
            return false;
        }
        cursor->next_host++;
        g_clear_pointer(&cursor->spaces, g_ptr_array_unref);
        cursor->spaces = tmk_host_spaces(session->catalog, host_of(cursor)->id, NULL);
        cursor->next_space = 0;
    }
    cursor->space = cursor->spaces->pdata[cursor->next_space++];
    read_space(cursor);
    return true;
}

static bool next(void *data)
{
    stats_cursor *cursor = data;
    do {
        while (cursor->next_series == (size_t)cursor->wanted->len * cursor->tiles->len) {
            if (!next_space(cursor)) {
                return false;
            }
        }
        cursor->column = cursor->next_series / cursor->tiles->len;
        cursor->tile = cursor->tiles->pdata[cursor->next_series++ % cursor->tiles->len];
    } while (cursor->tile->totals[cursor->column].bucket.count == 0);
    tmk_bucket_close(&cursor->tile->totals[cursor->column].bucket,
                     stream_at(cursor, cursor->column)->kind);
    return true;
}

static const char *text_of(const stats_cursor *cursor, int which)
{
    guint stream = g_array_index(cursor->wanted, guint, cursor->column);
    return which == HOST   ? host_of(cursor)->name
           : which == NAME ? cursor->space->counters->pdata[stream]
           : which == TILE ? cursor->tile->name
                           : stream_at(cursor, cursor->column)->unit;
}

static void column(void *data, int which, sqlite3_context *result)
{
    const stats_cursor *cursor = data;
    if (which < FIRST_OF_BUCKET || which == UNIT) {
        sqlite3_result_text(result, text_of(cursor, which), -1, SQLITE_TRANSIENT);
    } else {
        tmk_bucket_column(&cursor->tile->totals[cursor->column].bucket, which - FIRST_OF_BUCKET,
                          result);
    }
}

static uint64_t identity(void *data)
{
    const stats_cursor *cursor = data;
    uint64_t hash = tmk_identity((const int64_t[]){cursor->ts.first, cursor->ts.last}, 2);
    for (int which = HOST; which <= TILE; which++) {
        hash = tmk_identity_with_text(hash, text_of(cursor, which));
    }
    return hash;
}

const tmk_table tmk_table_series_stats = {
    .name = "series_stats",
    .example = "series_stats('disk.*', ago('10m'), now())",
    .columns = columns,
    .column_count = G_N_ELEMENTS(columns),
    .open = open_stats,
    .close = close_stats,
    .start = start,
    .next = next,
    .column = column,
    .identity = identity,
};
