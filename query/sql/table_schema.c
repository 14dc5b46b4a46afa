/* `schema`: the tables, columns and functions that there are. */
#include "query/sql/rows_table.h"
#include "query/sql/schema.h"

enum {
    KIND,
    NAME,
    COLUMN,
    TYPE,
    ROLE
};

static const tmk_column columns[] = {
    [KIND] = {.name = "kind", .type = TMK_SQL_TEXT},
    [NAME] = {.name = "name", .type = TMK_SQL_TEXT},
    [COLUMN] = {.name = "column", .type = TMK_SQL_TEXT},
    [TYPE] = {.name = "type", .type = TMK_SQL_TEXT},
    [ROLE] = {.name = "role", .type = TMK_SQL_TEXT},
};

static void add_row(const tmk_schema_row *row, void *rows)
{
    tmk_table_rows_add(rows);
    tmk_table_rows_text(rows, KIND, row->kind);
    tmk_table_rows_text(rows, NAME, row->name);
    tmk_table_rows_text(rows, COLUMN, row->column);
    tmk_table_rows_text(rows, TYPE, row->type);
    tmk_table_rows_text(rows, ROLE, row->role);
}

static bool fill(const tmk_arguments *arguments, tmk_table_rows *rows, GError **error G_GNUC_UNUSED)
{
    tmk_schema_visit(arguments->session, add_row, rows);
    return true;
}

const tmk_table tmk_table_schema = {.name = "schema", TMK_ROWS_TABLE(columns, fill)};
