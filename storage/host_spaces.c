#include "storage/host_spaces.h"

static tmk_host_space *new_space(const tmk_space *newest)
{
    tmk_host_space *space = g_new(tmk_host_space, 1);
    *space =
        (tmk_host_space){.newest = newest,
                         .names = g_ptr_array_new_null_terminated(16, NULL, TRUE),
                         .streams = g_ptr_array_new(),
                         .counters = g_ptr_array_new_with_free_func(g_free),
                         .held = g_ptr_array_new_with_free_func((GDestroyNotify)tmk_space_unref)};
    return space;
}

static void free_space(void *data)
{
    tmk_host_space *space = data;
    g_ptr_array_unref(space->names);
    g_ptr_array_unref(space->streams);
    g_ptr_array_unref(space->counters);
    g_ptr_array_unref(space->held);
    g_free(space);
}

static void add_streams(tmk_host_space *space, tmk_space *version, GHashTable *seen)
{
    g_ptr_array_add(space->held, tmk_space_ref(version));
    for (size_t i = 0; i < version->stream_count; i++) {
        const tmk_stream *stream = &version->streams[i];
        if (g_hash_table_add(seen, (char *)stream->name)) {
            g_ptr_array_add(space->names, (char *)stream->name);
            g_ptr_array_add(space->streams, (void *)stream);
            g_ptr_array_add(space->counters, tmk_space_counter_name(version, i));
        }
    }
}

GPtrArray *tmk_host_spaces(tmk_catalog *catalog, int64_t host, const char *name)
{
    tmk_db *db = tmk_catalog_db(catalog);
    GPtrArray *spaces = g_ptr_array_new_with_free_func(free_space);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    tmk_host_space *space = NULL;
    g_autoptr(tmk_rows) rows =
        tmk_db_query(db,
                     "SELECT space FROM tmk_host_spaces CROSS JOIN tmk_spaces s ON s.id = space"
                     " WHERE host = ?1 AND space > 0 AND (?2 IS NULL OR s.name = ?2) ORDER BY "
                     "s.name, space DESC",
                     TMK_INT(host), TMK_TEXT(name));
    while (tmk_db_next(db, rows)) {
        tmk_space *version = tmk_catalog_space(catalog, sqlite3_column_int64(rows, 0));
        if (version == NULL) {
            continue;
        }
        if (space == NULL || !g_str_equal(space->newest->name, version->name)) {
            space = new_space(version);
            g_ptr_array_add(spaces, space);
            g_hash_table_remove_all(seen);
        }
        add_streams(space, version, seen);
    }
    return spaces;
}

tmk_frame_scan *tmk_host_space_scan(tmk_catalog *catalog, int64_t host, const tmk_host_space *space,
                                    tmk_window window)
{
    return tmk_frame_scan_new(
        catalog, &(tmk_frame_selection){.host = host,
                                        .space = space->newest->name,
                                        .streams = (const char *const *)space->names->pdata,
                                        .window = window});
}
