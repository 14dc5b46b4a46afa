/* Tables for people. Rows are laid out a page at a time; a column widens if a later page needs it,
 * and never narrows. */
#include "query/cli/printer_table.h"

#include "query/cli/cells.h"
#include "query/cli/terminal.h"

#include <math.h>

enum {
    GUTTER = 2,
    PAGE_ROWS = 1000,
    PAGE_BYTES = 1 << 20,
    MAX_PADDED_WIDTH = 200 /* A wider cell widens its column on its own page alone. */
};

typedef struct {
    size_t index; /* In the result. */
    int width;
    bool has_numbers, has_text;
} column_state;

typedef struct {
    tmk_cells *cells;
    column_state *columns;
    GPtrArray *page; /* The texts of its cells, row by row. The first page starts with the names. */
    bool has_names;
    size_t column_count, page_rows, page_bytes;
} table_printer;

void *tmk_printer_table_begin_some(Telemark__V1__Column *const *columns, size_t count,
                                   const tmk_shown_column *shown, size_t shown_count)
{
    table_printer *printer = g_new0(table_printer, 1);
    printer->cells = tmk_cells_new(columns, count);
    printer->columns = g_new0(column_state, shown_count);
    printer->column_count = shown_count;
    printer->page = g_ptr_array_new_with_free_func(g_free);
    printer->has_names = true;
    for (size_t i = 0; i < shown_count; i++) {
        char *name = tmk_terminal_escape(shown[i].title, -1);
        printer->columns[i].index = shown[i].index;
        printer->columns[i].width = tmk_terminal_text_width(name);
        g_ptr_array_add(printer->page, name);
    }
    return printer;
}

static void *begin(Telemark__V1__Column *const *columns, size_t count, GString *out G_GNUC_UNUSED)
{
    g_autofree tmk_shown_column *all = g_new(tmk_shown_column, count);
    for (size_t i = 0; i < count; i++) {
        all[i] = (tmk_shown_column){i, columns[i]->name};
    }
    return tmk_printer_table_begin_some(columns, count, all, count);
}

static void add_unit(void *state, const Telemark__V1__CounterUnit *unit)
{
    tmk_cells_add_unit(((table_printer *)state)->cells, unit);
}

static void append_spaces(GString *out, int count)
{
    g_string_set_size(out, out->len + (size_t)count);
    memset(out->str + out->len - count, ' ', (size_t)count);
}

static void append_row(const table_printer *printer, char *const *texts, bool bold, GString *out)
{
    int owed = 0; /* Spaces wait for a text, so that no line ends in them. */
    for (size_t i = 0; i < printer->column_count; i++) {
        const column_state *column = &printer->columns[i];
        int padding = column->width - tmk_terminal_text_width(texts[i]);
        int before = column->has_numbers && !column->has_text ? padding : 0;
        owed += before;
        if (*texts[i] != '\0') {
            append_spaces(out, owed);
            owed = 0;
            g_string_append(out, bold ? "\033[1m" : "");
            g_string_append(out, texts[i]);
            g_string_append(out, bold ? "\033[0m" : "");
        }
        owed += padding - before + GUTTER;
    }
    g_string_append_c(out, '\n');
}

static void flush(void *state, GString *out)
{
    table_printer *printer = state;
    if (printer->page_rows == 0) {
        return;
    }
    for (size_t first = 0; first < printer->page->len; first += printer->column_count) {
        bool bold = first == 0 && printer->has_names && tmk_terminal_has_colour();
        append_row(printer, (char **)printer->page->pdata + first, bold, out);
    }
    for (size_t i = 0; i < printer->column_count; i++) {
        printer->columns[i].width = MIN(printer->columns[i].width, MAX_PADDED_WIDTH);
    }
    g_ptr_array_set_size(printer->page, 0);
    printer->has_names = false;
    printer->page_rows = printer->page_bytes = 0;
}

static void add_row(void *state, const Telemark__V1__Row *row, GString *out)
{
    table_printer *printer = state;
    for (size_t i = 0; i < printer->column_count; i++) {
        column_state *column = &printer->columns[i];
        char *text = tmk_cells_text(printer->cells, row, column->index);
        int width = tmk_terminal_text_width(text);
        bool is_number = !isnan(tmk_row_real(row, column->index));
        column->has_numbers |= is_number && !tmk_cells_is_time(printer->cells, row, column->index);
        column->has_text |= !is_number && !tmk_row_is_null(row, column->index);
        column->width = MAX(column->width, width);
        printer->page_bytes += (size_t)(i + 1 < printer->column_count ? column->width : width);
        g_ptr_array_add(printer->page, text);
    }
    if (++printer->page_rows >= PAGE_ROWS || printer->page_bytes >= PAGE_BYTES) {
        flush(printer, out);
    }
}

static void release(void *state)
{
    table_printer *printer = state;
    g_ptr_array_unref(printer->page);
    tmk_cells_free(printer->cells);
    g_free(printer->columns);
    g_free(printer);
}

const tmk_printer tmk_printer_table = {
    .begin = begin, .add_unit = add_unit, .add_row = add_row, .flush = flush, .release = release};
