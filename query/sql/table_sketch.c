/* `sketch(since, until [, hosts, columns])`: the timeline, cut down to what can be drawn. */
#include "query/sql/rows_table.h"

#include "query/view/sketch.h"

enum {
    HOST,
    TRACK,
    PID,
    TID,
    CPU,
    DEPTH,
    TS,
    DUR,
    COUNT,
    TOTAL_NS,
    ID,
    NAME,
    OPEN,
    FROM_ID,
    SINCE,
    UNTIL,
    HOSTS,
    COLUMNS
};

static const tmk_column columns[] = {
    [HOST] = {.name = "host", .type = TMK_SQL_TEXT},
    [TRACK] = {.name = "track", .type = TMK_SQL_TEXT},
    [PID] = {.name = "pid", .type = TMK_SQL_INT},
    [TID] = {.name = "tid", .type = TMK_SQL_INT},
    [CPU] = {.name = "cpu", .type = TMK_SQL_INT},
    [DEPTH] = {.name = "depth", .type = TMK_SQL_INT},
    [TS] = {.name = "ts", .type = TMK_SQL_TIMESTAMP},
    [DUR] = {.name = "dur", .type = TMK_SQL_DURATION},
    [COUNT] = {.name = "count", .type = TMK_SQL_INT},
    [TOTAL_NS] = {.name = "total_ns", .type = TMK_SQL_DURATION},
    [ID] = {.name = "id", .type = TMK_SQL_INT},
    [NAME] = {.name = "name", .type = TMK_SQL_TEXT},
    [OPEN] = {.name = "open", .type = TMK_SQL_INT},
    [FROM_ID] = {.name = "from_id", .type = TMK_SQL_INT},
    [SINCE] = {.name = "since", .type = TMK_SQL_TIMESTAMP, .use = TMK_AS_ARGUMENT},
    [UNTIL] = {.name = "until", .type = TMK_SQL_TIMESTAMP, .use = TMK_AS_ARGUMENT},
    [HOSTS] = {.name = "hosts", .type = TMK_SQL_TEXT, .use = TMK_AS_ARGUMENT},
    [COLUMNS] = {.name = "columns", .type = TMK_SQL_INT, .use = TMK_AS_ARGUMENT},
};

static const char *const track_names[] = {
    [TMK_ON_EVENTS] = "events", [TMK_ON_NAME] = "name",         [TMK_ON_THREAD] = "thread",
    [TMK_ON_ASYNC] = "async",   [TMK_ON_OTHERS] = "others",     [TMK_ON_PROCESSES] = "processes",
    [TMK_ON_CPU] = "cpu",       [TMK_ON_SCHEDULE] = "schedule",
};

typedef struct {
    tmk_table_rows *rows;
    const GArray *hosts;
} destination;

static void add_stroke(size_t host, const tmk_track_key *track, const tmk_stroke *stroke,
                       void *data)
{
    const destination *to = data;
    tmk_table_rows *rows = to->rows;
    tmk_table_rows_add(rows);
    tmk_table_rows_text(rows, HOST, g_array_index(to->hosts, tmk_host_row, host).name);
    tmk_table_rows_text(rows, TRACK, track_names[track->sort]);
    if (track->sort == TMK_ON_THREAD || track->sort == TMK_ON_ASYNC) {
        tmk_table_rows_int(rows, PID, track->pid);
    }
    if (track->sort == TMK_ON_THREAD || track->sort == TMK_ON_CPU) {
        tmk_table_rows_int(rows, track->sort == TMK_ON_CPU ? CPU : TID, track->number);
    }
    tmk_table_rows_int(rows, DEPTH, stroke->depth);
    tmk_table_rows_int(rows, TS, stroke->ts);
    tmk_table_rows_int(rows, DUR, stroke->dur);
    if (stroke->count > 0) {
        tmk_table_rows_int(rows, COUNT, stroke->count);
        tmk_table_rows_int(rows, TOTAL_NS,
                           stroke->count == 1 && stroke->id != 0
                               ? stroke->dur
                               : (int64_t)MIN(stroke->busy_ns, 9e18));
        tmk_table_rows_text(rows, NAME, stroke->name);
    }
    if (stroke->id != 0) {
        tmk_table_rows_int(rows, ID, stroke->id);
    }
    tmk_table_rows_int(rows, OPEN, stroke->open);
}

static void add_flow(const tmk_sketch_flow *flow, void *data)
{
    tmk_table_rows *rows = ((const destination *)data)->rows;
    tmk_table_rows_add(rows);
    tmk_table_rows_text(rows, TRACK, "flow");
    tmk_table_rows_int(rows, ID, flow->head);
    tmk_table_rows_int(rows, FROM_ID, flow->tail);
    if (flow->has_times) {
        tmk_table_rows_int(rows, TS, flow->tail_ts);
        tmk_table_rows_int(rows, DUR, tmk_saturating_sub(flow->head_ts, flow->tail_ts));
    }
}

static bool fill(const tmk_arguments *arguments, tmk_table_rows *rows, GError **error)
{
    tmk_range range;
    int64_t width = 500;
    if (!tmk_argument_require(arguments, SINCE, error) ||
        !tmk_argument_require(arguments, UNTIL, error) ||
        !tmk_argument_range(arguments, SINCE, UNTIL, &range, error) ||
        !tmk_argument_int(arguments, COLUMNS, &width, error)) {
        return false;
    }
    if (width < 1 || width > TMK_SKETCH_MAX_COLUMNS) {
        return tmk_argument_fail(arguments, error, "give from 1 to %d columns",
                                 TMK_SKETCH_MAX_COLUMNS);
    }
    if (range.first > range.last) {
        return true;
    }
    if (range.last == INT64_MAX || tmk_saturating_sub(range.last, range.first) == INT64_MAX) {
        return tmk_argument_fail(arguments, error, "give a range of less than 292 years");
    }
    g_autoptr(GArray) hosts = tmk_argument_hosts(arguments, HOSTS);
    g_autofree int64_t *ids = g_new(int64_t, hosts->len);
    for (size_t i = 0; i < hosts->len; i++) {
        ids[i] = g_array_index(hosts, tmk_host_row, i).id;
    }
    tmk_sketch(arguments->session->db, &(tmk_sketch_request){.hosts = ids,
                                                             .host_count = hosts->len,
                                                             .range = range,
                                                             .columns = (size_t)width,
                                                             .now_ns = arguments->session->now_ns,
                                                             .stroke = add_stroke,
                                                             .flow = add_flow,
                                                             .data = &(destination){rows, hosts}});
    return true;
}

const tmk_table tmk_table_sketch = {.name = "sketch",
                                    .example = "sketch(ago('1m'), now(), 'web-*', 500)",
                                    TMK_ROWS_TABLE(columns, fill)};
