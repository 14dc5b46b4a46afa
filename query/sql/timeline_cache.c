#include "query/sql/timeline_cache.h"

#include "query/sql/flows.h"
#include "storage/open_spans.h"

enum {
    KEPT_BYTES = 128 << 20,
    PIECE_BYTES = 8192,
    ROW_BYTES = 120
};

typedef enum {
    CHUNK,
    JOURNAL,
    OPEN_SPANS,
    SOURCES
} piece_source;

struct tmk_timeline_cache {
    tmk_db *db;
    tmk_timeline_table table;
    bool keeping;
    GHashTable *kept[SOURCES]; /* By id; open spans by host. */
    size_t kept_bytes;
    GHashTable *flow_links;   /* By host. They are resolved all at once, and always kept. */
    tmk_loaded_piece passing; /* The one piece held while nothing is kept. */
};

static void free_piece(void *data)
{
    tmk_loaded_piece *piece = data;
    tmk_timeline_set_free(piece->set);
    for (int column = 0; column < TMK_TIMELINE_MAX_COLUMNS; column++) {
        g_free(piece->indexes[column]);
    }
    g_free(piece);
}

tmk_timeline_cache *tmk_timeline_cache_new(tmk_db *db, tmk_timeline_table table)
{
    tmk_timeline_cache *cache = g_new0(tmk_timeline_cache, 1);
    cache->db = db;
    cache->table = table;
    cache->passing.set = tmk_timeline_set_new();
    for (int source = 0; source < SOURCES; source++) {
        cache->kept[source] = g_hash_table_new_full(NULL, NULL, NULL, free_piece);
    }
    return cache;
}

void tmk_timeline_cache_free(tmk_timeline_cache *cache)
{
    for (int source = 0; source < SOURCES; source++) {
        g_hash_table_unref(cache->kept[source]);
    }
    g_clear_pointer(&cache->flow_links, g_hash_table_unref);
    tmk_timeline_set_free(cache->passing.set);
    g_free(cache);
}

void tmk_timeline_cache_keep(tmk_timeline_cache *cache)
{
    cache->keeping = true;
}

/* Keeps the piece that was just read into `passing`, if pieces are being kept. */
static tmk_loaded_piece *keep(tmk_timeline_cache *cache, piece_source source, int64_t key)
{
    if (!cache->keeping) {
        return &cache->passing;
    }
    if (cache->kept_bytes > KEPT_BYTES) {
        for (int i = 0; i < SOURCES; i++) {
            g_hash_table_remove_all(cache->kept[i]);
        }
        cache->kept_bytes = 0;
    }
    tmk_loaded_piece *piece = g_memdup2(&cache->passing, sizeof *piece);
    cache->passing.set = tmk_timeline_set_new();
    cache->kept_bytes +=
        PIECE_BYTES + tmk_timeline_text_bytes(piece->set->block) +
        ROW_BYTES * (tmk_timeline_records(piece->set->block) + piece->set->parts->len);
    g_hash_table_insert(cache->kept[source], GSIZE_TO_POINTER(key), piece);
    return piece;
}

tmk_loaded_piece *tmk_timeline_cache_load(tmk_timeline_cache *cache, const tmk_piece *piece)
{
    piece_source source = piece->in_journal ? JOURNAL : CHUNK;
    tmk_loaded_piece *kept = g_hash_table_lookup(cache->kept[source], GSIZE_TO_POINTER(piece->id));
    if (kept != NULL) {
        return kept;
    }
    return tmk_timeline_set_read_or_warn(cache->passing.set, cache->db, piece, 1U << cache->table)
               ? keep(cache, source, piece->id)
               : NULL;
}

static gboolean hold_flow_links(void *host, void *set, void *held)
{
    tmk_loaded_piece *piece = g_new0(tmk_loaded_piece, 1);
    piece->set = set;
    return g_hash_table_insert(held, host, piece);
}

tmk_loaded_piece *tmk_timeline_cache_load_flow_links(tmk_timeline_cache *cache, int64_t host)
{
    if (cache->flow_links == NULL) {
        cache->flow_links = g_hash_table_new_full(NULL, NULL, NULL, free_piece);
        g_autoptr(GHashTable) sets = tmk_flows_resolve(cache->db);
        g_hash_table_foreach_steal(sets, hold_flow_links, cache->flow_links);
    }
    return g_hash_table_lookup(cache->flow_links, GSIZE_TO_POINTER(host));
}

tmk_loaded_piece *tmk_timeline_cache_load_open(tmk_timeline_cache *cache, int64_t host,
                                               const tmk_window *window)
{
    tmk_loaded_piece *kept = g_hash_table_lookup(cache->kept[OPEN_SPANS], GSIZE_TO_POINTER(host));
    if (kept != NULL) {
        return kept;
    }
    tmk_open_spans_read(cache->db, host, cache->keeping ? &TMK_WINDOW_ALL : window,
                        cache->passing.set);
    return keep(cache, OPEN_SPANS, host);
}

static size_t slot_of(int64_t value, size_t rows)
{
    return (size_t)(((uint64_t)value * UINT64_C(0x9e3779b97f4a7c15)) >> 32) % rows;
}

/* A hash table as two arrays of `rows` entries: each slot's first row, and each row's next. */
static uint32_t *build_index(const int64_t *values, size_t rows)
{
    uint32_t *index = g_new(uint32_t, 2 * rows);
    for (size_t slot = 0; slot < rows; slot++) {
        index[slot] = (uint32_t)rows;
    }
    for (size_t row = rows; row-- > 0;) {
        size_t slot = slot_of(values[row], rows);
        index[rows + row] = index[slot];
        index[slot] = (uint32_t)row;
    }
    return index;
}

size_t tmk_timeline_cache_find(const tmk_timeline_cache *cache, tmk_loaded_piece *piece, int column,
                               int64_t value, size_t row)
{
    const int64_t *values = tmk_timeline_column(piece->set->block, cache->table, column);
    size_t rows = tmk_timeline_rows(piece->set->block, cache->table);
    if (piece == &cache->passing || rows == 0) {
        while (row < rows && values[row] != value) {
            row++;
        }
        return row;
    }
    if (piece->indexes[column] == NULL) {
        piece->indexes[column] = build_index(values, rows);
    }
    const uint32_t *index = piece->indexes[column];
    row = index[row == 0 ? slot_of(value, rows) : rows + row - 1];
    while (row < rows && values[row] != value) {
        row = index[rows + row];
    }
    return row;
}
