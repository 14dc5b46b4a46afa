#include "storage/imports.h"

#include "storage/compactor.h"

enum {
    SILENT_SECONDS = 600,
    DELETED_AT_ONCE = 16
};

bool tmk_import_is_repeat(tmk_db *db, const Telemark__V1__Batch *batch,
                          const tmk_ledger_place *place)
{
    ProtobufCBinaryData file = batch->origin->agent_id;
    return tmk_db_run(db,
                      "SELECT 1 FROM tmk_runs WHERE host = ? AND agent_id = ? AND kind = ?"
                      " AND id NOT IN (SELECT run FROM tmk_imports)",
                      TMK_INT(place->host), TMK_BLOB(file.data, file.len),
                      TMK_INT(batch->origin->kind));
}

static bool has_open_spans(const tmk_checked_batch *checked)
{
    for (size_t i = 0; i < checked->blocks->len; i++) {
        if (g_array_index(checked->blocks, tmk_checked_block, i).has_open_spans) {
            return true;
        }
    }
    return false;
}

bool tmk_import_check(const tmk_checked_batch *checked, const tmk_ledger_place *place,
                      GError **fault)
{
    const Telemark__V1__Batch *batch = checked->batch;
    bool reports = batch->host_info != NULL || batch->n_sources > 0 || batch->n_gaps > 0;
    if (has_open_spans(checked) || (reports && !batch->last)) {
        return tmk_fail(fault, TMK_INVALID_ARGUMENT,
                        "an import may hold no open span, and only its last batch may report on "
                        "the host");
    }
    if (checked->unknown_records > 0) {
        return tmk_fail(fault, TMK_INVALID_ARGUMENT,
                        "this import has records of a later release; upgrade the collector");
    }
    bool complete = batch->sequence == 1 || place->range_before == 1;
    if (tmk_db_run(checked->store->db, "SELECT abandoned FROM tmk_imports WHERE run = ?",
                   TMK_INT(place->run)) ||
        (batch->last && !batch->abandon && !complete)) {
        return tmk_fail(fault, TMK_ABORTED,
                        "parts of this import are missing: it was silent for %d minutes, or the "
                        "same file was started again; import it again",
                        SILENT_SECONDS / 60);
    }
    return true;
}

static int64_t write_chunks(const tmk_checked_batch *checked, const tmk_ledger_place *place)
{
    tmk_store *store = checked->store;
    tmk_compaction job = {.catalog = store->catalog,
                          .owner = {.host = place->host, .import = place->run},
                          .joins_since = INT64_MAX};
    tmk_frame_compactor *frames = tmk_frame_compactor_new(&job);
    tmk_journal_entry entry = tmk_checked_batch_entry(checked, place, TMK_FRAME_BLOCK);
    tmk_frame_compactor_add(frames, &entry);
    tmk_frame_compactor_finish(frames);

    int64_t records = 0;
    for (size_t i = 0; i < checked->blocks->len; i++) {
        const tmk_checked_block *block = &g_array_index(checked->blocks, tmk_checked_block, i);
        entry = tmk_checked_batch_entry(checked, place, i);
        tmk_timeline_part part = block->part;
        part.origin = entry.origin;
        if (block->records > 0) {
            tmk_timeline_chunk_adopt(store->db, &entry, place->run, &part);
        }
        records += (int64_t)block->records;
    }
    return records;
}

void tmk_import_stage(const tmk_checked_batch *checked, const tmk_ledger_place *place)
{
    tmk_db *db = checked->store->db;
    const Telemark__V1__Batch *batch = checked->batch;
    if (batch->sequence == 1) { /* Earlier tries at this file were killed, or are superseded. */
        tmk_db_run(db,
                   "UPDATE tmk_imports SET abandoned = 1 WHERE run != ? AND run IN"
                   " (SELECT id FROM tmk_runs WHERE host = ? AND agent_id = ?)",
                   TMK_INT(place->run), TMK_INT(place->host),
                   TMK_BLOB(batch->origin->agent_id.data, batch->origin->agent_id.len));
    }
    int64_t records = write_chunks(checked, place);
    tmk_db_run(db,
               "INSERT INTO tmk_imports VALUES(?1, ?2, ?2, ?3, 1, ?4, ?5) ON CONFLICT DO UPDATE"
               " SET arrival = ?2, abandoned = ?3, batches = batches + 1, samples = samples + ?4,"
               " records = records + ?5",
               TMK_INT(place->run), TMK_INT(checked->store->state.arrival),
               TMK_INT(batch->abandon != 0), TMK_INT(checked->samples), TMK_INT(records));
}

static void show_spaces(tmk_store *store, const tmk_ledger_place *place)
{
    g_autoptr(tmk_rows) chunks =
        tmk_db_query(store->db,
                     "SELECT space, min(min_ts), max(max_ts), CAST(max(max_ts - min_ts) AS INT)"
                     " FROM tmk_frame_chunks WHERE import = ? AND import != 0 GROUP BY space",
                     TMK_INT(place->run));
    while (tmk_db_next(store->db, chunks)) {
        tmk_range_join(&store->state.sample_ts, (tmk_range){sqlite3_column_int64(chunks, 1),
                                                            sqlite3_column_int64(chunks, 2)});
        tmk_db_run(store->db,
                   "INSERT INTO tmk_host_spaces(host, space, widest) VALUES(?1, ?2, ?3)"
                   " ON CONFLICT DO UPDATE SET widest = max(widest, ?3)",
                   TMK_INT(place->host), TMK_INT(sqlite3_column_int64(chunks, 0)),
                   TMK_INT(sqlite3_column_int64(chunks, 3)));
    }
}

void tmk_import_finish(tmk_store *store, const tmk_ledger_place *place)
{
    show_spaces(store, place);
    g_autoptr(tmk_rows) totals = tmk_db_query(
        store->db, "DELETE FROM tmk_imports WHERE run = ? RETURNING batches, samples, records",
        TMK_INT(place->run));
    while (tmk_db_next(store->db, totals)) {
        store->state.batches += sqlite3_column_int64(totals, 0);
        store->state.samples += sqlite3_column_int64(totals, 1);
        store->state.records += sqlite3_column_int64(totals, 2);
    }
}

int64_t tmk_import_find_abandoned(tmk_db *db, int64_t arrival)
{
    return tmk_db_run(db, "SELECT run FROM tmk_imports WHERE abandoned OR arrival < ? LIMIT 1",
                      TMK_INT(arrival - SILENT_SECONDS));
}

#define DELETE_SOME(table)                                                                         \
    "DELETE FROM " table " WHERE id IN (SELECT id FROM " table                                     \
    " WHERE import = ? AND import != 0 LIMIT ?) RETURNING 1"

void tmk_import_delete_some(tmk_db *db, int64_t run)
{
    tmk_db_run(db, "UPDATE tmk_imports SET abandoned = 1 WHERE run = ?", TMK_INT(run));
    if (tmk_db_run(db, DELETE_SOME("tmk_frame_chunks"), TMK_INT(run), TMK_INT(DELETED_AT_ONCE)) ||
        tmk_db_run(db, DELETE_SOME("tmk_timeline_chunks"), TMK_INT(run),
                   TMK_INT(DELETED_AT_ONCE))) {
        return;
    }
    tmk_db_run(db, "DELETE FROM tmk_imports WHERE run = ?", TMK_INT(run));
    int64_t host = tmk_db_run(db, "DELETE FROM tmk_runs WHERE id = ? RETURNING host", TMK_INT(run));
    tmk_db_run(db,
               "DELETE FROM tmk_hosts WHERE id = ?1 AND NOT EXISTS"
               " (SELECT 1 FROM tmk_runs WHERE host = ?1)",
               TMK_INT(host));
}
