#include "query/cli/live/sheet.h"

#include "query/cli/terminal.h"

enum {
    ITEM_GAP = 3,
    USUAL_COLOUR = 0x339af0
};

tmk_ink tmk_ink_of(const char *colour)
{
    return TMK_INK_COLOUR |
           (*colour == '#' ? g_ascii_strtoull(colour + 1, NULL, 16) & 0xffffff : USUAL_COLOUR);
}

static void clear_run(void *run)
{
    g_free(((tmk_sheet_run *)run)->text);
}

void tmk_sheet_init(tmk_sheet *sheet, int width, int height)
{
    *sheet = (tmk_sheet){width, height, .runs = g_array_new(FALSE, FALSE, sizeof(tmk_sheet_run))};
    g_array_set_clear_func(sheet->runs, clear_run);
}

void tmk_sheet_clear(tmk_sheet *sheet)
{
    g_array_unref(sheet->runs);
}

bool tmk_sheet_is_screen(const tmk_sheet *sheet)
{
    return sheet->height != TMK_SHEET_ENDLESS;
}

int tmk_sheet_rows_left(const tmk_sheet *sheet)
{
    return MAX(sheet->height - sheet->row, 0);
}

int tmk_sheet_measure(const char *text)
{
    g_autofree char *safe = tmk_terminal_escape(text, -1);
    return tmk_terminal_text_width(safe);
}

/* Takes `safe`. */
static void add_escaped(tmk_sheet *sheet, tmk_ink ink, char *safe)
{
    tmk_sheet_run run = {sheet->row, sheet->column, ink, safe};
    sheet->column += tmk_terminal_cut(safe, sheet->width - sheet->column);
    if (sheet->row < sheet->height && *safe != '\0') {
        g_array_append_val(sheet->runs, run);
    } else {
        g_free(safe);
    }
}

void tmk_sheet_add(tmk_sheet *sheet, tmk_ink ink, const char *text)
{
    add_escaped(sheet, ink, tmk_terminal_escape(text, -1));
}

void tmk_sheet_printf(tmk_sheet *sheet, tmk_ink ink, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    tmk_sheet_add(sheet, ink, text);
}

void tmk_sheet_field(tmk_sheet *sheet, tmk_ink ink, const char *text, int cells)
{
    g_autofree char *safe = tmk_terminal_escape(text, -1);
    add_escaped(sheet, ink, tmk_terminal_fit(safe, cells));
}

void tmk_sheet_end_line(tmk_sheet *sheet)
{
    sheet->row++;
    sheet->column = 0;
}

bool tmk_sheet_make_room(tmk_sheet *sheet, int cells, int end_row)
{
    if (sheet->column == 0) {
        return sheet->row < end_row;
    }
    if (sheet->column + ITEM_GAP + cells <= sheet->width) {
        sheet->column += ITEM_GAP;
        return true;
    }
    if (sheet->row + 1 >= end_row) {
        return false;
    }
    tmk_sheet_end_line(sheet);
    return true;
}

static void end_plain_line(GString *out)
{
    while (out->len > 0 && out->str[out->len - 1] == ' ') {
        g_string_truncate(out, out->len - 1);
    }
    g_string_append_c(out, '\n');
}

void tmk_sheet_append_plain(const tmk_sheet *sheet, GString *out)
{
    int row = 0;
    int column = 0;
    for (size_t i = 0; i < sheet->runs->len; i++) {
        const tmk_sheet_run *run = &g_array_index(sheet->runs, tmk_sheet_run, i);
        for (; row < run->row; row++, column = 0) {
            end_plain_line(out);
        }
        g_string_append_printf(out, "%*s%s", run->column - column, "", run->text);
        column = run->column + tmk_terminal_text_width(run->text);
    }
    end_plain_line(out);
}
