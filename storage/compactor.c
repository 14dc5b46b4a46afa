#include "storage/compactor.h"

#define SHORT_CHUNKS(table, condition)                                                             \
    " FROM " table " INDEXED BY " table "_by_arrival WHERE host = ?1 AND " condition               \
    " AND last_arrival >= ?3 AND id < 0 AND first_arrival >= ?3 ORDER BY last_arrival DESC, id "   \
    "DESC"

GArray *tmk_compaction_list_absorbed(const tmk_compaction *job, int64_t space, size_t rows)
{
    static const char frames[] =
        "SELECT id, rows, tiles" SHORT_CHUNKS("tmk_frame_chunks", "space = ?2");
    static const char timeline[] = "SELECT id, rows, 0" SHORT_CHUNKS("tmk_timeline_chunks", "true");
    tmk_db *db = tmk_catalog_db(job->catalog);
    GArray *chunks = g_array_new(FALSE, FALSE, sizeof(tmk_short_chunk));
    g_autoptr(tmk_rows) found =
        tmk_db_query(db, space != 0 ? frames : timeline, TMK_INT(job->owner.host), TMK_INT(space),
                     TMK_INT(job->joins_since));
    while (tmk_db_next(db, found)) {
        tmk_short_chunk chunk = {.id = sqlite3_column_int64(found, 0),
                                 .rows = (size_t)sqlite3_column_int64(found, 1),
                                 .tiles = (size_t)sqlite3_column_int64(found, 2)};
        if (!job->join_all && chunk.rows > rows + rows / 2) {
            break;
        }
        rows += chunk.rows;
        g_array_append_val(chunks, chunk);
    }
    return chunks;
}
