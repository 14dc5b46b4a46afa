#include "storage/compactor.h"

#include "storage/frame_chunk.h"
#include "storage/frame_scan.h"

enum {
    USUAL_ROWS = 72, /* A table starts with room for these, unless it is wide. */
    USUAL_CELLS = 1 << 15,
    FINAL_ROWS = 900, /* A chunk with this many rows or cells is final. */
    FINAL_CELLS = 1 << 20,
    FULL_ROWS = 4096, /* It takes no more rows past these. */
    FULL_CELLS = 8 << 20,
    SPARSE = 8, /* A table with so many times the tiles of its newest frame is mostly holes. */
};

struct tmk_frame_compactor {
    const tmk_compaction *job;
    tmk_db *db;
    GHashTable *tables; /* By space id. */
    GArray *groups;
};

static void free_table(void *table)
{
    tmk_frame_table_free(table);
}

tmk_frame_compactor *tmk_frame_compactor_new(const tmk_compaction *job)
{
    tmk_frame_compactor *compactor = g_new(tmk_frame_compactor, 1);
    compactor->job = job;
    compactor->db = tmk_catalog_db(job->catalog);
    compactor->tables = g_hash_table_new_full(NULL, NULL, NULL, free_table);
    compactor->groups = g_array_new(FALSE, FALSE, sizeof(tmk_frame_group));
    return compactor;
}

static tmk_frame_table *table_for(tmk_frame_compactor *compactor, int64_t id,
                                  const tmk_space *space, size_t tiles)
{
    tmk_frame_table *table = g_hash_table_lookup(compactor->tables, GSIZE_TO_POINTER(id));
    if (table == NULL) {
        table = tmk_frame_table_new(space->stream_count, NULL);
        tmk_frame_table_reserve(table,
                                MIN(USUAL_ROWS, USUAL_CELLS / (space->stream_count * tiles + 1)));
        g_hash_table_insert(compactor->tables, GSIZE_TO_POINTER(id), table);
    }
    return table;
}

static bool has_room(const tmk_frame_table *table, size_t rows, size_t tiles)
{
    return table->rows + rows <= FULL_ROWS &&
           tmk_frame_table_cells(table, rows, tiles) <= FULL_CELLS;
}

static bool is_final(const tmk_frame_table *table)
{
    return table->rows >= FINAL_ROWS || tmk_frame_table_cells(table, 0, 0) >= FINAL_CELLS;
}

/* Where tiles come and go, the cells grow with the square of the rows. */
static bool is_final_and_sparse(const tmk_frame_table *table, size_t tiles)
{
    return tmk_frame_table_cells(table, 0, 0) >= FINAL_CELLS && table->tiles->len > SPARSE * tiles;
}

/* Chunks are read oldest first and the new rows copied behind them, so that the result needs no
 * sort unless data came late. Gives NULL if there is nothing to absorb. */
static tmk_frame_table *read_absorbed(const tmk_frame_compactor *compactor, int64_t id,
                                      const tmk_space *space, const tmk_frame_table *table)
{
    g_autoptr(GArray) chunks = tmk_compaction_list_absorbed(compactor->job, id, table->rows);
    size_t count = 0;
    size_t rows = 0;
    for (size_t tiles = 0; count < chunks->len; count++) {
        const tmk_short_chunk *chunk = &g_array_index(chunks, tmk_short_chunk, count);
        if (!has_room(table, rows + chunk->rows, tiles + chunk->tiles)) {
            break;
        }
        rows += chunk->rows;
        tiles += chunk->tiles;
    }
    if (count + (table->rows > 0) < 2) {
        return NULL;
    }
    tmk_frame_table *joined = tmk_frame_table_new(space->stream_count, NULL);
    tmk_frame_table_reserve(joined, table->rows + rows);
    while (count-- > 0) {
        int64_t chunk = g_array_index(chunks, tmk_short_chunk, count).id;
        if (tmk_frame_chunk_read(compactor->db, chunk, space, NULL, joined)) {
            tmk_db_run(compactor->db, "DELETE FROM tmk_frame_chunks WHERE id = ?", TMK_INT(chunk));
        }
    }
    tmk_frame_table_append(joined, table);
    return joined;
}

static void flush(const tmk_frame_compactor *compactor, int64_t id, tmk_frame_table *table,
                  bool full)
{
    const tmk_space *space = tmk_catalog_space(compactor->job->catalog, id);
    if (space == NULL) {
        return;
    }
    g_autoptr(tmk_frame_table) joined = read_absorbed(compactor, id, space, table);
    tmk_frame_table *written = joined != NULL ? joined : table;
    if (written->rows > 0) {
        tmk_frame_table_sort(written);
        tmk_frame_chunk_write(compactor->db, compactor->job->owner, id, space, written,
                              full || compactor->job->owner.import != 0 || is_final(written));
    }
    tmk_frame_table_keep(table, 0, 0);
}

tmk_frame_table *tmk_frame_compactor_table(tmk_frame_compactor *compactor, int64_t space,
                                           size_t rows, size_t tiles)
{
    const tmk_space *described = tmk_catalog_space(compactor->job->catalog, space);
    tmk_frame_table *table =
        described != NULL ? table_for(compactor, space, described, tiles) : NULL;
    if (table != NULL && table->rows > 0 &&
        (!has_room(table, rows, tiles) || is_final_and_sparse(table, tiles))) {
        flush(compactor, space, table, true);
    }
    return table;
}

bool tmk_frame_compactor_add(tmk_frame_compactor *compactor, const tmk_journal_entry *entry)
{
    g_array_set_size(compactor->groups, 0);
    if (entry->body.failed ||
        !tmk_frame_block_split(entry->body.at, entry->body.left, compactor->groups, NULL)) {
        return false;
    }
    bool whole = true;
    for (size_t i = 0; i < compactor->groups->len; i++) {
        const tmk_frame_group *group = &g_array_index(compactor->groups, tmk_frame_group, i);
        int64_t id;
        tmk_layout *layout = tmk_catalog_layout(compactor->job->catalog, group->layout_hash, &id);
        tmk_frame_table *table =
            layout != NULL
                ? tmk_frame_compactor_table(compactor, id, group->frame_count, layout->tile_count)
                : NULL;
        whole &= table != NULL && tmk_frame_table_add_group(table, group, layout, NULL,
                                                            entry->shift_ns, &entry->origin);
    }
    return whole;
}

/* With no new rows, a space's small chunks are still joined with each other. */
static void add_other_spaces(tmk_frame_compactor *compactor)
{
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    tmk_frame_scan_spaces(compactor->db, compactor->job->owner.host, NULL, ids);
    for (size_t i = 0; i < ids->len; i++) {
        int64_t id = g_array_index(ids, int64_t, i);
        tmk_frame_compactor_table(compactor, id, 0, 0);
    }
}

static gboolean flush_last(void *id, void *table, void *compactor)
{
    flush(compactor, (int64_t)GPOINTER_TO_SIZE(id), table, false);
    return TRUE;
}

void tmk_frame_compactor_finish(tmk_frame_compactor *compactor)
{
    if (compactor->job->join_all) {
        add_other_spaces(compactor);
    }
    g_hash_table_foreach_remove(compactor->tables, flush_last, compactor);
    g_hash_table_unref(compactor->tables);
    g_array_unref(compactor->groups);
    g_free(compactor);
}
