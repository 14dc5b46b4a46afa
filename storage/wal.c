#include "storage/wal.h"

#include "storage/writer.h"

#include <sys/stat.h>

int64_t tmk_wal_bytes(const tmk_store *store)
{
    const char *path = sqlite3_filename_wal(sqlite3_db_filename(tmk_db_handle(store->db), "main"));
    struct stat file;
    return stat(path, &file) == 0 ? file.st_size : 0;
}

bool tmk_wal_try_empty(tmk_store *store, int64_t *copied)
{
    sqlite3 *handle = tmk_db_handle(store->db);
    int frames = 0;
    sqlite3_busy_timeout(handle, 0);
    int result =
        sqlite3_wal_checkpoint_v2(handle, "main", SQLITE_CHECKPOINT_TRUNCATE, NULL, &frames);
    sqlite3_busy_timeout(handle, TMK_DB_BUSY_TIMEOUT_MS);
    *copied = frames;
    return result == SQLITE_OK;
}
