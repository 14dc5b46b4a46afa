/* Gives another program's connection to a store Telemark's tables and functions (docs/sqlite.md).
 */
#include "extension/routines.h"
#include "query/sql/session.h"
#include "storage/format.h"

enum {
    OLDEST_SQLITE = 3040000
};

/* SQLite finds it by the file's name. */
__attribute__((visibility("default"))) int
sqlite3_telemarksqlite_init(sqlite3 *handle, char **message, const sqlite3_api_routines *routines);

static void call_warnings(sqlite3_context *context, int argc, sqlite3_value **argv)
{
    (void)argc, (void)argv;
    g_autoptr(GPtrArray) warnings =
        tmk_db_take_warnings(((tmk_session *)sqlite3_user_data(context))->db);
    if (warnings->len > 0) {
        g_ptr_array_add(warnings, NULL);
        sqlite3_result_text(context, g_strjoinv("\n", (char **)warnings->pdata), -1, g_free);
    }
}

static void free_session(void *session)
{
    tmk_session_free(session);
}

static bool can_prepare(sqlite3 *handle, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    int result = sqlite3_prepare_v2(handle, sql, -1, &statement, NULL);
    sqlite3_finalize(statement);
    return result == SQLITE_OK;
}

static bool load(sqlite3 *handle, GError **error)
{
    if (sqlite3_libversion_number() < OLDEST_SQLITE) {
        return tmk_fail(error, TMK_FAILED_PRECONDITION,
                        "Telemark's tables need SQLite 3.40 or later");
    }
    if (can_prepare(handle, "SELECT telemark_warnings()")) {
        return true; /* It is loaded already. */
    }
    g_autoptr(tmk_db) db = tmk_db_borrow(handle);
    if (!tmk_format_check_reader(db, error)) {
        g_prefix_error(error, "open the store first, and then load the extension: ");
        return false;
    }
    tmk_session *session = tmk_session_new(g_steal_pointer(&db));
    session->is_guest = true;
    /* The session lasts as long as this function, and so until the connection closes. */
    int result = sqlite3_create_function_v2(handle, "telemark_warnings", 0, SQLITE_UTF8, session,
                                            call_warnings, NULL, NULL, free_session);
    /* Closing disconnects this table, which is the moment to let go of our statements. */
    can_prepare(handle, "SELECT 1 FROM samples");
    return result == SQLITE_OK ? tmk_db_check(session->db, error)
                               : tmk_fail(error, TMK_INTERNAL, "%s", sqlite3_errstr(result));
}

int sqlite3_telemarksqlite_init(sqlite3 *handle, char **message,
                                const sqlite3_api_routines *routines)
{
    tmk_use_routines(routines);
    g_autoptr(GError) error = NULL;
    if (!load(handle, &error)) {
        *message = sqlite3_mprintf("%s", error->message);
        return SQLITE_ERROR;
    }
    return SQLITE_OK;
}
