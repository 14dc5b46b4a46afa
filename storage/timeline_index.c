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
