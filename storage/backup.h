/* Reads one snapshot of a store as the bytes of a file that needs no other beside it.
 *
 * Threads: any; it opens a connection of its own. The store's WAL grows for as long as it runs. */
#pragma once

#include "base/error.h"
#include "telemark/v1/admin.pb-c.h"

/* Gets the parts, in no fixed order; a later one may overwrite an earlier. False ends the backup.
 */
typedef bool (*tmk_backup_sink)(const Telemark__V1__BackupResponse *part, void *data,
                                GError **error);

bool tmk_backup_store(const char *path, tmk_backup_sink sink, void *data, GError **error);
