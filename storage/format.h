/* What makes a SQLite file a store, and which formats this program reads. */
#pragma once

#include "storage/db.h"

enum {
    TMK_STORE_VERSION = 1,
    TMK_STORE_APPLICATION_ID = 0x544d4b44 /* "TMKD" */
};

/* Refuses a missing file, one that is not a store, and a store of another format. */
tmk_db *tmk_format_open_reader(const char *path, GError **error);

/* The same checks, on a connection that is open. */
bool tmk_format_check_reader(tmk_db *db, GError **error);

/* Likewise, but makes an empty file a store, and upgrades an older one. The caller holds the
 * writer's lock. */
tmk_db *tmk_format_open_writer(const char *path, GError **error);

#define TMK_STORE_PAGE_BYTES 4096

/* Gives up to so many free pages back to the file system. */
void tmk_format_shrink(tmk_db *db, int pages);
