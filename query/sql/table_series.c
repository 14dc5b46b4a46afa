/* `series(name, step, since, until, group_by)`: one counter in buckets. */
#include "query/sql/arguments.h"

#include "base/text.h"
#include "query/sql/bucket_columns.h"
#include "query/sql/host_series.h"

enum {
    TS,
    HOST,
    TILE,
    FIRST_OF_BUCKET,
    NAME = FIRST_OF_BUCKET + TMK_BUCKET_COLUMN_COUNT,
    STEP,
    SINCE,
    UNTIL,
    GROUP_BY
};

static const tmk_column columns[] = {
    [TS] = {.name = "ts", .type = TMK_SQL_TIMESTAMP, .use = TMK_BY_INTEGER, .gain = 100},
    [HOST] = {.name = "host", .type = TMK_SQL_TEXT, .use = TMK_BY_TEXT, .gain = 100},
    [TILE] = {.name = "tile", .type = TMK_SQL_TEXT, .use = TMK_BY_TEXT, .gain = 2},
    [FIRST_OF_BUCKET] = TMK_BUCKET_COLUMNS,
    [NAME] = {.name = "name", .type = TMK_SQL_TEXT, .use = TMK_AS_ARGUMENT, .gain = 100},
    [STEP] = {.name = "step", .type = TMK_SQL_DURATION, .use = TMK_AS_ARGUMENT, .gain = 10},
    [SINCE] = {.name = "since", .type = TMK_SQL_TIMESTAMP, .use = TMK_AS_ARGUMENT, .gain = 2},
    [UNTIL] = {.name = "until", .type = TMK_SQL_TIMESTAMP, .use = TMK_AS_ARGUMENT, .gain = 2},
    [GROUP_BY] = {.name = "group_by", .type = TMK_SQL_TEXT, .use = TMK_AS_ARGUMENT},
};

enum {
    BY_TILE,
    BY_HOST,
    BY_FLEET
};
static const char *const groupings[] = {"tile", "host", "fleet", NULL};

/* The fleet's buckets are gathered over all hosts, at most this many in one pass over them. */
enum {
    FLEET_BUCKETS = 1 << 16
};

typedef struct {
    int64_t ts;
    tmk_bucket bucket;
} group;

typedef struct {
    tmk_session *session;
    const tmk_table *table;
    tmk_series_request request;
    int grouping;
    GArray *hosts;
    size_t next_host;
    tmk_host_series *series;
    const GPtrArray *tiles;
    size_t next_tile;
    GTree *fleet;      /* Of group, by time. */
    tmk_range to_come; /* The times that later passes over the fleet cover. */

    /* The current row. */
    const char *host;
    const char *tile;
    group row;
} series_cursor;

static int by_time(const void *left, const void *right, void *data)
{
    (void)data;
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static void *open_series(tmk_session *session, const tmk_table *table)
{
    series_cursor *cursor = g_new0(series_cursor, 1);
    cursor->session = session;
    cursor->table = table;
    cursor->fleet = g_tree_new_full(by_time, NULL, NULL, g_free);
    return cursor;
}

static void stop(series_cursor *cursor)
{
    g_clear_pointer(&cursor->series, tmk_host_series_free);
    g_clear_pointer(&cursor->hosts, g_array_unref);
    g_tree_remove_all(cursor->fleet);
    *cursor =
        (series_cursor){.session = cursor->session, .table = cursor->table, .fleet = cursor->fleet};
}

static void close_series(void *data)
{
    series_cursor *cursor = data;
    stop(cursor);
    g_tree_unref(cursor->fleet);
    g_free(cursor);
}

static bool check_counter(const tmk_arguments *arguments, const char *name, GError **error)
{
    g_autoptr(GArray) spaces = tmk_session_counter_spaces(arguments->session, name);
    if (spaces->len > 0) {
        return true;
    }
    if (tmk_is_glob(name)) {
        return tmk_fail(error, TMK_NOT_FOUND,
                        "series: it takes one counter; for several, write FROM streams s, "
                        "series(s.name, '10s') WHERE s.name GLOB '%s'",
                        name);
    }
    g_autofree char *message = tmk_session_unknown_counter(arguments->session, name);
    return tmk_fail(error, TMK_NOT_FOUND, "series: %s", message);
}

static bool read_arguments(series_cursor *cursor, const tmk_filter *filter, GError **error)
{
    const tmk_arguments *arguments = &(tmk_arguments){cursor->session, cursor->table, filter};
    tmk_series_request *request = &cursor->request;
    request->counter = tmk_argument_text(arguments, NAME);
    if (!tmk_argument_require(arguments, NAME, error) ||
        !tmk_argument_require(arguments, STEP, error) ||
        !check_counter(arguments, request->counter, error) ||
        !tmk_argument_duration(arguments, STEP, &request->step_ns, error) ||
        !tmk_argument_range(arguments, SINCE, UNTIL, &request->ts, error) ||
        !tmk_argument_choice(arguments, GROUP_BY, groupings, &cursor->grouping, error)) {
        return false;
    }
    /* Only the buckets that the query can use are read. */
    tmk_range starts = filter->ranges[TS];
    request->ts.first = MAX(request->ts.first, tmk_bucket_start(starts.first, request->step_ns));
    request->ts.last = MIN(request->ts.last, tmk_bucket_last(starts.last, request->step_ns));
    return true;
}

static void start(void *data, const tmk_filter *filter)
{
    series_cursor *cursor = data;
    stop(cursor);
    cursor->hosts = tmk_filter_hosts(filter, HOST, cursor->session);
    GError *error = NULL;
    if (!read_arguments(cursor, filter, &error)) {
        tmk_db_fail(cursor->session->db, error);
        return;
    }
    const tmk_text_condition *tile = tmk_filter_equality(filter, TILE);
    cursor->request.tile = tile != NULL ? tile->text : NULL;
    cursor->to_come = cursor->request.ts;
    if ((cursor->grouping != BY_TILE && tmk_filter_has_text(filter, TILE)) ||
        (cursor->grouping == BY_FLEET && tmk_filter_has_text(filter, HOST))) {
        tmk_db_warn(cursor->session->db,
                    "series grouped by %s has NULL in the column that is compared, so no row "
                    "matches; group more finely and add up with GROUP BY",
                    groupings[cursor->grouping]);
    }
}

/* The next bucket of this host or a later one. */
static bool next_bucket(series_cursor *cursor)
{
    while (cursor->series == NULL ||
           (cursor->tiles = tmk_host_series_next(cursor->series, &cursor->row.ts)) == NULL) {
        g_clear_pointer(&cursor->series, tmk_host_series_free);
        if (cursor->next_host == cursor->hosts->len || !tmk_db_ok(cursor->session->db) ||
            cursor->request.ts.first > cursor->request.ts.last) {
            return false;
        }
        const tmk_host_row *host = &g_array_index(cursor->hosts, tmk_host_row, cursor->next_host++);
        cursor->host = host->name;
        cursor->request.host = host->id;
        cursor->series = tmk_host_series_new(cursor->session, &cursor->request);
    }
    cursor->next_tile = 0;
    return true;
}

static void merge_tiles(const series_cursor *cursor, tmk_bucket *into)
{
    for (size_t i = 0; i < cursor->tiles->len; i++) {
        tmk_bucket_merge(into, &((const tmk_tile_bucket *)cursor->tiles->pdata[i])->bucket);
    }
}

/* Leaves the latest bucket, and all after it, to the next pass. */
static void put_off_latest(series_cursor *cursor, int64_t last)
{
    int64_t ts = *(int64_t *)g_tree_node_key(g_tree_node_last(cursor->fleet));
    g_tree_remove(cursor->fleet, &ts);
    cursor->to_come = (tmk_range){ts, last};
    cursor->request.ts.last = ts - 1;
}

static void gather_fleet(series_cursor *cursor)
{
    cursor->request.ts = cursor->to_come;
    int64_t last = cursor->to_come.last;
    cursor->to_come = TMK_RANGE_NONE;
    cursor->next_host = 0;
    while (next_bucket(cursor)) {
        if (cursor->row.ts > cursor->request.ts.last) {
            g_clear_pointer(&cursor->series, tmk_host_series_free);
            continue;
        }
        group *found = g_tree_lookup(cursor->fleet, &cursor->row.ts);
        if (found == NULL) {
            found = g_new0(group, 1);
            found->ts = cursor->row.ts;
            g_tree_insert(cursor->fleet, &found->ts, found);
        }
        merge_tiles(cursor, &found->bucket);
        if (g_tree_nnodes(cursor->fleet) > FLEET_BUCKETS) {
            put_off_latest(cursor, last);
        }
    }
}

static bool next_of_fleet(series_cursor *cursor)
{
    if (g_tree_nnodes(cursor->fleet) == 0) {
        gather_fleet(cursor);
    }
    GTreeNode *first = g_tree_node_first(cursor->fleet);
    if (first == NULL) {
        return false;
    }
    cursor->host = NULL;
    cursor->row = *(group *)g_tree_node_value(first);
    g_tree_remove(cursor->fleet, &cursor->row.ts);
    return true;
}

static bool next(void *data)
{
    series_cursor *cursor = data;
    if (cursor->grouping == BY_FLEET) {
        return next_of_fleet(cursor);
    }
    bool more_tiles = cursor->grouping == BY_TILE && cursor->tiles != NULL &&
                      cursor->next_tile < cursor->tiles->len;
    if (!more_tiles && !next_bucket(cursor)) {
        return false;
    }
    if (cursor->grouping == BY_HOST) {
        cursor->row.bucket = (tmk_bucket){0};
        merge_tiles(cursor, &cursor->row.bucket);
    } else {
        const tmk_tile_bucket *tile = cursor->tiles->pdata[cursor->next_tile++];
        cursor->tile = tile->tile;
        cursor->row.bucket = tile->bucket;
    }
    return true;
}

static void column(void *data, int which, sqlite3_context *result)
{
    const series_cursor *cursor = data;
    if (which == TS) {
        sqlite3_result_int64(result, cursor->row.ts);
    } else if (which == HOST || which == TILE) {
        sqlite3_result_text(result, which == HOST ? cursor->host : cursor->tile, -1,
                            SQLITE_TRANSIENT);
    } else {
        tmk_bucket_column(&cursor->row.bucket, which - FIRST_OF_BUCKET, result);
    }
}

static uint64_t identity(void *data)
{
    const series_cursor *cursor = data;
    int64_t numbers[] = {cursor->row.ts, cursor->request.step_ns, cursor->grouping};
    uint64_t hash = tmk_identity(numbers, G_N_ELEMENTS(numbers));
    hash = tmk_identity_with_text(hash, cursor->request.counter);
    return tmk_identity_with_text(tmk_identity_with_text(hash, cursor->host), cursor->tile);
}

const tmk_table tmk_table_series = {
    .name = "series",
    .example = "series('cpu.user', '10s', ago('5m'), now(), 'host')",
    .columns = columns,
    .column_count = G_N_ELEMENTS(columns),
    .open = open_series,
    .close = close_series,
    .start = start,
    .next = next,
    .column = column,
    .identity = identity,
};
