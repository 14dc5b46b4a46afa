/* Tables for people. Rows are laid out a page at a time; a column widens if a later page needs it,
 * and never narrows. */
#include "query/cli/printer.h"

#include "query/cli/cells.h"
#include "query/cli/terminal.h"

#include <libsmartcols.h>
#include <math.h>

enum {
    PAGE_ROWS = 1000,
    PAGE_BYTES = 1 << 20,
    MAX_PADDED_WIDTH = 200 /* A wider cell widens its column on its own page alone. */
};

typedef struct {
    int width;
    bool has_numbers, has_text;
} column_state;

typedef struct {
    struct libscols_table *table;
    tmk_cells *cells;
    column_state *columns;
    size_t column_count, page_bytes;
} table_printer;

static void *begin(Telemark__V1__Column *const *columns, size_t count, GString *out G_GNUC_UNUSED)
{
    table_printer *printer = g_new0(table_printer, 1);
    printer->cells = tmk_cells_new(columns, count);
    printer->columns = g_new0(column_state, count);
    printer->column_count = count;
    printer->table = scols_new_table();
    scols_table_set_termforce(printer->table, SCOLS_TERMFORCE_NEVER); /* It would cut values. */
    scols_table_enable_noencoding(printer->table, true);
    scols_table_enable_colors(printer->table, tmk_terminal_has_colour());
    scols_table_set_column_separator(printer->table, "  ");
    for (size_t i = 0; i < count; i++) {
        g_autofree char *name = tmk_terminal_escape(columns[i]->name, -1);
        struct libscols_column *column = scols_table_new_column(printer->table, name, 0, 0);
        scols_cell_set_color(scols_column_get_header(column), "bold");
        printer->columns[i].width = tmk_terminal_text_width(name);
    }
    return printer;
}

static void add_unit(void *state, const Telemark__V1__CounterUnit *unit)
{
    tmk_cells_add_unit(((table_printer *)state)->cells, unit);
}

static void flush(void *state, GString *out)
{
    table_printer *printer = state;
    if (scols_table_is_empty(printer->table)) {
        return;
    }
    for (size_t i = 0; i < printer->column_count; i++) {
        const column_state *seen = &printer->columns[i];
        struct libscols_column *column = scols_table_get_column(printer->table, i);
        scols_column_set_flags(column, seen->has_numbers && !seen->has_text ? SCOLS_FL_RIGHT : 0);
        scols_column_set_whint(column, MIN(seen->width, MAX_PADDED_WIDTH));
    }
    g_autofree char *page = NULL;
    if (scols_print_table_to_string(printer->table, &page) != 0) {
        g_error("out of memory for a table");
    }
    g_string_append(out, page);
    g_string_append_c(out, '\n');
    scols_table_remove_lines(printer->table);
    scols_table_enable_noheadings(printer->table, true);
    printer->page_bytes = 0;
}

static void add_row(void *state, const Telemark__V1__Row *row, GString *out)
{
    table_printer *printer = state;
    struct libscols_line *line = scols_table_new_line(printer->table, NULL);
    size_t row_width = 0;
    for (size_t i = 0; i < printer->column_count; i++) {
        column_state *column = &printer->columns[i];
        char *text = tmk_cells_text(printer->cells, row, i);
        int width = tmk_terminal_text_width(text);
        bool is_number = !isnan(tmk_row_real(row, i));
        column->has_numbers |= is_number && !tmk_cells_is_time(printer->cells, row, i);
        column->has_text |= !is_number && !tmk_row_is_null(row, i);
        column->width = MAX(column->width, width);
        row_width += (size_t)(i + 1 < printer->column_count ? column->width : width);
        scols_line_refer_data(line, i, text);
    }
    printer->page_bytes += row_width;
    size_t rows = scols_table_get_nlines(printer->table);
    if (rows >= PAGE_ROWS || printer->page_bytes >= PAGE_BYTES) {
        flush(printer, out);
    }
}

static void release(void *state)
{
    table_printer *printer = state;
    scols_unref_table(printer->table);
    tmk_cells_free(printer->cells);
    g_free(printer->columns);
    g_free(printer);
}

const tmk_printer tmk_printer_table = {
    .begin = begin, .add_unit = add_unit, .add_row = add_row, .flush = flush, .release = release};
