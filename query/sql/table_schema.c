/* `schema`: the tables, columns and functions that there are. */
#include "query/sql/schema.h"

#include "query/sql/functions.h"
#include "query/sql/table.h"

static void clear_row(void *data)
{
    tmk_schema_row *row = data;
    g_free(row->name);
    g_free(row->column);
    g_free(row->type);
}

static void add_row(GArray *rows, const char *kind, const char *name, const char *column,
                    const char *type)
{
    tmk_schema_row row = {kind, g_strdup(name), g_strdup(column), g_strdup(type)};
    g_array_append_val(rows, row);
}

static void add_view(tmk_db *db, GArray *rows, const char *name)
{
    char *query = sqlite3_mprintf("SELECT * FROM \"%w\"", name);
    sqlite3_stmt *statement = NULL;
    tmk_db_result(db, sqlite3_prepare_v2(tmk_db_handle(db), query, -1, &statement, NULL));
    for (int i = 0; i < sqlite3_column_count(statement); i++) {
        add_row(rows, "table", name, sqlite3_column_name(statement, i),
                sqlite3_column_decltype(statement, i));
    }
    sqlite3_finalize(statement);
    sqlite3_free(query);
}

GArray *tmk_schema_list(tmk_session *session)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(tmk_schema_row));
    g_array_set_clear_func(rows, clear_row);
    g_autoptr(tmk_rows) views =
        tmk_db_query(session->db, "SELECT name FROM sqlite_schema WHERE type = 'view'"
                                  " AND name NOT GLOB 'tmk_*'");
    while (tmk_db_next(session->db, views)) {
        add_view(session->db, rows, tmk_rows_text(views, 0));
    }
    for (const tmk_table *const *table = tmk_tables; *table != NULL; table++) {
        for (int i = 0; i < (*table)->column_count; i++) {
            add_row(rows, "table", (*table)->name, (*table)->columns[i].name,
                    (*table)->columns[i].type);
        }
    }
    for (const tmk_function *function = tmk_functions; function->name != NULL; function++) {
        add_row(rows, "function", function->name, NULL, NULL);
    }
    return rows;
}

static const tmk_column columns[] = {
    {.name = "kind", .type = TMK_SQL_TEXT},
    {.name = "name", .type = TMK_SQL_TEXT},
    {.name = "column", .type = TMK_SQL_TEXT},
    {.name = "type", .type = TMK_SQL_TEXT},
};

typedef struct {
    GArray *rows;
    size_t rows_read;
} schema_cursor;

static void *open_schema(tmk_session *session, const tmk_table *table)
{
    (void)table;
    schema_cursor *cursor = g_new0(schema_cursor, 1);
    cursor->rows = tmk_schema_list(session);
    return cursor;
}

static void close_schema(void *cursor)
{
    g_array_unref(((schema_cursor *)cursor)->rows);
    g_free(cursor);
}

static void start(void *cursor, const tmk_filter *filter)
{
    (void)filter;
    ((schema_cursor *)cursor)->rows_read = 0;
}

static bool next(void *data)
{
    schema_cursor *cursor = data;
    return cursor->rows_read++ < cursor->rows->len;
}

static void column(void *data, int which, sqlite3_context *result)
{
    const schema_cursor *cursor = data;
    const tmk_schema_row *row = &g_array_index(cursor->rows, tmk_schema_row, cursor->rows_read - 1);
    const char *texts[] = {row->kind, row->name, row->column, row->type};
    sqlite3_result_text(result, texts[which], -1, SQLITE_TRANSIENT);
}

static uint64_t identity(void *cursor)
{
    return ((schema_cursor *)cursor)->rows_read;
}

const tmk_table tmk_table_schema = {
    .name = "schema",
    .columns = columns,
    .column_count = G_N_ELEMENTS(columns),
    .open = open_schema,
    .close = close_schema,
    .start = start,
    .next = next,
    .column = column,
    .identity = identity,
};
