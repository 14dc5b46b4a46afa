#include "base/migration.h"

#include <glib.h>

static int read_version(sqlite3 *db, int *version)
{
    sqlite3_stmt *row = NULL;
    int result = sqlite3_prepare_v2(db, "PRAGMA user_version", -1, &row, NULL);
    if (result != SQLITE_OK) {
        return result;
    }
    *version = sqlite3_step(row) == SQLITE_ROW ? sqlite3_column_int(row, 0) : 0;
    return sqlite3_finalize(row);
}

int tmk_migrate(sqlite3 *db, const char *const *steps)
{
    int current = 1 + (int)g_strv_length((char **)steps);
    int version = 0;
    int result = read_version(db, &version);
    if (result != SQLITE_OK || version < 1 || version >= current) {
        return result;
    }
    g_autoptr(GString) script = g_string_new("BEGIN IMMEDIATE;");
    for (; version < current; version++) {
        g_string_append_printf(script, "%s\n;", steps[version - 1]);
    }
    g_string_append_printf(script, "PRAGMA user_version = %d; COMMIT", current);
    result = sqlite3_exec(db, script->str, NULL, NULL, NULL);
    if (result != SQLITE_OK) {
        sqlite3_exec(db, "ROLLBACK", NULL, NULL, NULL);
    }
    return result;
}
