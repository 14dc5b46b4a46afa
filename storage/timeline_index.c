#include "storage/timeline_index.h"

#include "storage/journal.h"

static const char chunks_by_time[] =
    "SELECT summary, id, min_ts FROM tmk_timeline_chunks INDEXED BY tmk_timeline_chunks_by_time"
    " WHERE host = ? AND max_ts >= ? AND min_ts <= ? AND last_arrival >= ? AND first_arrival <= ?"
    " AND " TMK_CHUNK_IS_VISIBLE;

static const char chunks_by_arrival[] =
    "SELECT summary, id, min_ts FROM tmk_timeline_chunks INDEXED BY tmk_timeline_chunks_by_arrival"
    " WHERE host = ? AND max_ts >= ? AND min_ts <= ? AND last_arrival >= ? AND first_arrival <= ?"
    " AND " TMK_CHUNK_IS_VISIBLE;

static void visit_row(tmk_rows *row, const tmk_piece *piece, tmk_timeline_piece_visitor visit,
                      void *data)
{
    tmk_timeline_summary summary;
    tmk_timeline_summary_read(&summary, tmk_rows_blob(row, 0));
    visit(piece, &summary, data);
}

void tmk_timeline_index_visit(tmk_db *db, int64_t host, const tmk_window *window,
                              tmk_timeline_piece_visitor visit, void *data)
{
    g_autoptr(tmk_rows) chunks =
        tmk_db_query(db, window->arrival.first > 0 ? chunks_by_arrival : chunks_by_time,
                     TMK_INT(host), TMK_INT(window->ts.first), TMK_INT(window->ts.last),
                     TMK_INT(window->arrival.first), TMK_INT(window->arrival.last));
    while (tmk_db_next(db, chunks)) {
        tmk_piece piece = {.id = sqlite3_column_int64(chunks, 1),
                           .min_ts = sqlite3_column_int64(chunks, 2)};
        visit_row(chunks, &piece, visit, data);
    }
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(tmk_piece));
    tmk_journal_list(db, host, TMK_JOURNAL_TIMELINE, window, entries);
    for (size_t i = 0; i < entries->len; i++) {
        const tmk_piece *piece = &g_array_index(entries, tmk_piece, i);
        g_autoptr(tmk_rows) row =
            tmk_db_query(db, "SELECT summary FROM tmk_journal WHERE id = ?", TMK_INT(piece->id));
        if (tmk_db_next(db, row)) {
            visit_row(row, piece, visit, data);
        }
    }
}

/* A journal entry's bytes stand in for its records. */
int64_t tmk_timeline_index_reach(tmk_db *db, int64_t host, tmk_range arrival, int64_t records)
{
    g_autoptr(tmk_rows) pieces = tmk_db_query(
        db,
        "SELECT max(first_arrival, ?2), rows FROM tmk_timeline_chunks"
        " INDEXED BY tmk_timeline_chunks_by_arrival"
        " WHERE host = ?1 AND last_arrival >= ?2 AND first_arrival <= ?3"
        " UNION ALL SELECT j.arrival, length(body) FROM tmk_slabs s CROSS JOIN tmk_journal j"
        " WHERE s.arrival BETWEEN ?2 AND ?3 AND j.arrival = s.arrival AND host = ?1 AND kind = ?4"
        " ORDER BY 1",
        TMK_INT(host), TMK_INT(arrival.first), TMK_INT(arrival.last),
        TMK_INT(TMK_JOURNAL_TIMELINE));
    while (tmk_db_next(db, pieces)) {
        records -= sqlite3_column_int64(pieces, 1);
        if (records < 0) {
            return sqlite3_column_int64(pieces, 0);
        }
    }
    return arrival.last;
}
