/* Brings a SQLite file of ours from an older format, its `user_version`, to the current one.
 *
 * Threads: the connection's, outside a transaction. It waits for the disk. */
#pragma once

#include <sqlite3.h>

/* `steps` ends with NULL. Its first script takes format 1 to 2, the next 2 to 3, and so on. All
 * that are needed run in one transaction, so a failure or a crash leaves the file as it was. A file
 * that is empty, current or newer is left alone. Gives SQLite's result. */
int tmk_migrate(sqlite3 *db, const char *const *steps);
