/* Verifies a store: SQLite's structure, the checksum and contents of every piece, and the
 * bookkeeping. It changes nothing, and takes a new snapshot for each piece.
 *
 * Threads: any; it opens a connection of its own. It waits for the disk. */
#pragma once

#include "base/error.h"
#include "telemark/v1/admin.pb-c.h"

/* Gets each fault as it is found, and a part with none after each piece. False ends the check. */
typedef bool (*tmk_check_sink)(const Telemark__V1__CheckStoreResponse *part, void *data,
                               GError **error);

/* True if the check ran to its end, whatever it found. `in_use` says that something may be writing:
 * a large store is then spared the one test that needs a snapshot of the whole file. */
bool tmk_check_store(const char *path, bool in_use, tmk_check_sink sink, void *data,
                     GError **error);

/* Whether another process has the store open. Call it only while this one has not. */
bool tmk_check_is_in_use(const char *path);
