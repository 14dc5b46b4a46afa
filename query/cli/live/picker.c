#include "query/cli/live/picker.h"

#include "base/text.h"

enum {
    MAX_FILTER_BYTES = 200
};

void tmk_picker_init(tmk_picker *picker)
{
    *picker = (tmk_picker){.filter = g_string_new(NULL), .names = g_ptr_array_new()};
}

void tmk_picker_clear(tmk_picker *picker)
{
    g_string_free(picker->filter, TRUE);
    g_ptr_array_unref(picker->names);
}

bool tmk_picker_accepts(const tmk_picker *picker, const char *text)
{
    if (picker->filter->len == 0) {
        return true;
    }
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_autofree char *folded = g_utf8_casefold(valid, -1);
    g_autofree char *filter = g_utf8_casefold(picker->filter->str, -1);
    g_auto(GStrv) words = g_strsplit(filter, " ", -1);
    for (char **word = words; *word != NULL; word++) {
        g_autofree char *pattern = g_strconcat("*", *word, "*", NULL);
        if (strstr(folded, *word) == NULL && !tmk_glob_match(pattern, folded)) {
            return false;
        }
    }
    return true;
}

const char *tmk_picker_chosen(const tmk_picker *picker)
{
    return picker->cursor < (int)picker->names->len ? picker->names->pdata[picker->cursor] : NULL;
}

static void move_to(tmk_picker *picker, int cursor)
{
    picker->cursor = MAX(MIN(cursor, (int)picker->names->len - 1), 0);
}

void tmk_picker_set(tmk_picker *picker, GPtrArray *names, int rows)
{
    guint found = 0;
    if (picker->is_pinned && tmk_picker_chosen(picker) != NULL) {
        g_ptr_array_find_with_equal_func(names, tmk_picker_chosen(picker), g_str_equal, &found);
    }
    g_ptr_array_unref(picker->names);
    picker->names = names;
    picker->rows = MIN(MAX(rows, 1), (int)names->len);
    move_to(picker, (int)found);
    picker->first = MAX(MIN(picker->first, picker->cursor), picker->cursor - picker->rows + 1);
    picker->first = MAX(MIN(picker->first, (int)names->len - picker->rows), 0);
}

static bool type(tmk_picker *picker, gunichar key)
{
    GString *filter = picker->filter;
    if (key == TMK_KEY_ENTER) {
        picker->is_typing = false;
    } else if (key == TMK_KEY_BACKSPACE) {
        const char *last = g_utf8_find_prev_char(filter->str, filter->str + filter->len);
        g_string_truncate(filter, last != NULL ? (size_t)(last - filter->str) : 0);
    } else if (key < TMK_KEY_UP && g_unichar_isprint(key)) {
        if (filter->len < MAX_FILTER_BYTES) {
            g_string_append_unichar(filter, key);
        }
    } else {
        return false;
    }
    return true;
}

bool tmk_picker_press(tmk_picker *picker, gunichar key)
{
    if (picker->is_typing && type(picker, key)) {
        return true;
    }
    if (key == '/' || (key == TMK_KEY_ESCAPE && (picker->is_typing || picker->filter->len > 0))) {
        picker->is_typing = key == '/';
        g_string_truncate(picker->filter, 0);
        return true;
    }
    int all = (int)picker->names->len;
    const int moves[][2] = {
        {TMK_KEY_UP, -1},  {'k', -1}, {TMK_KEY_PAGE_UP, -picker->rows},  {TMK_KEY_HOME, -all},
        {TMK_KEY_DOWN, 1}, {'j', 1},  {TMK_KEY_PAGE_DOWN, picker->rows}, {TMK_KEY_END, all}};
    for (size_t i = 0; i < G_N_ELEMENTS(moves); i++) {
        if ((gunichar)moves[i][0] == key) {
            move_to(picker, picker->cursor + moves[i][1]);
            picker->is_pinned = true;
            return true;
        }
    }
    return false;
}

void tmk_picker_draw_filter(const tmk_picker *picker, tmk_sheet *sheet)
{
    if (picker->is_typing || picker->filter->len > 0) {
        tmk_sheet_printf(sheet, TMK_INK_BOLD, "  /%s%s", picker->filter->str,
                         picker->is_typing ? "_" : "");
        tmk_sheet_printf(sheet, TMK_INK_PLAIN, " (%u)", picker->names->len);
    }
}

tmk_ink tmk_picker_draw_cursor(const tmk_picker *picker, int index, tmk_sheet *sheet)
{
    if (!tmk_sheet_is_screen(sheet)) {
        return TMK_INK_PLAIN;
    }
    tmk_sheet_add(sheet, TMK_INK_BOLD, index == picker->cursor ? ">" : " ");
    return index == picker->cursor ? TMK_INK_REVERSE : TMK_INK_PLAIN;
}
