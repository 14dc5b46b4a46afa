#include "storage/catalog.h"

#include "storage/rollup_row.h"

#include <xxhash.h>

enum {
    CACHE_BYTES = 8 << 20,
    ENTRY_BYTES = 200,
    TILE_BYTES = 40,
    USE_PRECISION = 15 * 60 /* In arrival numbers. */
};

typedef struct {
    uint64_t hash;
    int64_t space_id;
    int64_t used;
    tmk_layout *layout;
} cached_layout;

struct tmk_catalog {
    tmk_db *db;
    GHashTable *spaces;
    GHashTable *layouts;
    size_t bytes; /* Roughly what the two hold. */
};

static void free_layout(void *data)
{
    cached_layout *cached = data;
    tmk_layout_unref(cached->layout);
    g_free(cached);
}

static void free_space(void *space)
{
    tmk_space_unref(space);
}

tmk_catalog *tmk_catalog_new(tmk_db *db)
{
    tmk_catalog *catalog = g_new0(tmk_catalog, 1);
    catalog->db = db;
    catalog->spaces = g_hash_table_new_full(NULL, NULL, NULL, free_space);
    catalog->layouts = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_layout);
    return catalog;
}

void tmk_catalog_free(tmk_catalog *catalog)
{
    g_hash_table_unref(catalog->layouts);
    g_hash_table_unref(catalog->spaces);
    g_free(catalog);
}

tmk_db *tmk_catalog_db(const tmk_catalog *catalog)
{
    return catalog->db;
}

void tmk_catalog_forget(tmk_catalog *catalog)
{
    g_hash_table_remove_all(catalog->layouts);
    g_hash_table_remove_all(catalog->spaces);
    catalog->bytes = 0;
}

void tmk_catalog_trim(tmk_catalog *catalog)
{
    if (catalog->bytes > CACHE_BYTES) {
        tmk_catalog_forget(catalog);
    }
}

/* Of a row that starts with a space's body and hash. */
static bool is_intact(tmk_rows *row)
{
    tmk_reader body = tmk_rows_blob(row, 0);
    return XXH3_64bits(body.at, body.left) == (uint64_t)sqlite3_column_int64(row, 1);
}

static tmk_space *load_space(tmk_catalog *catalog, int64_t id)
{
    if (id < 0 && id > INT64_MIN) {
        const tmk_space *original = tmk_catalog_space(catalog, -id);
        tmk_space *space = original != NULL ? tmk_rollup_space_new(original) : NULL;
        catalog->bytes += space != NULL ? space->stream_count * sizeof(tmk_stream) : 0;
        return space;
    }
    g_autoptr(tmk_rows) row =
        tmk_db_query(catalog->db, "SELECT body, hash FROM tmk_spaces WHERE id = ?", TMK_INT(id));
    tmk_space *space = NULL;
    if (tmk_db_next(catalog->db, row) && is_intact(row)) {
        tmk_reader body = tmk_rows_blob(row, 0);
        catalog->bytes += 4 * body.left;
        space = tmk_space_unpack(body.at, body.left, NULL);
    }
    if (space == NULL && tmk_db_ok(catalog->db)) {
        tmk_db_warn(catalog->db,
                    "space %" G_GINT64_FORMAT
                    " is damaged: its samples are left out; run `telemark check`",
                    id);
    }
    return space;
}

tmk_space *tmk_catalog_space(tmk_catalog *catalog, int64_t id)
{
    tmk_space *space = g_hash_table_lookup(catalog->spaces, GSIZE_TO_POINTER(id));
    if (space != NULL) {
        return space;
    }
    space = load_space(catalog, id);
    if (space != NULL) {
        g_hash_table_insert(catalog->spaces, GSIZE_TO_POINTER(id), space);
    }
    return space;
}

/* `names` each end in a NUL. */
static tmk_layout *make_layout(tmk_space *space, tmk_reader names)
{
    if (space == NULL || (names.left > 0 && names.at[names.left - 1] != '\0')) {
        return NULL;
    }
    g_autoptr(GPtrArray) tiles = g_ptr_array_new();
    for (size_t at = 0; at < names.left; at += strlen((const char *)names.at + at) + 1) {
        g_ptr_array_add(tiles, (char *)names.at + at);
    }
    return tmk_layout_new(space, (const char *const *)tiles->pdata, tiles->len, NULL);
}

static cached_layout *load_layout(tmk_catalog *catalog, uint64_t hash)
{
    g_autoptr(tmk_rows) row = tmk_db_query(
        catalog->db, "SELECT space, tiles, used FROM tmk_layouts WHERE hash = ?", TMK_INT(hash));
    if (!tmk_db_next(catalog->db, row)) {
        return NULL;
    }
    int64_t space_id = sqlite3_column_int64(row, 0);
    tmk_layout *layout = make_layout(tmk_catalog_space(catalog, space_id), tmk_rows_blob(row, 1));
    if (layout == NULL || layout->hash != hash) {
        g_clear_pointer(&layout, tmk_layout_unref);
        return NULL;
    }
    cached_layout *cached = g_new(cached_layout, 1);
    *cached = (cached_layout){
        .hash = hash, .space_id = space_id, .used = sqlite3_column_int64(row, 2), .layout = layout};
    g_hash_table_insert(catalog->layouts, &cached->hash, cached);
    catalog->bytes += ENTRY_BYTES + TILE_BYTES * layout->tile_count;
    return cached;
}

tmk_layout *tmk_catalog_layout(tmk_catalog *catalog, uint64_t hash, int64_t *space_id)
{
    const cached_layout *cached = g_hash_table_lookup(catalog->layouts, &hash);
    if (cached == NULL && (cached = load_layout(catalog, hash)) == NULL) {
        return NULL;
    }
    *space_id = cached->space_id;
    return cached->layout;
}

void tmk_catalog_use(tmk_catalog *catalog, uint64_t hash, int64_t arrival)
{
    cached_layout *cached = g_hash_table_lookup(catalog->layouts, &hash);
    if (cached->used < arrival - USE_PRECISION) {
        cached->used = arrival;
        tmk_db_run(catalog->db, "UPDATE tmk_layouts SET used = ? WHERE hash = ?", TMK_INT(arrival),
                   TMK_INT(hash));
    }
}

/* The id of a damaged row that was this space, or 0. Its body or its hash is still right. */
static int64_t find_damaged_space(tmk_db *db, const tmk_space *space, tmk_param hash,
                                  tmk_param body)
{
    g_autoptr(tmk_rows) rows = tmk_db_query(
        db, "SELECT body, hash, id FROM tmk_spaces WHERE name = ? AND (hash = ? OR body = ?)",
        TMK_TEXT(space->name), hash, body);
    while (tmk_db_next(db, rows)) {
        if (!is_intact(rows)) {
            return sqlite3_column_int64(rows, 2);
        }
    }
    return 0;
}

static int64_t add_space(tmk_db *db, const tmk_space *space)
{
    size_t size;
    const void *body = g_bytes_get_data(space->packed, &size);
    uint64_t hash = XXH3_64bits(body, size);
    int64_t id =
        tmk_db_run(db, "SELECT id FROM tmk_spaces WHERE name = ? AND hash = ? AND body = ?",
                   TMK_TEXT(space->name), TMK_INT(hash), TMK_BLOB(body, size));
    if (id != 0) {
        return id;
    }
    id = find_damaged_space(db, space, TMK_INT(hash), TMK_BLOB(body, size));
    if (id != 0) {
        tmk_db_run(db, "UPDATE tmk_spaces SET hash = ?, body = ? WHERE id = ?", TMK_INT(hash),
                   TMK_BLOB(body, size), TMK_INT(id));
        return id;
    }
    id = tmk_db_run(db, "INSERT INTO tmk_spaces(name, hash, body) VALUES(?, ?, ?) RETURNING id",
                    TMK_TEXT(space->name), TMK_INT(hash), TMK_BLOB(body, size));
    for (size_t i = 0; i < space->stream_count; i++) {
        const tmk_stream *stream = &space->streams[i];
        g_autofree char *name = tmk_space_counter_name(space, i);
        tmk_db_run(db, "INSERT OR REPLACE INTO tmk_streams VALUES(?, ?, ?, ?, ?, ?)", TMK_INT(id),
                   TMK_TEXT(name), TMK_TEXT(stream->unit),
                   TMK_TEXT(tmk_stream_kind_name(stream->kind)),
                   TMK_TEXT(stream->real ? "double" : "int64"), TMK_TEXT(stream->help));
    }
    return id;
}

bool tmk_catalog_add(tmk_catalog *catalog, const tmk_layout *layout, int64_t arrival)
{
    int64_t space_id;
    const tmk_layout *known = tmk_catalog_layout(catalog, layout->hash, &space_id);
    if (known != NULL) {
        tmk_catalog_use(catalog, layout->hash, arrival); /* Its batch may come in a later call. */
        return g_bytes_equal(known->space->packed, layout->space->packed) &&
               g_strv_equal((const char *const *)known->tiles, (const char *const *)layout->tiles);
    }
    g_autoptr(GString) tiles = g_string_new(NULL);
    for (size_t i = 0; i < layout->tile_count; i++) {
        tmk_put_bytes(tiles, layout->tiles[i], strlen(layout->tiles[i]) + 1);
    }
    tmk_db_run(catalog->db, "INSERT OR REPLACE INTO tmk_layouts VALUES(?, ?, ?, ?)",
               TMK_INT(layout->hash), TMK_INT(add_space(catalog->db, layout->space)),
               TMK_INT(arrival), TMK_BLOB(tiles->str, tiles->len));
    return true;
}
