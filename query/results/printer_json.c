/* JSON: an object for each row, on a line of its own, in an array or not. */
#include "query/results/printer.h"

#include "base/json.h"

typedef struct {
    GStrv keys;
    GString *text; /* Scratch. */
    bool has_rows;
} json_printer;

static void *begin(Telemark__V1__Column *const *columns, size_t count, GString *out G_GNUC_UNUSED)
{
    json_printer *printer = g_new0(json_printer, 1);
    printer->keys = tmk_printer_distinct_names(columns, count);
    printer->text = g_string_new(NULL);
    return printer;
}

static void write_value(json_printer *printer, tmk_json_writer *json,
                        const Telemark__V1__Value *value)
{
    switch (value->kind_case) {
    case TELEMARK__V1__VALUE__KIND__NOT_SET:
        tmk_json_null(json);
        break;
    case TELEMARK__V1__VALUE__KIND_INTEGER:
        tmk_json_int(json, value->integer);
        break;
    case TELEMARK__V1__VALUE__KIND_REAL:
        tmk_json_double(json, value->real);
        break;
    default:
        tmk_value_append(g_string_truncate(printer->text, 0), value);
        tmk_json_string_sized(json, printer->text->str, printer->text->len);
    }
}

static void write_object(json_printer *printer, const Telemark__V1__Row *row, GString *out)
{
    tmk_json_writer json = {.out = out};
    tmk_json_begin_object(&json);
    for (size_t i = 0; printer->keys[i] != NULL; i++) {
        tmk_json_key(&json, printer->keys[i]);
        write_value(printer, &json, tmk_row_value(row, i));
    }
    tmk_json_end_object(&json);
}

static void add_element(void *state, const Telemark__V1__Row *row, GString *out)
{
    json_printer *printer = state;
    g_string_append(out, printer->has_rows ? ",\n" : "[");
    printer->has_rows = true;
    write_object(printer, row, out);
}

static void end_array(void *state, GString *out)
{
    g_string_append(out, ((json_printer *)state)->has_rows ? "]\n" : "[]\n");
}

static void add_line(void *state, const Telemark__V1__Row *row, GString *out)
{
    write_object(state, row, out);
    g_string_append_c(out, '\n');
}

static void release(void *state)
{
    json_printer *printer = state;
    g_strfreev(printer->keys);
    g_string_free(printer->text, TRUE);
    g_free(printer);
}

const tmk_printer tmk_printer_json = {
    .begin = begin, .add_row = add_element, .end = end_array, .release = release};

const tmk_printer tmk_printer_json_lines = {
    .begin = begin, .add_row = add_line, .release = release};
