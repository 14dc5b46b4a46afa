/* A connection to a store, with cached statements and a sticky error: after one call fails the rest
 * do nothing, so a run of statements needs a single tmk_db_check at its end.
 *
 * Threads: one at a time. */
#pragma once

#include "base/error.h"
#include "schema/bytes.h"

#include <sqlite3.h>

typedef struct tmk_db tmk_db;

enum {
    TMK_DB_BUSY_TIMEOUT_MS = 5000
};

/* `flags` are SQLite's. With no `path` it is a temporary database, which spills to a file. */
tmk_db *tmk_db_open(const char *path, int flags, GError **error);

/* Over a connection that stays its owner's, who can close it only after tmk_db_drop_statements. */
tmk_db *tmk_db_borrow(sqlite3 *handle);
void tmk_db_drop_statements(tmk_db *db);

void tmk_db_close(tmk_db *db);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_db, tmk_db_close)

sqlite3 *tmk_db_handle(const tmk_db *db);
const char *tmk_db_path(const tmk_db *db);

bool tmk_db_ok(const tmk_db *db);

/* Hands over the error, if there is one, and makes the connection usable again. */
bool tmk_db_check(tmk_db *db, GError **error);

/* Takes `error` as the sticky error, unless there is one already. */
void tmk_db_fail(tmk_db *db, GError *error);

/* Likewise for the result code of a call on the handle. False unless it means success. */
bool tmk_db_result(tmk_db *db, int result);

/* Something that the user should hear of, but that does not stop the work. Repeats are dropped. */
void tmk_db_warn(tmk_db *db, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The warnings since the last call, as strings. The caller owns the array. */
GPtrArray *tmk_db_take_warnings(tmk_db *db);

/* See damage.h. Only the writer's connection has one. */
typedef struct tmk_damage tmk_damage;
void tmk_db_set_damage(tmk_db *db, tmk_damage *damage);
tmk_damage *tmk_db_damage(const tmk_db *db);

/* A parameter. Texts and blobs are borrowed until the statement is done with. */
typedef struct {
    int type; /* SQLITE_INTEGER, _TEXT, _BLOB or _NULL; 0 ends the list. */
    int64_t integer;
    const void *data;
    size_t size;
} tmk_param;

#define TMK_INT(value) ((tmk_param){.type = SQLITE_INTEGER, .integer = (int64_t)(value)})
#define TMK_TEXT(text) ((tmk_param){.type = SQLITE_TEXT, .data = (text)})
#define TMK_BLOB(bytes, count) ((tmk_param){.type = SQLITE_BLOB, .data = (bytes), .size = (count)})
#define TMK_NULL ((tmk_param){.type = SQLITE_NULL})
#define TMK_PARAMS(...) ((const tmk_param[]){__VA_ARGS__ __VA_OPT__(, ){0}})

/* A statement being stepped through. */
typedef sqlite3_stmt tmk_rows;
void tmk_rows_end(tmk_rows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_rows, tmk_rows_end)

/* In these, `sql` is a literal, because it is cached by address. End its rows before it runs again.
 */
#define tmk_db_query(db, sql, ...) tmk_db_query_with(db, sql, TMK_PARAMS(__VA_ARGS__))
tmk_rows *tmk_db_query_with(tmk_db *db, const char *sql, const tmk_param *params);
bool tmk_db_next(tmk_db *db, tmk_rows *rows);

/* Runs a statement to its end. Gives the first column of its first row, or 0. */
#define tmk_db_run(db, sql, ...) tmk_db_run_with(db, sql, TMK_PARAMS(__VA_ARGS__))
int64_t tmk_db_run_with(tmk_db *db, const char *sql, const tmk_param *params);

/* Several statements, uncached. */
void tmk_db_script(tmk_db *db, const char *sql);

/* These are valid until the next row. */
tmk_reader tmk_rows_blob(tmk_rows *rows, int column);
const char *tmk_rows_text(tmk_rows *rows, int column); /* "" for NULL. */
