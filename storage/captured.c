#include "storage/captured.h"

#include "base/clock.h"
#include "schema/limits.h"
#include "storage/damage.h"
#include "storage/frame_chunk.h"
#include "storage/timeline_chunk.h"

/* Frames are kept this far around a window, so that its first and last increases are known. */
#define MARGIN_NS (2 * TMK_SECOND)
#define LONGEST_WINDOW_NS (TMK_SECOND * 2 * TMK_MAX_CAPTURE_SECONDS)

typedef struct {
    tmk_catalog *catalog;
    tmk_db *db;
    int64_t id, space;
    tmk_owner owner;
    GArray *windows; /* Of tmk_range: those of the captures that touch the chunk. */
} remnant;

static tmk_range widened(tmk_range ts, int64_t margin_ns)
{
    return (tmk_range){tmk_saturating_sub(ts.first, margin_ns),
                       tmk_saturating_add(ts.last, margin_ns)};
}

static void list_windows(remnant *kept, tmk_range ts, int64_t margin_ns)
{
    ts = widened(ts, margin_ns);
    g_autoptr(tmk_rows) rows = tmk_db_query(
        kept->db,
        "SELECT ts, ts + dur - 1 FROM tmk_captures c WHERE ts BETWEEN ?2 - ?4 AND ?3"
        " AND ts + dur > ?2 AND NOT released AND EXISTS (SELECT 1 FROM tmk_capture_hosts"
        "  WHERE capture = c.id AND host = (SELECT name FROM tmk_hosts WHERE id = ?1))",
        TMK_INT(kept->owner.host), TMK_INT(ts.first), TMK_INT(ts.last), TMK_INT(LONGEST_WINDOW_NS));
    while (tmk_db_next(kept->db, rows)) {
        tmk_range window = {sqlite3_column_int64(rows, 0), sqlite3_column_int64(rows, 1)};
        window = widened(window, margin_ns);
        g_array_append_val(kept->windows, window);
    }
}

static void find_windows(remnant *kept, tmk_chunk_kind kind)
{
    static const char *const queries[TMK_CHUNK_KINDS] = {
        "SELECT host, space, min_ts, max_ts FROM tmk_frame_chunks WHERE id = ?",
        "SELECT host, 0, min_ts, max_ts FROM tmk_timeline_chunks WHERE id = ?"};
    g_autoptr(tmk_rows) row = tmk_db_query(kept->db, queries[kind], TMK_INT(kept->id));
    if (!tmk_db_next(kept->db, row)) {
        return;
    }
    kept->owner.host = sqlite3_column_int64(row, 0);
    kept->space = sqlite3_column_int64(row, 1);
    if (kept->space >= 0) { /* Roll-ups are not kept. */
        list_windows(kept, (tmk_range){sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3)},
                     kind == TMK_FRAME_CHUNK ? MARGIN_NS : 0);
    }
}

static bool is_covered(const remnant *kept, int64_t ts, int64_t duration_ns)
{
    int64_t last = tmk_saturating_add(ts, MAX(duration_ns, 1) - 1);
    for (guint i = 0; i < kept->windows->len; i++) {
        tmk_range window = g_array_index(kept->windows, tmk_range, i);
        if (ts <= window.last && last >= window.first) {
            return true;
        }
    }
    return false;
}

/* Each run of covered frames becomes a chunk. */
static void keep_frames(const remnant *kept)
{
    const tmk_space *space = tmk_catalog_space(kept->catalog, kept->space);
    if (space == NULL) {
        return;
    }
    g_autoptr(tmk_frame_table) all = tmk_frame_table_new(space->stream_count, NULL);
    tmk_frame_chunk_read(kept->db, kept->id, space, NULL, all);
    for (size_t first = 0, end; first < all->rows; first = end + 1) {
        for (end = first; end < all->rows && is_covered(kept, all->keys[TMK_KEY_TS][end], 0);) {
            end++;
        }
        if (end > first) {
            g_autoptr(tmk_frame_table) run = tmk_frame_table_new(space->stream_count, NULL);
            tmk_frame_table_append(run, all);
            tmk_frame_table_keep(run, first, end);
            tmk_frame_chunk_write(kept->db, kept->owner, kept->space, space, run, true);
        }
    }
}

/* The others are names and links, which stay with the rest of their chunk. */
static bool is_timed(tmk_timeline_table table)
{
    return tmk_timeline_shapes[table].ts >= 0 && table != TMK_THREADS;
}

static bool has_covered_records(const tmk_timeline *block)
{
    bool any = false;
    for (tmk_timeline_table table = 0; table < TMK_TIMELINE_TABLES; table++) {
        any |= is_timed(table) && tmk_timeline_rows(block, table) > 0;
    }
    return any;
}

/* Gives whether it is kept. */
static bool keep_record(const remnant *kept, const tmk_timeline *from, tmk_timeline_table table,
                        size_t row, tmk_timeline *to)
{
    const tmk_timeline_shape *shape = &tmk_timeline_shapes[table];
    int64_t record[TMK_TIMELINE_MAX_COLUMNS];
    tmk_timeline_get(from, table, row, record);
    if (is_timed(table) &&
        !is_covered(kept, record[shape->ts], shape->dur >= 0 ? record[shape->dur] : 0)) {
        return false;
    }
    for (int column = 0; column < shape->column_count; column++) {
        if (shape->texts >> column & 1) {
            record[column] = tmk_timeline_intern(to, tmk_timeline_text(from, record[column]));
        }
    }
    tmk_timeline_add(to, table, record);
    return true;
}

static void keep_timeline(const remnant *kept)
{
    g_autoptr(tmk_timeline_set) all = tmk_timeline_set_new();
    g_autoptr(tmk_timeline_set) rest = tmk_timeline_set_new();
    if (!tmk_timeline_set_read(all, kept->db, &(tmk_piece){.id = kept->id}, TMK_ALL_TABLES)) {
        return;
    }
    size_t rows[TMK_TIMELINE_TABLES] = {0};
    for (guint i = 0; i < all->parts->len; i++) {
        const tmk_timeline_part *whole = &g_array_index(all->parts, tmk_timeline_part, i);
        tmk_timeline_part part = {.origin = whole->origin};
        size_t before = tmk_timeline_records(rest->block);
        for (tmk_timeline_table table = 0; table < TMK_TIMELINE_TABLES; table++) {
            for (int64_t left = whole->rows[table]; left > 0; left--) {
                part.rows[table] +=
                    keep_record(kept, all->block, table, rows[table]++, rest->block);
            }
        }
        if (tmk_timeline_records(rest->block) > before) {
            g_array_append_val(rest->parts, part);
        }
    }
    if (has_covered_records(rest->block)) {
        tmk_timeline_chunk_write(kept->db, kept->owner, rest, true);
    }
}

void tmk_captured_delete_rest(tmk_catalog *catalog, tmk_chunk_id chunk)
{
    static const char *const statements[TMK_CHUNK_KINDS] = {
        "DELETE FROM tmk_frame_chunks WHERE id = ?",
        "DELETE FROM tmk_timeline_chunks WHERE id = ?"};
    g_autoptr(GArray) windows = g_array_new(FALSE, FALSE, sizeof(tmk_range));
    remnant kept = {.catalog = catalog,
                    .db = tmk_catalog_db(catalog),
                    .id = chunk.id,
                    .owner.captured = true,
                    .windows = windows};
    if (!tmk_db_ok(kept.db)) {
        return;
    }
    find_windows(&kept, chunk.kind);
    if (windows->len > 0) {
        (chunk.kind == TMK_FRAME_CHUNK ? keep_frames : keep_timeline)(&kept);
    }
    if (!tmk_db_ok(kept.db)) {
        return;
    }
    tmk_db_run(kept.db, statements[chunk.kind], TMK_INT(chunk.id));
    if (!tmk_db_ok(kept.db)) {
        tmk_damage_note(kept.db, chunk);
    }
}

static GArray *list_chunks(tmk_db *db, int64_t capture, const char *host)
{
    GArray *chunks = g_array_new(FALSE, FALSE, sizeof(tmk_chunk_id));
    g_autoptr(tmk_rows) rows = tmk_db_query(
        db,
        "WITH w AS (SELECT h.id AS host, ts - ?3 AS first, ts + dur + ?3 AS last"
        " FROM tmk_captures c, tmk_hosts h WHERE c.id = ?1 AND h.name = ?2)"
        " SELECT 0, id FROM w CROSS JOIN tmk_host_spaces s USING (host)"
        "  CROSS JOIN tmk_frame_chunks c INDEXED BY tmk_frame_chunks_by_time USING (host, space)"
        "  WHERE max_ts >= first AND min_ts <= last AND class = 2 AND NOT tmk_is_stuck(0, id)"
        " UNION ALL SELECT 1, id FROM w"
        "  CROSS JOIN tmk_timeline_chunks INDEXED BY tmk_timeline_chunks_by_time USING (host)"
        "  WHERE max_ts >= first AND min_ts <= last AND class = 2 AND NOT tmk_is_stuck(1, id)",
        TMK_INT(capture), TMK_TEXT(host), TMK_INT(MARGIN_NS));
    while (tmk_db_next(db, rows)) {
        tmk_chunk_id chunk = {(tmk_chunk_kind)sqlite3_column_int(rows, 0),
                              sqlite3_column_int64(rows, 1)};
        g_array_append_val(chunks, chunk);
    }
    return chunks;
}

static char *first_host(tmk_db *db, int64_t capture)
{
    g_autoptr(tmk_rows) row = tmk_db_query(
        db, "SELECT host FROM tmk_capture_hosts WHERE capture = ? LIMIT 1", TMK_INT(capture));
    return tmk_db_next(db, row) ? g_strdup(tmk_rows_text(row, 0)) : NULL;
}

void tmk_captured_free_some(tmk_catalog *catalog, int64_t capture)
{
    tmk_db *db = tmk_catalog_db(catalog);
    g_autofree char *host = first_host(db, capture);
    if (host == NULL) {
        tmk_db_run(db, "DELETE FROM tmk_captures WHERE id = ?", TMK_INT(capture));
        return;
    }
    g_autoptr(GArray) chunks = list_chunks(db, capture, host);
    for (guint i = 0; i < chunks->len; i++) {
        tmk_captured_delete_rest(catalog, g_array_index(chunks, tmk_chunk_id, i));
    }
    tmk_db_run(db, "DELETE FROM tmk_capture_hosts WHERE capture = ? AND host = ?", TMK_INT(capture),
               TMK_TEXT(host));
}

tmk_coverage tmk_captured_coverage(tmk_db *db, int64_t host, tmk_range ts)
{
    return (tmk_coverage)tmk_db_run(
        db,
        "SELECT max(1 + EXISTS (SELECT 1 FROM tmk_capture_hosts WHERE capture = c.id"
        "  AND host = (SELECT name FROM tmk_hosts WHERE id = ?1))) FROM tmk_captures c"
        " WHERE ts BETWEEN ?2 - ?4 AND ?2 AND ts + dur >= ?3 AND NOT released",
        TMK_INT(host), TMK_INT(ts.first), TMK_INT(ts.last), TMK_INT(LONGEST_WINDOW_NS));
}
