#include "query/sql/schema.h"

#include "query/sql/functions.h"
#include "query/sql/table.h"

/* SQLite knows no type for a column that a view computes. */
static const struct {
    const char *view, *column, *type;
} computed[] = {
    {"captures", "hosts", TMK_SQL_INT},
    {"captures", "outcomes", TMK_SQL_TEXT},
    {"captures", "saved", TMK_SQL_INT},
    {"conflicts", "kind", TMK_SQL_TEXT},
    {"conflicts", "reason", TMK_SQL_TEXT},
    {"conflicts", "shared", TMK_SQL_TEXT},
    {"forwarders", "held_hosts", TMK_SQL_INT},
    {"hosts", "state", TMK_SQL_TEXT},
    {"retention", "since_arrival", TMK_SQL_INT},
    {"retention", "since_ts", TMK_SQL_TIMESTAMP},
    {"store", "chunks", TMK_SQL_INT},
    {"store", "format", TMK_SQL_INT},
    {"store", "hosts", TMK_SQL_INT},
};

static const char *type_of(const char *view, sqlite3_stmt *statement, int column)
{
    for (size_t i = 0; i < G_N_ELEMENTS(computed); i++) {
        if (g_str_equal(computed[i].view, view) &&
            g_strcmp0(computed[i].column, sqlite3_column_name(statement, column)) == 0) {
            return computed[i].type;
        }
    }
    return sqlite3_column_decltype(statement, column);
}

static void visit_view(tmk_db *db, const char *name, tmk_schema_visitor visit, void *data)
{
    char *query = sqlite3_mprintf("SELECT * FROM \"%w\"", name);
    sqlite3_stmt *statement = NULL;
    tmk_db_result(db, sqlite3_prepare_v2(tmk_db_handle(db), query, -1, &statement, NULL));
    for (int i = 0; i < sqlite3_column_count(statement); i++) {
        visit(&(tmk_schema_row){"table", name, sqlite3_column_name(statement, i),
                                type_of(name, statement, i), "column"},
              data);
    }
    sqlite3_finalize(statement);
    sqlite3_free(query);
}

static void visit_table(const tmk_table *table, tmk_schema_visitor visit, void *data)
{
    for (int i = 0; i < table->column_count; i++) {
        const tmk_column *column = &table->columns[i];
        const char *role = column->use == TMK_AS_ARGUMENT ? "argument"
                           : column->hidden               ? "hidden"
                                                          : "column";
        visit(&(tmk_schema_row){"table", table->name, column->name, column->type, role}, data);
    }
}

void tmk_schema_visit(tmk_session *session, tmk_schema_visitor visit, void *data)
{
    g_autoptr(tmk_rows) views =
        tmk_db_query(session->db, "SELECT name FROM sqlite_schema WHERE type = 'view'"
                                  " AND name NOT GLOB 'tmk_*'");
    while (tmk_db_next(session->db, views)) {
        visit_view(session->db, tmk_rows_text(views, 0), visit, data);
    }
    for (const tmk_table *const *table = tmk_tables; *table != NULL; table++) {
        visit_table(*table, visit, data);
    }
    for (const tmk_function *function = tmk_functions; function->name != NULL; function++) {
        visit(&(tmk_schema_row){.kind = "function", .name = function->name}, data);
    }
}
