#include "storage/db.h"

#include <errno.h>

enum {
    MAX_WARNINGS = 20
};

struct tmk_db {
    sqlite3 *handle;
    bool is_borrowed;
    char *path;
    GHashTable *statements;
    GError *error;
    GPtrArray *warnings;
    tmk_damage *damage;
};

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

static tmk_db *new_db(const char *path)
{
    tmk_db *db = g_new0(tmk_db, 1);
    db->path = g_strdup(path);
    db->statements = g_hash_table_new_full(NULL, NULL, NULL, finalize);
    db->warnings = g_ptr_array_new_with_free_func(g_free);
    return db;
}

tmk_db *tmk_db_borrow(sqlite3 *handle)
{
    const char *path = sqlite3_db_filename(handle, "main");
    tmk_db *db = new_db(path != NULL && *path != '\0' ? path : ":memory:");
    db->handle = handle;
    db->is_borrowed = true;
    return db;
}

void tmk_db_drop_statements(tmk_db *db)
{
    g_hash_table_remove_all(db->statements);
}

tmk_db *tmk_db_open(const char *path, int flags, GError **error)
{
    g_autoptr(tmk_db) db = new_db(path != NULL ? path : "temporary");
    /* SQLite gives names such as ":memory:" and "file:x" meanings of its own. */
    g_autofree char *file =
        path == NULL ? g_strdup("") : g_strconcat(g_path_is_absolute(path) ? "" : "./", path, NULL);
    if (!tmk_db_result(db, sqlite3_open_v2(file, &db->handle, flags | SQLITE_OPEN_NOMUTEX, NULL))) {
        tmk_db_check(db, error);
        return NULL;
    }
    sqlite3_busy_timeout(db->handle, TMK_DB_BUSY_TIMEOUT_MS);
    /* Without the WAL's two files, a user who cannot write to the folder cannot read the store. */
    sqlite3_file_control(db->handle, "main", SQLITE_FCNTL_PERSIST_WAL, &(int){1});
    return g_steal_pointer(&db);
}

void tmk_db_close(tmk_db *db)
{
    g_hash_table_unref(db->statements);
    if (!db->is_borrowed) {
        sqlite3_close(db->handle);
    }
    g_clear_error(&db->error);
    g_ptr_array_unref(db->warnings);
    g_free(db->path);
    g_free(db);
}

sqlite3 *tmk_db_handle(const tmk_db *db)
{
    return db->handle;
}

const char *tmk_db_path(const tmk_db *db)
{
    return db->path;
}

void tmk_db_set_damage(tmk_db *db, tmk_damage *damage)
{
    db->damage = damage;
}

tmk_damage *tmk_db_damage(const tmk_db *db)
{
    return db->damage;
}

bool tmk_db_ok(const tmk_db *db)
{
    return db->error == NULL;
}

bool tmk_db_check(tmk_db *db, GError **error)
{
    if (db->error == NULL) {
        return true;
    }
    g_propagate_error(error, g_steal_pointer(&db->error));
    return false;
}

void tmk_db_fail(tmk_db *db, GError *error)
{
    if (db->error == NULL) {
        db->error = error;
    } else {
        g_error_free(error);
    }
}

bool tmk_db_result(tmk_db *db, int result)
{
    if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE) {
        return true;
    }
    static const struct {
        int result;
        tmk_code code;
        const char *mend;
    } meanings[] = {
        {SQLITE_FULL, TMK_RESOURCE_EXHAUSTED, "; free some disk space"},
        {SQLITE_BUSY, TMK_UNAVAILABLE, "; end the other program's transaction on it"},
        {SQLITE_IOERR, TMK_UNAVAILABLE, "; check its disk, and the kernel's log"},
        {SQLITE_NOMEM, TMK_RESOURCE_EXHAUSTED, ""},
        {SQLITE_INTERRUPT, TMK_CANCELLED, ""},
        {SQLITE_CORRUPT, TMK_DATA_LOSS, "; restore it from a backup"},
        {SQLITE_NOTADB, TMK_FAILED_PRECONDITION, ", so it is not a Telemark store; check --store"},
        {SQLITE_CANTOPEN, TMK_PERMISSION_DENIED, "; check its permissions and its folder's"},
        {SQLITE_READONLY, TMK_PERMISSION_DENIED, "; check its permissions and its folder's"},
        {0, TMK_UNAVAILABLE, ""},
    };
    /* SQLite says "full" for neither a quota, nor a sync, nor the -shm file. */
    int cause = result == SQLITE_IOERR ? sqlite3_system_errno(db->handle) : 0;
    const char *message = (sqlite3_errcode(db->handle) == result) ? sqlite3_errmsg(db->handle)
                                                                  : sqlite3_errstr(result);
    if (cause == ENOSPC || cause == EDQUOT) {
        result = SQLITE_FULL;
        message = g_strerror(cause);
    }
    size_t i = 0;
    while (meanings[i].result != 0 && meanings[i].result != result) {
        i++;
    }
    tmk_db_fail(db, g_error_new(TMK_ERROR, (int)meanings[i].code, "store '%s': %s%s", db->path,
                                message, meanings[i].mend));
    return false;
}

void tmk_db_warn(tmk_db *db, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *warning = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (db->warnings->len < MAX_WARNINGS &&
        !g_ptr_array_find_with_equal_func(db->warnings, warning, g_str_equal, NULL)) {
        g_ptr_array_add(db->warnings, g_steal_pointer(&warning));
    }
}

GPtrArray *tmk_db_take_warnings(tmk_db *db)
{
    GPtrArray *warnings = db->warnings;
    db->warnings = g_ptr_array_new_with_free_func(g_free);
    return warnings;
}

static int bind_param(sqlite3_stmt *statement, int index, const tmk_param *param)
{
    switch (param->type) {
    case SQLITE_INTEGER:
        return sqlite3_bind_int64(statement, index, param->integer);
    case SQLITE_TEXT:
        return sqlite3_bind_text(statement, index, param->data, -1, SQLITE_STATIC);
    case SQLITE_BLOB: /* A NULL pointer would bind NULL. */
        return sqlite3_bind_blob64(statement, index, param->size > 0 ? param->data : "",
                                   param->size, SQLITE_STATIC);
    default:
        return sqlite3_bind_null(statement, index);
    }
}

tmk_rows *tmk_db_query_with(tmk_db *db, const char *sql, const tmk_param *params)
{
    if (db->error != NULL) {
        return NULL;
    }
    sqlite3_stmt *statement = g_hash_table_lookup(db->statements, sql);
    if (statement == NULL) {
        int result =
            sqlite3_prepare_v3(db->handle, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL);
        if (!tmk_db_result(db, result)) {
            return NULL;
        }
        g_hash_table_insert(db->statements, (char *)sql, statement);
    }
    for (int i = 0; params[i].type != 0; i++) {
        tmk_db_result(db, bind_param(statement, i + 1, &params[i]));
    }
    return statement;
}

bool tmk_db_next(tmk_db *db, tmk_rows *rows)
{
    if (db->error != NULL) {
        return false;
    }
    int result = sqlite3_step(rows);
    return tmk_db_result(db, result) && result == SQLITE_ROW;
}

void tmk_rows_end(tmk_rows *rows)
{
    sqlite3_reset(rows);
}

int64_t tmk_db_run_with(tmk_db *db, const char *sql, const tmk_param *params)
{
    g_autoptr(tmk_rows) rows = tmk_db_query_with(db, sql, params);
    if (!tmk_db_next(db, rows)) {
        return 0;
    }
    int64_t value = sqlite3_column_int64(rows, 0);
    while (tmk_db_next(db, rows)) {
    }
    return value;
}

void tmk_db_script(tmk_db *db, const char *sql)
{
    if (db->error == NULL) {
        tmk_db_result(db, sqlite3_exec(db->handle, sql, NULL, NULL, NULL));
    }
}

tmk_reader tmk_rows_blob(tmk_rows *rows, int column)
{
    const void *data = sqlite3_column_blob(rows, column);
    return tmk_reader_over(data, (size_t)sqlite3_column_bytes(rows, column));
}

const char *tmk_rows_text(tmk_rows *rows, int column)
{
    const unsigned char *text = sqlite3_column_text(rows, column);
    return text != NULL ? (const char *)text : "";
}
