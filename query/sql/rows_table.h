/* A table-valued function that computes all its rows when it starts. It gives only its columns,
 * which are TMK_PLAIN or TMK_AS_ARGUMENT, and `fill`:
 *
 *     static bool fill(const tmk_arguments *arguments, tmk_table_rows *rows, GError **error)
 *     {
 *         tmk_table_rows_add(rows);
 *         tmk_table_rows_text(rows, NAME, "commit");
 *         return true;
 *     }
 *
 *     const tmk_table tmk_table_names = {
 *         .name = "names", .example = "names(ago('10m'))", TMK_ROWS_TABLE(columns, fill)};
 *
 * The rows depend on the arguments alone: a join that repeats them gets the same rows again with no
 * new call. They come out in the order in which they were added. `fill` need not check the
 * connection's sticky error. */
#pragma once

#include "query/sql/arguments.h"

typedef struct tmk_table_rows tmk_table_rows;

typedef struct tmk_rows_source {
    bool (*fill)(const tmk_arguments *arguments, tmk_table_rows *rows, GError **error);
} tmk_rows_source;

#define TMK_ROWS_TABLE(its_columns, its_fill)                                                      \
    .columns = (its_columns), .column_count = G_N_ELEMENTS(its_columns),                           \
    .rows_source = &(const tmk_rows_source){its_fill}, .open = tmk_rows_table_open,                \
    .close = tmk_rows_table_close, .start = tmk_rows_table_start, .next = tmk_rows_table_next,     \
    .column = tmk_rows_table_column, .identity = tmk_rows_table_identity

/* Starts a row whose cells are all NULL. */
void tmk_table_rows_add(tmk_table_rows *rows);
size_t tmk_table_rows_count(const tmk_table_rows *rows);

/* Each sets a cell of the newest row. Text is copied. NaN and a null pointer give NULL. */
void tmk_table_rows_int(tmk_table_rows *rows, int column, int64_t value);
void tmk_table_rows_real(tmk_table_rows *rows, int column, double value);
void tmk_table_rows_text(tmk_table_rows *rows, int column, const char *text);
void tmk_table_rows_printf(tmk_table_rows *rows, int column, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* For TMK_ROWS_TABLE. */
void *tmk_rows_table_open(tmk_session *session, const tmk_table *table);
void tmk_rows_table_close(void *cursor);
void tmk_rows_table_start(void *cursor, const tmk_filter *filter);
bool tmk_rows_table_next(void *cursor);
void tmk_rows_table_column(void *cursor, int column, sqlite3_context *result);
uint64_t tmk_rows_table_identity(void *cursor);
