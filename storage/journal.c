#include "storage/journal.h"

#include <xxhash.h>

enum {
    DELETED_AT_ONCE = 128
};

static uint64_t checksum(const tmk_journal_entry *entry)
{
    return XXH3_64bits_withSeed(entry->body.at, entry->body.left, (uint64_t)entry->shift_ns);
}

void tmk_journal_append(tmk_db *db, const tmk_journal_entry *entry)
{
    tmk_db_run(db, "INSERT INTO tmk_journal VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
               TMK_INT(entry->id), TMK_INT(entry->origin.arrival), TMK_INT(entry->host),
               TMK_INT(entry->kind), TMK_INT(entry->ts.first), TMK_INT(entry->ts.last),
               TMK_INT(entry->origin.run), TMK_INT(entry->origin.sequence),
               TMK_INT(entry->shift_ns), TMK_INT(checksum(entry)),
               TMK_BLOB(entry->summary.at, entry->summary.left),
               TMK_BLOB(entry->body.at, entry->body.left));
}

void tmk_journal_mark_slab(tmk_db *db, int64_t arrival, int64_t last_id, tmk_range ts)
{
    tmk_db_run(db,
               "INSERT INTO tmk_slabs VALUES(?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE"
               " SET last_id = ?2, min_ts = min(min_ts, ?3), max_ts = max(max_ts, ?4)",
               TMK_INT(arrival), TMK_INT(last_id), TMK_INT(ts.first), TMK_INT(ts.last));
}

/* The index is led by arrival, so that a commit dirties few of its pages. A host's entries are
 * found by one seek in each second's slab that can hold any. */
void tmk_journal_list(tmk_db *db, int64_t host, tmk_journal_kind kind, const tmk_window *window,
                      GArray *pieces)
{
    g_autoptr(tmk_rows) rows = tmk_db_query(
        db,
        "SELECT j.id, j.min_ts FROM tmk_hosts h CROSS JOIN tmk_slabs s CROSS JOIN tmk_journal j"
        " WHERE h.id = ?1 AND s.arrival BETWEEN ?5 AND ?6 AND s.last_id > h.compacted"
        " AND s.max_ts >= ?3 AND s.min_ts <= ?4"
        " AND j.arrival = s.arrival AND j.host = ?1 AND j.kind = ?2 AND +j.id > h.compacted"
        " AND j.max_ts >= ?3 AND j.min_ts <= ?4",
        TMK_INT(host), TMK_INT(kind), TMK_INT(window->ts.first), TMK_INT(window->ts.last),
        TMK_INT(window->arrival.first), TMK_INT(window->arrival.last));
    while (tmk_db_next(db, rows)) {
        tmk_piece piece = {.id = sqlite3_column_int64(rows, 0),
                           .in_journal = true,
                           .min_ts = sqlite3_column_int64(rows, 1)};
        g_array_append_val(pieces, piece);
    }
}

tmk_rows *tmk_journal_read(tmk_db *db, int64_t id, tmk_journal_entry *entry)
{
    g_autoptr(tmk_rows) row =
        tmk_db_query(db,
                     "SELECT host, kind, arrival, run, sequence, shift, min_ts, max_ts, checksum,"
                     " summary, body FROM tmk_journal WHERE id = ?",
                     TMK_INT(id));
    if (!tmk_db_next(db, row)) {
        tmk_db_fail(db, g_error_new(TMK_ERROR, TMK_DATA_LOSS,
                                    "store '%s' has a damaged journal; restore it from a backup",
                                    tmk_db_path(db)));
        return NULL;
    }
    *entry = (tmk_journal_entry){
        .id = id,
        .host = sqlite3_column_int64(row, 0),
        .kind = (tmk_journal_kind)sqlite3_column_int(row, 1),
        .origin = {.arrival = sqlite3_column_int64(row, 2),
                   .run = sqlite3_column_int64(row, 3),
                   .sequence = sqlite3_column_int64(row, 4)},
        .shift_ns = sqlite3_column_int64(row, 5),
        .ts = {sqlite3_column_int64(row, 6), sqlite3_column_int64(row, 7)},
        .summary = tmk_rows_blob(row, 9),
        .body = tmk_rows_blob(row, 10),
    };
    if (checksum(entry) != (uint64_t)sqlite3_column_int64(row, 8)) {
        tmk_reader_fail(&entry->body);
    }
    return g_steal_pointer(&row);
}

int64_t tmk_journal_delete_some(tmk_db *db, int64_t last_id, bool *more)
{
    int64_t first = tmk_db_run(db, "SELECT min(id) FROM tmk_journal");
    int64_t last = first > 0 ? MIN(last_id, first + DELETED_AT_ONCE) : last_id;
    int64_t bytes =
        tmk_db_run(db, "SELECT sum(length(body)) FROM tmk_journal WHERE id <= ?", TMK_INT(last));
    tmk_db_run(db, "DELETE FROM tmk_journal WHERE id <= ?", TMK_INT(last));
    *more = last < last_id;
    if (!*more) {
        tmk_db_run(db, "DELETE FROM tmk_slabs WHERE last_id <= ?", TMK_INT(last));
    }
    return bytes;
}
