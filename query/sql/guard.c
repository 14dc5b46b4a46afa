#include "query/sql/guard.h"

#include "base/text.h"
#include "query/sql/functions.h"
#include "query/sql/schema.h"
#include "query/sql/statements.h"
#include "query/sql/table.h"

enum {
    MAX_SQL_BYTES = 1 << 20,
    MAX_VALUE_BYTES = 128 << 20
};

struct tmk_guard {
    tmk_session *session;
    GHashTable *functions;
    bool trusted;
};

static int authorize(void *data, int action, const char *first, const char *second,
                     const char *database, const char *view)
{
    (void)database, (void)view;
    const tmk_guard *guard = data;
    switch (action) {
    case SQLITE_SELECT:
    case SQLITE_READ:
    case SQLITE_RECURSIVE:
        return SQLITE_OK;
    case SQLITE_FUNCTION:
        return g_hash_table_contains(guard->functions, second) ? SQLITE_OK : SQLITE_DENY;
    case SQLITE_UPDATE: /* SQLite asks this, and writes nothing, on first use of a virtual table. */
        return strcmp(first, "sqlite_master") == 0 ? SQLITE_OK : SQLITE_DENY;
    default:
        return guard->trusted ? SQLITE_OK : SQLITE_DENY;
    }
}

static void list_functions(tmk_guard *guard)
{
    tmk_db *db = guard->session->db;
    g_autoptr(tmk_rows) rows = tmk_db_query(db, "PRAGMA function_list");
    while (tmk_db_next(db, rows)) {
        const char *name = tmk_rows_text(rows, 0);
        bool built_in = sqlite3_column_int(rows, 1);
        if (built_in && strcmp(name, "load_extension") != 0) {
            g_hash_table_add(guard->functions, g_strdup(name));
        }
    }
    for (const tmk_function *function = tmk_functions; function->name != NULL; function++) {
        g_hash_table_add(guard->functions, g_strdup(function->name));
    }
}

static void drop_other_modules(sqlite3 *handle)
{
    g_autoptr(GPtrArray) kept = g_ptr_array_new_null_terminated(16, NULL, TRUE);
    g_ptr_array_add(kept, "json_each");
    g_ptr_array_add(kept, "json_tree");
    for (const tmk_table *const *table = tmk_tables; *table != NULL; table++) {
        g_ptr_array_add(kept, (char *)(*table)->name);
    }
    sqlite3_drop_modules(handle, (const char **)kept->pdata);
}

tmk_guard *tmk_guard_new(tmk_session *session)
{
    tmk_guard *guard = g_new0(tmk_guard, 1);
    guard->session = session;
    guard->functions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    list_functions(guard);
    sqlite3 *handle = tmk_db_handle(session->db);
    drop_other_modules(handle);
    sqlite3_db_config(handle, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_limit(handle, SQLITE_LIMIT_ATTACHED, 0);
    sqlite3_limit(handle, SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES);
    sqlite3_set_authorizer(handle, authorize, guard);
    return guard;
}

void tmk_guard_free(tmk_guard *guard)
{
    g_hash_table_unref(guard->functions);
    g_free(guard);
}

void tmk_guard_run_trusted(tmk_guard *guard, const char *statement)
{
    guard->trusted = true;
    tmk_db_script(guard->session->db, statement);
    guard->trusted = false;
}

static bool mentions(const char *text, const char *word)
{
    g_autofree char *lower = g_ascii_strdown(text, -1);
    return strstr(lower, word) != NULL;
}

typedef struct {
    const char *what, *text;
    GStrvBuilder *names;
} name_search;

static void offer_name(const tmk_schema_row *row, void *data)
{
    const name_search *search = data;
    if (strcmp(search->what, row->kind) == 0) {
        g_strv_builder_add(search->names, row->name);
    } else if (strcmp(search->what, "column") == 0 && row->column != NULL &&
               mentions(search->text, row->name)) {
        g_strv_builder_add(search->names, row->column);
    }
}

/* The names of `what` ("table", "column" or "function") that the query could have meant. */
static GStrv names_of(tmk_guard *guard, const char *what, const char *text)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    tmk_schema_visit(guard->session, offer_name, &(name_search){what, text, names});
    if (strcmp(what, "function") == 0) {
        g_autofree void **functions = g_hash_table_get_keys_as_array(guard->functions, NULL);
        g_strv_builder_addv(names, (const char **)functions);
    }
    return g_strv_builder_end(names);
}

static void explain_unknown(tmk_guard *guard, const char *message, const char *text, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(message + strlen("no such "), ": ", 2);
    const char *word = parts[0] != NULL && parts[1] != NULL ? parts[1] : "";
    const char *dot = strrchr(word, '.');
    g_auto(GStrv) names = names_of(guard, parts[0] != NULL ? parts[0] : "", text);
    g_autofree char *nearest =
        tmk_suggest(dot != NULL ? dot + 1 : word, (const char *const *)names);
    g_autoptr(GArray) spaces = tmk_session_counter_spaces(guard->session, word);
    if (spaces->len > 0) {
        tmk_fail(error, TMK_INVALID_ARGUMENT,
                 "%s; that is a counter, so quote it: FROM samples WHERE name = '%s'", message,
                 word);
    } else if (nearest != NULL && g_ascii_strcasecmp(nearest, dot != NULL ? dot + 1 : word) != 0) {
        tmk_fail(error, TMK_INVALID_ARGUMENT, "%s; did you mean '%s'?", message, nearest);
    } else {
        tmk_fail(error, TMK_INVALID_ARGUMENT, "%s; SELECT * FROM schema lists what there is",
                 message);
    }
}

static void refuse(const char *cause, GError **error)
{
    tmk_fail(error, TMK_PERMISSION_DENIED, "%s: SQL here can only read the store; use SELECT",
             cause);
}

static void explain(tmk_guard *guard, int result, const char *text, GError **error)
{
    tmk_db *db = guard->session->db;
    g_autofree char *message = g_strdup(sqlite3_errmsg(tmk_db_handle(db)));
    if (result == SQLITE_AUTH || g_str_has_prefix(message, "not authorized") ||
        g_str_has_prefix(message, "cannot modify") ||
        g_str_has_suffix(message, "may not be modified")) {
        refuse(message, error);
    } else if (g_str_has_prefix(message, "no such ")) {
        explain_unknown(guard, message, text, error);
    } else if (result == SQLITE_ERROR || result == SQLITE_TOOBIG) {
        tmk_fail(error, TMK_INVALID_ARGUMENT, "%s", message);
    } else {
        tmk_db_result(db, result);
        tmk_db_check(db, error);
    }
}

/* Whether `rest` is more than spaces, comments and semicolons. */
static bool has_statement(sqlite3 *handle, const char *rest)
{
    sqlite3_stmt *statement = NULL;
    bool found =
        sqlite3_prepare_v2(handle, rest, -1, &statement, NULL) != SQLITE_OK || statement != NULL;
    sqlite3_finalize(statement);
    return found;
}

sqlite3_stmt *tmk_guard_prepare(tmk_guard *guard, const char *given, GError **error)
{
    if (strlen(given) > MAX_SQL_BYTES) {
        tmk_fail(error, TMK_INVALID_ARGUMENT, "a query may have at most %d bytes", MAX_SQL_BYTES);
        return NULL;
    }
    g_autofree char *text = g_strdup(given);
    tmk_statements_end_comments(text);
    sqlite3 *handle = tmk_db_handle(guard->session->db);
    sqlite3_stmt *statement = NULL;
    const char *rest = NULL;
    int result = sqlite3_prepare_v2(handle, text, -1, &statement, &rest);
    if (result != SQLITE_OK) {
        explain(guard, result, text, error);
    } else if (statement == NULL) {
        tmk_fail(error, TMK_INVALID_ARGUMENT, "the query is empty; try SELECT * FROM hosts");
    } else if (!sqlite3_stmt_readonly(statement)) {
        refuse("this statement writes", error);
    } else if (has_statement(handle, rest)) {
        tmk_fail(error, TMK_INVALID_ARGUMENT,
                 "a query is one statement, and more follows the first ';'; send them one by one");
    } else {
        return statement;
    }
    sqlite3_finalize(statement);
    return NULL;
}
