/* CSV as in RFC 4180, with LF line ends. NULL is an empty field, and empty text is "". */
#include "query/results/printer.h"

typedef struct {
    size_t column_count;
    GString *text; /* Scratch. */
    tmk_text_escaper escape;
} csv_printer;

/* Apostrophes that are there already are looked past, so that a reader can take off exactly the
 * one that is added. */
static bool could_be_formula(const GString *text)
{
    const char *start = text->str + strspn(text->str, "' \n");
    /* strchr finds a NUL too, which a spreadsheet skips to reach what follows. */
    if (start == text->str + text->len || strchr("=+-@\t\r", *start) == NULL) {
        return false;
    }
    bool is_number = text->len > 1 && text->str[0] == '-' &&
                     strspn(text->str + 1, "0123456789.") == text->len - 1;
    return !is_number;
}

/* Semicolons and tabs too, because some spreadsheets split at them. */
static bool needs_quotes(const GString *text)
{
    return text->len == 0 || strcspn(text->str, ",;\t\"\r\n") < text->len;
}

static void append_text(csv_printer *printer, GString *out)
{
    GString *text = printer->text;
    if (could_be_formula(text)) {
        g_string_prepend_c(text, '\'');
    }
    if (printer->escape != NULL) {
        g_autofree char *safe = printer->escape(text->str, (gssize)text->len);
        g_string_assign(text, safe);
    }
    if (!needs_quotes(text)) {
        g_string_append_len(out, text->str, (gssize)text->len);
        return;
    }
    g_string_append_c(out, '"');
    for (size_t i = 0; i < text->len; i++) {
        if (text->str[i] == '"') {
            g_string_append_c(out, '"');
        }
        g_string_append_c(out, text->str[i]);
    }
    g_string_append_c(out, '"');
}

void *tmk_printer_csv_begin_escaped(Telemark__V1__Column *const *columns, size_t count,
                                    tmk_text_escaper escape, GString *out)
{
    csv_printer *printer = g_new(csv_printer, 1);
    *printer = (csv_printer){count, g_string_new(NULL), escape};
    g_auto(GStrv) names = tmk_printer_distinct_names(columns, count);
    for (size_t i = 0; i < count; i++) {
        g_string_assign(printer->text, names[i]);
        append_text(printer, out);
        g_string_append_c(out, i + 1 < count ? ',' : '\n');
    }
    return printer;
}

static void *begin(Telemark__V1__Column *const *columns, size_t count, GString *out)
{
    return tmk_printer_csv_begin_escaped(columns, count, NULL, out);
}

static void add_row(void *state, const Telemark__V1__Row *row, GString *out)
{
    csv_printer *printer = state;
    for (size_t i = 0; i < printer->column_count; i++) {
        const Telemark__V1__Value *value = tmk_row_value(row, i);
        if (value->kind_case == TELEMARK__V1__VALUE__KIND_INTEGER ||
            value->kind_case == TELEMARK__V1__VALUE__KIND_REAL) {
            tmk_value_append(out, value);
        } else if (!tmk_row_is_null(row, i) || printer->column_count == 1) {
            /* A lone NULL is written as text, because readers skip an empty line. */
            tmk_value_append(g_string_truncate(printer->text, 0), value);
            append_text(printer, out);
        }
        g_string_append_c(out, i + 1 < printer->column_count ? ',' : '\n');
    }
}

static void release(void *state)
{
    g_string_free(((csv_printer *)state)->text, TRUE);
    g_free(state);
}

const tmk_printer tmk_printer_csv = {.begin = begin, .add_row = add_row, .release = release};
