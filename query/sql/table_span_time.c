/* `span_time(span_id)` and `span_states(span_id)`: what a span's thread did, by the schedule. */
#include "query/sql/rows_table.h"

#include "query/analysis/thread_time.h"

#include <inttypes.h>

#define SPAN_ID_COLUMN                                                                             \
    {                                                                                              \
        .name = "span_id", .type = TMK_SQL_INT, .use = TMK_AS_ARGUMENT, .gain = 1000000000         \
    }

enum {
    TIME_SPAN_ID = TMK_THREAD_STATES
};

static const tmk_column time_columns[] = {
    [TMK_THREAD_RUNNING] = {.name = "running_ns", .type = TMK_SQL_DURATION},
    [TMK_THREAD_PREEMPTED] = {.name = "preempted_ns", .type = TMK_SQL_DURATION},
    [TMK_THREAD_BLOCKED] = {.name = "blocked_ns", .type = TMK_SQL_DURATION},
    [TMK_THREAD_UNKNOWN] = {.name = "unknown_ns", .type = TMK_SQL_DURATION},
    [TIME_SPAN_ID] = SPAN_ID_COLUMN,
};

enum {
    TS,
    DUR,
    STATE,
    PREEMPTED_BY,
    BLOCKED_IN,
    BLOCKED_ON,
    WAKER_TID,
    STATES_SPAN_ID
};

static const tmk_column state_columns[] = {
    [TS] = {.name = "ts", .type = TMK_SQL_TIMESTAMP},
    [DUR] = {.name = "dur", .type = TMK_SQL_DURATION},
    [STATE] = {.name = "state", .type = TMK_SQL_TEXT},
    [PREEMPTED_BY] = {.name = "preempted_by", .type = TMK_SQL_TEXT},
    [BLOCKED_IN] = {.name = "blocked_in", .type = TMK_SQL_TEXT},
    [BLOCKED_ON] = {.name = "blocked_on", .type = TMK_SQL_TEXT},
    [WAKER_TID] = {.name = "waker_tid", .type = TMK_SQL_INT},
    [STATES_SPAN_ID] = SPAN_ID_COLUMN,
};

static const char *const state_names[] = {[TMK_THREAD_RUNNING] = "running",
                                          [TMK_THREAD_PREEMPTED] = "preempted",
                                          [TMK_THREAD_BLOCKED] = "blocked",
                                          [TMK_THREAD_UNKNOWN] = "unknown"};

/* What lasts for a query. */
typedef struct {
    tmk_schedule *schedule;
    GArray *stints;
    char *host; /* Of the last span, where the next most likely is. */
    int64_t host_id;
    bool warned;
} span_reader;

static void *new_reader(tmk_session *session)
{
    span_reader *reader = g_new0(span_reader, 1);
    reader->schedule = tmk_schedule_new(session->db, TMK_RANGE_ALL);
    reader->stints = g_array_new(FALSE, FALSE, sizeof(tmk_stint));
    return reader;
}

static void free_reader(void *data)
{
    span_reader *reader = data;
    tmk_schedule_free(reader->schedule);
    g_array_unref(reader->stints);
    g_free(reader->host);
    g_free(reader);
}

static const tmk_keepsake reader_keepsake = {new_reader, free_reader};

#define FIND_SPAN                                                                                  \
    "SELECT host, ts, end_ts, iif(kind = 'sync', tid, 0), dur IS NULL FROM spans WHERE id = ?"

/* On the span's row, or NULL. */
static tmk_rows *find_span(tmk_db *db, span_reader *reader, int64_t id)
{
    if (reader->host != NULL) {
        g_autoptr(tmk_rows) near =
            tmk_db_query(db, FIND_SPAN " AND host = ?", TMK_INT(id), TMK_TEXT(reader->host));
        if (tmk_db_next(db, near)) {
            return g_steal_pointer(&near);
        }
    }
    g_autoptr(tmk_rows) row = tmk_db_query(db, FIND_SPAN, TMK_INT(id));
    if (!tmk_db_next(db, row)) {
        return NULL;
    }
    g_free(reader->host);
    reader->host = g_strdup(tmk_rows_text(row, 0));
    reader->host_id =
        tmk_db_run(db, "SELECT id FROM tmk_hosts WHERE name = ?", TMK_TEXT(reader->host));
    return g_steal_pointer(&row);
}

/* The stints of the span, which last until the next call. NULL if it is open or missing. */
static const GArray *read_stints(const tmk_arguments *arguments, int64_t id)
{
    tmk_db *db = arguments->session->db;
    span_reader *reader = tmk_session_keep(arguments->session, &reader_keepsake);
    g_autoptr(tmk_rows) row = find_span(db, reader, id);
    if (row == NULL && !reader->warned) {
        reader->warned = true;
        tmk_db_warn(db, "%s: no span has the id %" PRId64, arguments->table->name, id);
    }
    if (row == NULL || sqlite3_column_int(row, 4)) {
        return NULL;
    }
    tmk_thread_span span = {.host = reader->host_id,
                            .tid = sqlite3_column_int64(row, 3),
                            .ts = sqlite3_column_int64(row, 1),
                            .end_ts = sqlite3_column_int64(row, 2)};
    if (span.tid > 0) {
        tmk_thread_time(reader->schedule, &span, span.ts, span.end_ts, reader->stints);
        return reader->stints;
    }
    tmk_stint unknown = {.state = TMK_THREAD_UNKNOWN, .ts = span.ts, .end_ts = span.end_ts};
    return g_array_append_vals(g_array_set_size(reader->stints, 0), &unknown,
                               span.end_ts > span.ts);
}

static bool find_stints(const tmk_arguments *arguments, int column, const GArray **stints,
                        GError **error)
{
    int64_t id = 0;
    if (!tmk_argument_id(arguments, column, &id, error)) {
        return false;
    }
    *stints = tmk_argument(arguments, column) != NULL ? read_stints(arguments, id) : NULL;
    return true;
}

static bool fill_time(const tmk_arguments *arguments, tmk_table_rows *rows, GError **error)
{
    const GArray *stints = NULL;
    if (!find_stints(arguments, TIME_SPAN_ID, &stints, error)) {
        return false;
    }
    if (stints == NULL) {
        return true;
    }
    int64_t total_ns[TMK_THREAD_STATES] = {0};
    for (size_t i = 0; i < stints->len; i++) {
        const tmk_stint *stint = &g_array_index(stints, tmk_stint, i);
        total_ns[stint->state] += stint->end_ts - stint->ts;
    }
    tmk_table_rows_add(rows);
    for (int state = 0; state < TMK_THREAD_STATES; state++) {
        tmk_table_rows_int(rows, state, total_ns[state]);
    }
    return true;
}

static void set_if_known(tmk_table_rows *rows, int column, const char *text)
{
    tmk_table_rows_text(rows, column, text != NULL && *text != '\0' ? text : NULL);
}

static bool fill_states(const tmk_arguments *arguments, tmk_table_rows *rows, GError **error)
{
    const GArray *stints = NULL;
    if (!find_stints(arguments, STATES_SPAN_ID, &stints, error)) {
        return false;
    }
    for (size_t i = 0; stints != NULL && i < stints->len; i++) {
        const tmk_stint *stint = &g_array_index(stints, tmk_stint, i);
        tmk_table_rows_add(rows);
        tmk_table_rows_int(rows, TS, stint->ts);
        tmk_table_rows_int(rows, DUR, stint->end_ts - stint->ts);
        tmk_table_rows_text(rows, STATE, state_names[stint->state]);
        set_if_known(rows, PREEMPTED_BY, stint->rival);
        set_if_known(rows, BLOCKED_IN, stint->blocked_in);
        set_if_known(rows, BLOCKED_ON, stint->blocked_on);
        if (stint->waker_tid != 0) {
            tmk_table_rows_int(rows, WAKER_TID, stint->waker_tid);
        }
    }
    return true;
}

const tmk_table tmk_table_span_time = {
    .name = "span_time",
    .example = "FROM spans, span_time(spans.id)",
    TMK_ROWS_TABLE(time_columns, fill_time),
};

const tmk_table tmk_table_span_states = {
    .name = "span_states",
    .example = "FROM spans, span_states(spans.id)",
    TMK_ROWS_TABLE(state_columns, fill_states),
};
