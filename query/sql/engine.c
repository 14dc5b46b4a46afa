#include "query/sql/engine.h"

#include "query/sql/guard.h"
#include "query/sql/result.h"
#include "storage/format.h"

#include <stdatomic.h>

enum {
    STEPS_BETWEEN_CHECKS = 10000
};

struct tmk_engine {
    tmk_session *session;
    tmk_guard *guard;
    atomic_bool interrupted; /* sqlite3_interrupt alone is forgotten between statements. */
};

static int check_interrupted(void *engine)
{
    return ((tmk_engine *)engine)->interrupted;
}

tmk_engine *tmk_engine_open(const char *path, GError **error)
{
    tmk_db *db = tmk_format_open_reader(path, error);
    if (db == NULL) {
        return NULL;
    }
    tmk_db_script(db, "PRAGMA cache_size = -8192");
    g_autoptr(tmk_engine) engine = g_new0(tmk_engine, 1);
    engine->session = tmk_session_new(db);
    engine->guard = tmk_guard_new(engine->session);
    sqlite3_progress_handler(tmk_db_handle(db), STEPS_BETWEEN_CHECKS, check_interrupted, engine);
    return tmk_db_check(db, error) ? g_steal_pointer(&engine) : NULL;
}

void tmk_engine_close(tmk_engine *engine)
{
    tmk_session_free(engine->session);
    tmk_guard_free(engine->guard);
    g_free(engine);
}

void tmk_engine_interrupt(tmk_engine *engine)
{
    engine->interrupted = true;
    sqlite3_interrupt(tmk_db_handle(engine->session->db));
}

static int bind_value(sqlite3_stmt *statement, int index, const Telemark__V1__Value *value)
{
    switch (value->kind_case) {
    case TELEMARK__V1__VALUE__KIND_INTEGER:
        return sqlite3_bind_int64(statement, index, value->integer);
    case TELEMARK__V1__VALUE__KIND_REAL:
        return sqlite3_bind_double(statement, index, value->real);
    case TELEMARK__V1__VALUE__KIND_TEXT:
        return sqlite3_bind_text(statement, index, value->text, -1, SQLITE_STATIC);
    case TELEMARK__V1__VALUE__KIND_BLOB:
        return sqlite3_bind_blob64(statement, index,
                                   value->blob.len > 0 ? (char *)value->blob.data : "",
                                   value->blob.len, SQLITE_STATIC);
    case TELEMARK__V1__VALUE__KIND_RAW_TEXT:
        return sqlite3_bind_text64(statement, index,
                                   value->raw_text.len > 0 ? (char *)value->raw_text.data : "",
                                   value->raw_text.len, SQLITE_STATIC, SQLITE_UTF8);
    default:
        return sqlite3_bind_null(statement, index);
    }
}

static bool bind_parameters(tmk_db *db, sqlite3_stmt *statement,
                            const Telemark__V1__SqlRequest *request, GError **error)
{
    int wanted = sqlite3_bind_parameter_count(statement);
    if (request->n_parameters < (size_t)wanted) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "the query has %d parameters and was given %zu; give a value for each",
                        wanted, request->n_parameters);
    }
    for (int i = 0; i < wanted; i++) {
        tmk_db_result(db, bind_value(statement, i + 1, request->parameters[i]));
    }
    return tmk_db_check(db, error);
}

static bool explain(tmk_db *db, int code, GError **error)
{
    if (!tmk_db_check(db, error)) { /* One of our tables failed, and knows better why. */
        return false;
    }
    const char *message = sqlite3_errmsg(tmk_db_handle(db));
    switch (code) {
    case SQLITE_ERROR:
    case SQLITE_MISMATCH:
        return tmk_fail(error, TMK_INVALID_ARGUMENT, "%s", message);
    case SQLITE_AUTH:
        return tmk_fail(error, TMK_PERMISSION_DENIED, "%s: SQL here can only read the store",
                        message);
    case SQLITE_NOMEM:
    case SQLITE_TOOBIG:
    case SQLITE_FULL:
        return tmk_fail(error, TMK_RESOURCE_EXHAUSTED,
                        "the query needs more memory or space than it may have (%s); narrow its "
                        "time range, or group with series",
                        message);
    default:
        tmk_db_result(db, code);
        return tmk_db_check(db, error);
    }
}

static bool stream_rows(tmk_engine *engine, sqlite3_stmt *statement, tmk_result_sink sink,
                        void *data, GError **error)
{
    g_autoptr(tmk_result) result = tmk_result_new(engine->session, statement, sink, data);
    int code;
    while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
        if (!tmk_result_add_row(result, error)) {
            return false;
        }
    }
    return code == SQLITE_DONE ? tmk_result_send(result, error)
                               : explain(engine->session->db, code, error);
}

static bool run(tmk_engine *engine, const Telemark__V1__SqlRequest *request, tmk_result_sink sink,
                void *data, GError **error)
{
    /* The tables read the store with statements of their own, which must see one snapshot. */
    tmk_guard_run_trusted(engine->guard, "BEGIN");
    if (!tmk_db_check(engine->session->db, error)) {
        return false;
    }
    sqlite3_stmt *statement = tmk_guard_prepare(engine->guard, request->sql, error);
    bool done = statement != NULL &&
                bind_parameters(engine->session->db, statement, request, error) &&
                stream_rows(engine, statement, sink, data, error);
    sqlite3_finalize(statement);
    return done;
}

/* An interrupt may come at any moment, and the snapshot must still be let go. */
static void end_snapshot(tmk_engine *engine)
{
    tmk_db *db = engine->session->db;
    tmk_db_check(db, NULL);
    for (int attempt = 0; attempt < 8 && !sqlite3_get_autocommit(tmk_db_handle(db)); attempt++) {
        engine->interrupted = false;
        tmk_guard_run_trusted(engine->guard, "ROLLBACK");
        tmk_db_check(db, NULL);
    }
    g_ptr_array_unref(tmk_db_take_warnings(db));
    tmk_session_reset(engine->session);
}

bool tmk_engine_query(tmk_engine *engine, const Telemark__V1__SqlRequest *request,
                      tmk_result_sink sink, void *data, GError **error)
{
    engine->interrupted = false;
    tmk_session_reset(engine->session);
    g_autoptr(GError) failure = NULL;
    bool done = run(engine, request, sink, data, &failure);
    end_snapshot(engine);
    if (done) {
        return true;
    }
    if (g_error_matches(failure, TMK_ERROR, TMK_CANCELLED)) {
        return tmk_fail(error, TMK_CANCELLED, "the query was cancelled");
    }
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

bool tmk_engine_read(tmk_engine *engine, tmk_snapshot_reader read, const void *data, GError **error)
{
    engine->interrupted = false;
    tmk_session_reset(engine->session);
    tmk_guard_run_trusted(engine->guard, "BEGIN");
    bool done = read(engine->session, data, error);
    end_snapshot(engine);
    return done;
}
