#include "storage/open_spans.h"

#include "base/clock.h"

static void report_open(tmk_db *db, int64_t host, int64_t run_started, const tmk_origin *origin,
                        const tmk_timeline *block, size_t row)
{
    tmk_span_record span;
    tmk_timeline_get(block, TMK_SPANS, row, &span);
    /* A repeated report keeps the first one's arrival number, for those who follow new data. */
    tmk_db_run(
        db,
        "INSERT INTO tmk_open_spans"
        " SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14"
        " WHERE NOT EXISTS (SELECT 1 FROM tmk_ended_spans WHERE host = ?1 AND id = ?2)"
        " ON CONFLICT DO UPDATE SET run = ?3, started = ?4, sequence = ?5, ts = ?7, pid = ?8,"
        " tid = ?9, category = ?10, name = ?11, kind = ?12, parent_id = ?13, args = ?14"
        " WHERE (started, sequence) <= (?4, ?5)",
        TMK_INT(host), TMK_INT(span.id), TMK_INT(origin->run), TMK_INT(run_started),
        TMK_INT(origin->sequence), TMK_INT(origin->arrival), TMK_INT(span.ts), TMK_INT(span.pid),
        TMK_INT(span.tid), TMK_TEXT(tmk_timeline_text(block, span.category)),
        TMK_TEXT(tmk_timeline_text(block, span.name)), TMK_INT(span.kind), TMK_INT(span.parent_id),
        TMK_TEXT(tmk_timeline_text(block, span.args)));
}

static void report_end(tmk_db *db, int64_t host, int64_t id, int64_t arrival)
{
    tmk_db_run(db, "DELETE FROM tmk_open_spans WHERE host = ? AND id = ?", TMK_INT(host),
               TMK_INT(id));
    tmk_db_run(db, "INSERT OR IGNORE INTO tmk_ended_spans VALUES(?, ?, ?)", TMK_INT(host),
               TMK_INT(id), TMK_INT(arrival));
}

void tmk_open_spans_update(tmk_db *db, int64_t host, int64_t run_started, const tmk_origin *origin,
                           const tmk_timeline *block)
{
    const int64_t *ids = tmk_timeline_column(block, TMK_SPANS, TMK_COLUMN(tmk_span_record, id));
    const int64_t *states =
        tmk_timeline_column(block, TMK_SPANS, TMK_COLUMN(tmk_span_record, state));
    for (size_t row = 0, rows = tmk_timeline_rows(block, TMK_SPANS); row < rows; row++) {
        if (states[row] == TMK_SPAN_OPEN) {
            report_open(db, host, run_started, origin, block, row);
        } else if (states[row] == TMK_SPAN_ENDED) {
            report_end(db, host, ids[row], origin->arrival);
        }
    }
}

void tmk_open_spans_expect_repeat(tmk_db *db, int64_t run, const Telemark__V1__Batch *batch)
{
    int64_t interval_ns = CLAMP(batch->host_info->publish_interval_ns, 0, INT64_MAX / 4);
    /* With no batch missing since the last repeat, that one still tells. */
    tmk_db_run(db,
               "UPDATE tmk_runs SET repeated = ?2, repeated_by = ?3 WHERE id = ?1 AND repeated < ?2"
               " AND NOT EXISTS (SELECT 1 FROM tmk_received"
               "  WHERE run = ?1 AND first <= repeated AND last >= ?2)",
               TMK_INT(run), TMK_INT(batch->sequence),
               TMK_INT(tmk_saturating_add(batch->sealed, 3 * interval_ns + TMK_MINUTE)));
}

/* Unless its end was lost, `ended` is the time of a run's last batch, if a later agent has started
 * on its host since. */
static const char select_open[] =
    "SELECT id, ts, pid, tid, category, name, kind, parent_id, arrival, run, sequence, ended,"
    " iif(ended IS NULL, args,"
    "  json_set(iif(json_valid(args), args, '{}'), '$.end_unseen', json('true')))"
    " FROM (SELECT *, coalesce(" TMK_LOST_END_SQL ","
    "  (SELECT sealed FROM tmk_received WHERE run = o.run"
    "   AND first = (SELECT max(first) FROM tmk_received WHERE run = o.run)"
    "   AND EXISTS (SELECT 1 FROM tmk_runs WHERE host = o.host AND kind = 0"
    "    AND began >= sealed AND id != o.run))) AS ended"
    "  FROM tmk_open_spans o WHERE host = ? AND ts BETWEEN ? AND ?"
    "  AND arrival BETWEEN ? AND ?)";

void tmk_open_spans_read(tmk_db *db, int64_t host, const tmk_window *window, tmk_timeline_set *set)
{
    tmk_timeline_set_clear(set);
    g_autoptr(tmk_rows) rows = tmk_db_query(
        db, select_open, TMK_INT(host), TMK_INT(window->ts.first), TMK_INT(window->ts.last),
        TMK_INT(window->arrival.first), TMK_INT(window->arrival.last));
    while (tmk_db_next(db, rows)) {
        tmk_span_record span = {
            .id = sqlite3_column_int64(rows, 0),
            .ts = sqlite3_column_int64(rows, 1),
            .pid = sqlite3_column_int64(rows, 2),
            .tid = sqlite3_column_int64(rows, 3),
            .category = tmk_timeline_intern(set->block, tmk_rows_text(rows, 4)),
            .name = tmk_timeline_intern(set->block, tmk_rows_text(rows, 5)),
            .kind = CLAMP(sqlite3_column_int64(rows, 6), TMK_SPAN_SYNC, TMK_SPAN_PROCESS),
            .parent_id = sqlite3_column_int64(rows, 7),
            .args = tmk_timeline_intern(set->block, tmk_rows_text(rows, 12)),
            .state = TMK_SPAN_OPEN,
        };
        if (sqlite3_column_type(rows, 11) != SQLITE_NULL) {
            span.state = TMK_SPAN_ENDED;
            span.dur = MAX(0, tmk_saturating_sub(sqlite3_column_int64(rows, 11), span.ts));
        }
        tmk_timeline_add(set->block, TMK_SPANS, &span);
        tmk_timeline_part part = {.origin = {.arrival = sqlite3_column_int64(rows, 8),
                                             .run = sqlite3_column_int64(rows, 9),
                                             .sequence = sqlite3_column_int64(rows, 10)},
                                  .rows[TMK_SPANS] = 1};
        g_array_append_val(set->parts, part);
    }
}
