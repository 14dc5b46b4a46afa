/* `samples`: a row for each cell that was measured. */
#include "query/sql/table.h"

#include "schema/frame.h"
#include "storage/frame_scan.h"

enum {
    TS,
    HOST,
    NAME,
    TILE,
    VALUE,
    FLAGS,
    ARRIVAL
};

static const tmk_column columns[] = {
    [TS] = {.name = "ts", .type = TMK_SQL_TIMESTAMP, .use = TMK_BY_INTEGER, .gain = 1000},
    [HOST] = {.name = "host", .type = TMK_SQL_TEXT, .use = TMK_BY_TEXT, .gain = 100, .exact = true},
    [NAME] = {.name = "name", .type = TMK_SQL_TEXT, .use = TMK_BY_TEXT, .gain = 100, .exact = true},
    [TILE] = {.name = "tile", .type = TMK_SQL_TEXT, .use = TMK_BY_TEXT, .gain = 2},
    [VALUE] = {.name = "value", .type = TMK_SQL_QUANTITY},
    [FLAGS] = {.name = "flags", .type = TMK_SQL_INT, .hidden = true},
    [ARRIVAL] = {.name = "arrival",
                 .type = TMK_SQL_INT,
                 .use = TMK_BY_INTEGER,
                 .gain = 1000,
                 .hidden = true},
};

/* The streams of one space that the query wants. */
typedef struct {
    const char *space;
    GPtrArray *streams;  /* Their names, and NULL. */
    GPtrArray *counters; /* Their whole names. */
    GHashTable *seen;
} wanted_space;

typedef struct {
    tmk_session *session;
    const tmk_filter *filter;
    GArray *hosts;
    size_t next_host;
    GPtrArray *spaces; /* The current host's, of wanted_space. */
    size_t next_space;
    tmk_frame_scan *scan;

    const tmk_host_row *host;
    const wanted_space *space;
    tmk_frame_slice slice;
    size_t next_series; /* Counts through the slice's columns, and the tiles of each. */
    const char *counter;
    const tmk_tile_rows *tile;
    const int64_t *values;
    const uint8_t *types;
    size_t row;
} samples_cursor;

static void free_space(void *data)
{
    wanted_space *space = data;
    g_ptr_array_unref(space->streams);
    g_ptr_array_unref(space->counters);
    g_hash_table_unref(space->seen);
    g_free(space);
}

static void *open_samples(tmk_session *session, const tmk_table *table)
{
    (void)table;
    samples_cursor *cursor = g_new0(samples_cursor, 1);
    cursor->session = session;
    cursor->spaces = g_ptr_array_new_with_free_func(free_space);
    return cursor;
}

static void stop(samples_cursor *cursor)
{
    g_clear_pointer(&cursor->scan, tmk_frame_scan_free);
    g_clear_pointer(&cursor->hosts, g_array_unref);
    g_ptr_array_set_size(cursor->spaces, 0);
    *cursor = (samples_cursor){.session = cursor->session, .spaces = cursor->spaces};
}

static void close_samples(void *data)
{
    samples_cursor *cursor = data;
    stop(cursor);
    g_ptr_array_unref(cursor->spaces);
    g_free(cursor);
}

static void start(void *data, const tmk_filter *filter)
{
    samples_cursor *cursor = data;
    stop(cursor);
    cursor->filter = filter;
    cursor->hosts = tmk_filter_hosts(filter, HOST, cursor->session);
    const tmk_text_condition *name = tmk_filter_equality(filter, NAME);
    if (name != NULL && name->literal) {
        g_autoptr(GArray) spaces = tmk_session_counter_spaces(cursor->session, name->text);
        if (spaces->len == 0) {
            g_autofree char *warning = tmk_session_unknown_counter(cursor->session, name->text);
            tmk_db_warn(cursor->session->db, "%s", warning);
        }
    }
}

static wanted_space *wanted_space_for(samples_cursor *cursor, const char *name)
{
    for (size_t i = 0; i < cursor->spaces->len; i++) {
        wanted_space *space = cursor->spaces->pdata[i];
        if (strcmp(space->space, name) == 0) {
            return space;
        }
    }
    wanted_space *space = g_new(wanted_space, 1);
    *space = (wanted_space){.space = name,
                            .streams = g_ptr_array_new_null_terminated(8, NULL, TRUE),
                            .counters = g_ptr_array_new_with_free_func(g_free),
                            .seen = g_hash_table_new(g_str_hash, g_str_equal)};
    g_ptr_array_add(cursor->spaces, space);
    return space;
}

static void want_streams(samples_cursor *cursor, const tmk_space *space)
{
    wanted_space *wanted = NULL;
    for (size_t i = 0; i < space->stream_count; i++) {
        g_autofree char *counter = tmk_space_counter_name(space, i);
        if (!tmk_filter_accepts(cursor->filter, NAME, counter)) {
            continue;
        }
        wanted = wanted != NULL ? wanted : wanted_space_for(cursor, space->name);
        if (g_hash_table_add(wanted->seen, (char *)space->streams[i].name)) {
            tmk_session_note_unit(cursor->session, counter, space->streams[i].unit);
            g_ptr_array_add(wanted->streams, (char *)space->streams[i].name);
            g_ptr_array_add(wanted->counters, g_steal_pointer(&counter));
        }
    }
}

static bool next_host(samples_cursor *cursor)
{
    if (cursor->next_host == cursor->hosts->len || !tmk_db_ok(cursor->session->db)) {
        return false;
    }
    cursor->host = &g_array_index(cursor->hosts, tmk_host_row, cursor->next_host++);
    g_ptr_array_set_size(cursor->spaces, 0);
    cursor->next_space = 0;
    const tmk_text_condition *name = tmk_filter_equality(cursor->filter, NAME);
    g_autofree char *only = name != NULL ? g_strndup(name->text, strcspn(name->text, ".")) : NULL;
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    tmk_frame_scan_spaces(cursor->session->db, cursor->host->id, only, ids);
    for (size_t i = 0; i < ids->len; i++) {
        const tmk_space *space =
            tmk_catalog_space(cursor->session->catalog, g_array_index(ids, int64_t, i));
        if (space != NULL) {
            want_streams(cursor, space);
        }
    }
    return true;
}

static bool next_scan(samples_cursor *cursor)
{
    g_clear_pointer(&cursor->scan, tmk_frame_scan_free);
    while (cursor->next_space == cursor->spaces->len) {
        if (!next_host(cursor)) {
            return false;
        }
    }
    cursor->space = cursor->spaces->pdata[cursor->next_space++];
    const tmk_text_condition *tile = tmk_filter_equality(cursor->filter, TILE);
    tmk_frame_selection selection = {
        .host = cursor->host->id,
        .space = cursor->space->space,
        .streams = (const char *const *)cursor->space->streams->pdata,
        .tile = tile != NULL ? tile->text : NULL,
        .window = {.ts = cursor->filter->ranges[TS], .arrival = cursor->filter->ranges[ARRIVAL]},
    };
    cursor->scan = tmk_frame_scan_new(cursor->session->catalog, &selection);
    return true;
}

static bool next_series(samples_cursor *cursor)
{
    const tmk_frame_table *table = cursor->slice.table;
    while (table == NULL || cursor->next_series == table->columns * table->tiles->len) {
        while (cursor->scan == NULL || !tmk_frame_scan_next(cursor->scan, &cursor->slice)) {
            if (!next_scan(cursor)) {
                return false;
            }
        }
        table = cursor->slice.table;
        cursor->next_series = 0;
    }
    size_t column = cursor->next_series / table->tiles->len;
    cursor->tile = table->tiles->pdata[cursor->next_series++ % table->tiles->len];
    cursor->counter = cursor->space->counters->pdata[column];
    cursor->values = tmk_tile_values(table, cursor->tile, column);
    cursor->types = tmk_tile_types(table, cursor->tile, column);
    cursor->row = cursor->slice.first;
    return true;
}

static int64_t key(const samples_cursor *cursor, tmk_frame_key which)
{
    return cursor->slice.table->keys[which][cursor->row];
}

static bool next(void *data)
{
    samples_cursor *cursor = data;
    cursor->row++;
    do {
        for (; cursor->row < cursor->slice.end; cursor->row++) {
            if (cursor->types[cursor->row] != TMK_ABSENT &&
                tmk_range_holds(cursor->filter->ranges[ARRIVAL], key(cursor, TMK_KEY_ARRIVAL))) {
                return true;
            }
        }
    } while (next_series(cursor));
    return false;
}

static void column(void *data, int which, sqlite3_context *result)
{
    const samples_cursor *cursor = data;
    tmk_cell cell = {.integer = cursor->values[cursor->row]};
    switch (which) {
    case TS:
    case ARRIVAL:
        sqlite3_result_int64(result, key(cursor, which == TS ? TMK_KEY_TS : TMK_KEY_ARRIVAL));
        break;
    case HOST:
        sqlite3_result_text(result, cursor->host->name, -1, SQLITE_TRANSIENT);
        break;
    case NAME:
        sqlite3_result_text(result, cursor->counter, -1, SQLITE_TRANSIENT);
        break;
    case TILE:
        sqlite3_result_text(result, cursor->tile->name, -1, SQLITE_TRANSIENT);
        break;
    case FLAGS:
        sqlite3_result_int(result, tmk_tile_flags(cursor->slice.table, cursor->tile)[cursor->row]);
        break;
    default:
        if (cursor->types[cursor->row] == TMK_REAL) {
            sqlite3_result_double(result, cell.real);
        } else {
            sqlite3_result_int64(result, cell.integer);
        }
    }
}

static uint64_t identity(void *data)
{
    const samples_cursor *cursor = data;
    /* A series may have several samples at one time. They are neighbours in one slice. */
    const int64_t *ts = cursor->slice.table->keys[TMK_KEY_TS];
    int64_t repeats = 0;
    for (size_t row = cursor->row; row > 0 && ts[row - 1] == ts[cursor->row]; row--) {
        repeats +=
            cursor->types[row - 1] != TMK_ABSENT &&
            cursor->slice.table->keys[TMK_KEY_RUN][row - 1] == key(cursor, TMK_KEY_RUN) &&
            cursor->slice.table->keys[TMK_KEY_SEQUENCE][row - 1] == key(cursor, TMK_KEY_SEQUENCE);
    }
    int64_t numbers[] = {key(cursor, TMK_KEY_TS), key(cursor, TMK_KEY_RUN),
                         key(cursor, TMK_KEY_SEQUENCE), repeats};
    uint64_t hash = tmk_identity(numbers, G_N_ELEMENTS(numbers));
    return tmk_identity_with_text(tmk_identity_with_text(hash, cursor->counter),
                                  cursor->tile->name);
}

const tmk_table tmk_table_samples = {
    .name = "samples",
    .columns = columns,
    .column_count = G_N_ELEMENTS(columns),
    .open = open_samples,
    .close = close_samples,
    .start = start,
    .next = next,
    .column = column,
    .identity = identity,
};
