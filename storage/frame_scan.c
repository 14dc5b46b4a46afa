#include "storage/frame_scan.h"

#include "storage/frame_chunk.h"
#include "storage/journal.h"
#include "storage/rollup_row.h"

enum {
    SLICE_ROWS = 256,
    SLICE_CELLS = 1 << 18
}; /* Either is enough to hand out. */

struct tmk_frame_scan {
    tmk_catalog *catalog;
    tmk_db *db;
    tmk_range ts;
    size_t fields;           /* Columns for each stream. */
    GHashTable *column_maps; /* Space id to `column_of`, for each space of the name. */
    GArray *pieces;          /* By min_ts. */
    size_t next_piece;
    GArray *groups;
    tmk_frame_table *table;
    size_t handed_out;
};

#define SPACES_OF_NAME                                                                             \
    " FROM tmk_spaces s CROSS JOIN tmk_host_spaces ON host = ?1 AND space = s.id WHERE s.name = "  \
    "?2"

void tmk_frame_scan_spaces(tmk_db *db, int64_t host, const char *name, GArray *ids)
{
    g_autoptr(tmk_rows) rows =
        name == NULL
            ? tmk_db_query(
                  db,
                  "SELECT space FROM tmk_host_spaces WHERE host = ? AND space > 0 ORDER BY space",
                  TMK_INT(host))
            : tmk_db_query(db, "SELECT space" SPACES_OF_NAME " ORDER BY space", TMK_INT(host),
                           TMK_TEXT(name));
    while (tmk_db_next(db, rows)) {
        int64_t id = sqlite3_column_int64(rows, 0);
        g_array_append_val(ids, id);
    }
}

tmk_frame_marks tmk_frame_scan_marks(tmk_db *db, int64_t host, const char *name)
{
    g_autoptr(tmk_rows) row =
        tmk_db_query(db, "SELECT max(rolled), max(expired)" SPACES_OF_NAME " AND rolled > 0",
                     TMK_INT(host), TMK_TEXT(name));
    if (!tmk_db_next(db, row)) {
        return (tmk_frame_marks){0};
    }
    return (tmk_frame_marks){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1)};
}

static int *map_columns(const tmk_space *space, size_t fields, GHashTable *numbers, bool *any)
{
    int *column_of = g_new(int, space->stream_count);
    for (size_t i = 0; i < space->stream_count; i++) {
        size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(numbers, space->streams[i].name));
        column_of[i] = number > 0 ? (int)((number - 1) * fields + i % fields) : -1;
        *any |= number > 0;
    }
    return column_of;
}

/* No chunk is wider than `widest`, which bounds the search of the index at both ends. */
static const char chunks_by_time[] =
    "SELECT id, min_ts FROM tmk_frame_chunks INDEXED BY tmk_frame_chunks_by_time"
    " WHERE host = ?1 AND space = ?2 AND max_ts >= ?3 AND min_ts <= ?4 AND ?5 <= ?6 AND max_ts <="
    " (SELECT iif(widest < 1 << 62 AND ?4 < 1 << 62, ?4 + widest, 9223372036854775807)"
    "  FROM tmk_host_spaces WHERE host = ?1 AND space = ?2) AND " TMK_CHUNK_IS_VISIBLE;

static const char chunks_by_arrival[] =
    "SELECT id, min_ts FROM tmk_frame_chunks INDEXED BY tmk_frame_chunks_by_arrival"
    " WHERE host = ?1 AND space = ?2 AND max_ts >= ?3 AND min_ts <= ?4"
    " AND last_arrival >= ?5 AND first_arrival <= ?6 AND " TMK_CHUNK_IS_VISIBLE;

static void list_chunks(tmk_frame_scan *scan, int64_t host, int64_t space, const tmk_window *window)
{
    g_autoptr(tmk_rows) rows = tmk_db_query(
        scan->db, window->arrival.first > 0 ? chunks_by_arrival : chunks_by_time, TMK_INT(host),
        TMK_INT(space), TMK_INT(window->ts.first), TMK_INT(window->ts.last),
        TMK_INT(window->arrival.first), TMK_INT(window->arrival.last));
    while (tmk_db_next(scan->db, rows)) {
        tmk_piece piece = {.id = sqlite3_column_int64(rows, 0),
                           .space = space,
                           .min_ts = sqlite3_column_int64(rows, 1)};
        g_array_append_val(scan->pieces, piece);
    }
}

static int by_start(const void *left, const void *right)
{
    const tmk_piece *a = left;
    const tmk_piece *b = right;
    return (a->min_ts > b->min_ts) - (a->min_ts < b->min_ts);
}

static void list_pieces(tmk_frame_scan *scan, const tmk_frame_selection *selection)
{
    g_autoptr(GHashTable) numbers = g_hash_table_new(g_str_hash, g_str_equal);
    for (int i = 0; selection->streams[i] != NULL; i++) {
        g_hash_table_insert(numbers, (char *)selection->streams[i], GINT_TO_POINTER(i + 1));
    }
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    tmk_frame_scan_spaces(scan->db, selection->host, selection->space, ids);
    /* Frames from while the space lacked the wanted streams count too: they may start a baseline.
     */
    bool any = selection->streams[0] == NULL;
    for (size_t i = 0; i < ids->len; i++) {
        int64_t id = g_array_index(ids, int64_t, i) * (selection->rollups ? -1 : 1);
        const tmk_space *space = tmk_catalog_space(scan->catalog, id);
        if (space != NULL) {
            g_hash_table_insert(scan->column_maps, GSIZE_TO_POINTER(id),
                                map_columns(space, scan->fields, numbers, &any));
            list_chunks(scan, selection->host, id, &selection->window);
        }
    }
    if (!any) {
        g_array_set_size(scan->pieces, 0);
        return;
    }
    if (!selection->rollups) {
        tmk_journal_list(scan->db, selection->host, TMK_JOURNAL_FRAMES, &selection->window,
                         scan->pieces);
    }
    g_array_sort(scan->pieces, by_start);
}

tmk_frame_scan *tmk_frame_scan_new(tmk_catalog *catalog, const tmk_frame_selection *selection)
{
    tmk_frame_scan *scan = g_new0(tmk_frame_scan, 1);
    scan->catalog = catalog;
    scan->db = tmk_catalog_db(catalog);
    scan->ts = selection->window.ts;
    scan->column_maps = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    scan->pieces = g_array_new(FALSE, FALSE, sizeof(tmk_piece));
    scan->groups = g_array_new(FALSE, FALSE, sizeof(tmk_frame_group));
    scan->fields = selection->rollups ? TMK_ROLLUP_FIELDS : 1;
    scan->table = tmk_frame_table_new(scan->fields * g_strv_length((char **)selection->streams),
                                      selection->tile);
    list_pieces(scan, selection);
    return scan;
}

void tmk_frame_scan_free(tmk_frame_scan *scan)
{
    g_hash_table_unref(scan->column_maps);
    g_array_unref(scan->pieces);
    g_array_unref(scan->groups);
    tmk_frame_table_free(scan->table);
    g_free(scan);
}

static const int *column_map(const tmk_frame_scan *scan, int64_t space)
{
    return g_hash_table_lookup(scan->column_maps, GSIZE_TO_POINTER(space));
}

static void name_space(tmk_frame_table *table, size_t first_row, int64_t space)
{
    for (size_t row = first_row; row < table->rows; row++) {
        table->keys[TMK_KEY_SPACE][row] = space;
    }
}

static bool load_entry(tmk_frame_scan *scan, int64_t id)
{
    tmk_journal_entry entry;
    g_autoptr(tmk_rows) row = tmk_journal_read(scan->db, id, &entry);
    g_array_set_size(scan->groups, 0);
    if (row == NULL || entry.body.failed ||
        !tmk_frame_block_split(entry.body.at, entry.body.left, scan->groups, NULL)) {
        return false;
    }
    bool whole = true;
    for (size_t i = 0; i < scan->groups->len; i++) {
        const tmk_frame_group *group = &g_array_index(scan->groups, tmk_frame_group, i);
        int64_t space;
        tmk_layout *layout = tmk_catalog_layout(scan->catalog, group->layout_hash, &space);
        if (layout == NULL) {
            whole = false;
            continue;
        }
        const int *column_of = column_map(scan, space);
        size_t first_row = scan->table->rows;
        if (column_of != NULL && !tmk_frame_table_add_group(scan->table, group, layout, column_of,
                                                            entry.shift_ns, &entry.origin)) {
            return false;
        }
        name_space(scan->table, first_row, space);
    }
    return whole;
}

static bool load_chunk(tmk_frame_scan *scan, const tmk_piece *piece)
{
    const tmk_space *space = tmk_catalog_space(scan->catalog, piece->space);
    size_t first_row = scan->table->rows;
    bool read = space != NULL && tmk_frame_chunk_read(scan->db, piece->id, space,
                                                      column_map(scan, piece->space), scan->table);
    name_space(scan->table, first_row, piece->space);
    return read;
}

static void load_more(tmk_frame_scan *scan)
{
    size_t rows_before = scan->table->rows;
    do {
        const tmk_piece *piece = &g_array_index(scan->pieces, tmk_piece, scan->next_piece++);
        bool loaded = piece->in_journal ? load_entry(scan, piece->id) : load_chunk(scan, piece);
        if (!loaded && tmk_db_ok(scan->db)) {
            tmk_db_warn(scan->db, "%s %" G_GINT64_FORMAT " is damaged: its samples are left out",
                        piece->in_journal ? "journal entry" : "frame chunk", piece->id);
        }
    } while (scan->next_piece < scan->pieces->len && scan->table->rows < rows_before + SLICE_ROWS &&
             tmk_frame_table_cells(scan->table, 0, 0) < SLICE_CELLS);
    tmk_frame_table_sort(scan->table);
}

/* How many rows are earlier than `ts`; or, if `inclusive`, no later. */
static size_t rows_before(const tmk_frame_table *table, int64_t ts, bool inclusive)
{
    size_t low = 0;
    for (size_t high = table->rows; low < high;) {
        size_t middle = low + (high - low) / 2;
        int64_t found = table->keys[TMK_KEY_TS][middle];
        if (found < ts || (inclusive && found == ts)) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

bool tmk_frame_scan_is_empty(const tmk_frame_scan *scan)
{
    return scan->pieces->len == 0;
}

int64_t tmk_frame_scan_start_of_newest(const tmk_frame_scan *scan, size_t count)
{
    for (size_t i = scan->pieces->len, taken = 0; i > 1; i--) {
        const tmk_piece *piece = &g_array_index(scan->pieces, tmk_piece, i - 1);
        taken += piece->in_journal ? 1 : 64;
        if (taken >= count) {
            return piece->min_ts;
        }
    }
    return INT64_MIN;
}

bool tmk_frame_scan_next(tmk_frame_scan *scan, tmk_frame_slice *slice)
{
    tmk_frame_table *table = scan->table;
    while (scan->next_piece < scan->pieces->len && tmk_db_ok(scan->db)) {
        tmk_frame_table_keep(table, scan->handed_out, table->rows);
        load_more(scan);
        /* Rows that the next piece may come between wait for it. */
        scan->handed_out = table->rows;
        if (scan->next_piece < scan->pieces->len) {
            int64_t next = g_array_index(scan->pieces, tmk_piece, scan->next_piece).min_ts;
            scan->handed_out = rows_before(table, next, false);
        }
        slice->table = table;
        slice->rollups = scan->fields > 1;
        slice->first = rows_before(table, scan->ts.first, false);
        slice->end = MIN(scan->handed_out, rows_before(table, scan->ts.last, true));
        if (slice->first < slice->end) {
            return tmk_db_ok(scan->db);
        }
    }
    return false;
}
