#include "storage/check_pieces.h"

#include "storage/frame_chunk.h"
#include "storage/timeline_chunk.h"
#include "storage/timeline_summary.h"

#define UNREADABLE "it fails its checksum, or does not decode"
#define MISDESCRIBED "its row does not describe its contents, so queries may miss it"

static const char *verify_space(tmk_catalog *catalog, int64_t id)
{
    tmk_db *db = tmk_catalog_db(catalog);
    g_autoptr(tmk_rows) row =
        tmk_db_query(db,
                     "SELECT name, (SELECT count(*) FROM tmk_streams WHERE space = ?1)"
                     " FROM tmk_spaces WHERE id = ?1",
                     TMK_INT(id));
    const tmk_space *space = tmk_db_next(db, row) ? tmk_catalog_space(catalog, id) : NULL;
    if (space == NULL) {
        return UNREADABLE;
    }
    bool described = strcmp(space->name, tmk_rows_text(row, 0)) == 0 &&
                     space->stream_count == (size_t)sqlite3_column_int64(row, 1);
    return described ? NULL : MISDESCRIBED;
}

static const char *verify_layout(tmk_catalog *catalog, int64_t hash)
{
    int64_t space;
    return tmk_catalog_layout(catalog, (uint64_t)hash, &space) != NULL ? NULL : UNREADABLE;
}

static const char *verify_frame_chunk(tmk_catalog *catalog, int64_t id)
{
    tmk_db *db = tmk_catalog_db(catalog);
    const tmk_space *space = tmk_catalog_space(
        catalog, tmk_db_run(db, "SELECT space FROM tmk_frame_chunks WHERE id = ?", TMK_INT(id)));
    if (space == NULL) {
        return "its space is damaged";
    }
    g_autoptr(tmk_frame_table) table = tmk_frame_table_new(space->stream_count, NULL);
    if (!tmk_frame_chunk_read(db, id, space, NULL, table)) {
        return UNREADABLE;
    }
    tmk_range arrival = TMK_RANGE_NONE;
    for (size_t row = 0; row < table->rows; row++) {
        tmk_range_widen(&arrival, table->keys[TMK_KEY_ARRIVAL][row]);
    }
    const int64_t *ts = table->keys[TMK_KEY_TS];
    bool described =
        tmk_db_run(db,
                   "SELECT 1 FROM tmk_frame_chunks c WHERE id = ? AND rows = ? AND min_ts = ?"
                   " AND max_ts = ? AND first_arrival = ? AND last_arrival = ?"
                   " AND (import IN (SELECT run FROM tmk_imports) OR EXISTS (SELECT 1"
                   "  FROM tmk_host_spaces WHERE host = c.host AND space = c.space"
                   "  AND widest >= min(max_ts - min_ts, 1 << 62)))",
                   TMK_INT(id), TMK_INT(table->rows), TMK_INT(ts[0]), TMK_INT(ts[table->rows - 1]),
                   TMK_INT(arrival.first), TMK_INT(arrival.last));
    return described ? NULL : MISDESCRIBED;
}

static const char *verify_summary(tmk_reader bytes)
{
    tmk_timeline_summary summary;
    return tmk_timeline_summary_read(&summary, bytes)
               ? NULL
               : "its summary is damaged, which slows queries and loses nothing";
}

static const char *verify_timeline_chunk(tmk_catalog *catalog, int64_t id)
{
    tmk_db *db = tmk_catalog_db(catalog);
    g_autoptr(tmk_timeline_set) set = tmk_timeline_set_new();
    g_autoptr(tmk_rows) row = tmk_db_query(
        db, "SELECT summary, min_ts, max_ts FROM tmk_timeline_chunks WHERE id = ?", TMK_INT(id));
    if (!tmk_timeline_set_read(set, db, &(tmk_piece){.id = id}, TMK_ALL_TABLES) ||
        !tmk_db_next(db, row)) {
        return UNREADABLE;
    }
    g_autoptr(GString) unused = g_string_new(NULL);
    tmk_range ts = tmk_timeline_summarise(unused, set->block);
    if (ts.first < sqlite3_column_int64(row, 1) || ts.last > sqlite3_column_int64(row, 2)) {
        return MISDESCRIBED;
    }
    return verify_summary(tmk_rows_blob(row, 0));
}

const char *tmk_chunk_verify(tmk_catalog *catalog, tmk_chunk_id chunk)
{
    return (chunk.kind == TMK_FRAME_CHUNK ? verify_frame_chunk : verify_timeline_chunk)(catalog,
                                                                                        chunk.id);
}

static const char *verify_frames(tmk_catalog *catalog, const tmk_journal_entry *entry)
{
    g_autoptr(GArray) groups = g_array_new(FALSE, FALSE, sizeof(tmk_frame_group));
    if (!tmk_frame_block_split(entry->body.at, entry->body.left, groups, NULL)) {
        return UNREADABLE;
    }
    for (size_t i = 0; i < groups->len; i++) {
        const tmk_frame_group *group = &g_array_index(groups, tmk_frame_group, i);
        int64_t space;
        tmk_layout *layout = tmk_catalog_layout(catalog, group->layout_hash, &space);
        if (layout == NULL) {
            return "a layout that it needs is missing or damaged";
        }
        g_autoptr(tmk_frame_table) table = tmk_frame_table_new(layout->space->stream_count, NULL);
        if (!tmk_frame_table_add_group(table, group, layout, NULL, entry->shift_ns,
                                       &entry->origin)) {
            return UNREADABLE;
        }
    }
    return NULL;
}

static const char *verify_journal_entry(tmk_catalog *catalog, int64_t id)
{
    tmk_journal_entry entry;
    g_autoptr(tmk_rows) row = tmk_journal_read(tmk_catalog_db(catalog), id, &entry);
    if (row == NULL || entry.body.failed) {
        return UNREADABLE;
    }
    if (entry.kind == TMK_JOURNAL_FRAMES) {
        return verify_frames(catalog, &entry);
    }
    g_autoptr(tmk_timeline_set) set = tmk_timeline_set_new();
    return tmk_timeline_set_decode_entry(set, &entry, TMK_ALL_TABLES)
               ? verify_summary(entry.summary)
               : UNREADABLE;
}

#define HOST "(SELECT name FROM tmk_hosts WHERE id = host)"
#define SPACE "(SELECT name FROM tmk_spaces WHERE id = abs(space))"

const tmk_piece_kind tmk_piece_kinds[] = {
    {.name = "space",
     .table = "tmk_spaces",
     .describe = "SELECT NULL, name, NULL, NULL FROM tmk_spaces WHERE id = ?",
     .verify = verify_space},
    {.name = "layout",
     .table = "tmk_layouts",
     .describe = "SELECT NULL, " SPACE ", NULL, NULL FROM tmk_layouts WHERE hash = ?",
     .verify = verify_layout},
    {.name = "journal entry",
     .table = "tmk_journal",
     .describe = "SELECT " HOST ", NULL, min_ts, max_ts FROM tmk_journal WHERE id = ?",
     .verify = verify_journal_entry},
    {.name = "frame chunk",
     .table = "tmk_frame_chunks",
     .describe = "SELECT " HOST ", " SPACE ", min_ts, max_ts, iif(space < 0, 'roll-up chunk', NULL)"
                 " FROM tmk_frame_chunks WHERE id = ?",
     .verify = verify_frame_chunk},
    {.name = "timeline chunk",
     .table = "tmk_timeline_chunks",
     .describe = "SELECT " HOST ", NULL, min_ts, max_ts FROM tmk_timeline_chunks WHERE id = ?",
     .verify = verify_timeline_chunk},
    {0},
};
