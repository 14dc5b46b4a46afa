/* JSON: an object for each row, on a line of its own, in an array or not. */
#include "query/results/printer.h"

#include "base/append.h"
#include "base/json.h"

typedef struct {
    GPtrArray *keys; /* Of GString: all that comes before each value. */
    GString *text;   /* Scratch. */
    bool has_rows;
} json_printer;

static void free_key(void *key)
{
    g_string_free(key, TRUE);
}

static void *begin(Telemark__V1__Column *const *columns, size_t count, GString *out G_GNUC_UNUSED)
{
    json_printer *printer = g_new0(json_printer, 1);
    printer->keys = g_ptr_array_new_with_free_func(free_key);
    g_auto(GStrv) names = tmk_printer_distinct_names(columns, count);
    for (size_t i = 0; i < count; i++) {
        GString *key = g_string_new(i > 0 ? "," : "");
        tmk_json_key(&(tmk_json_writer){.out = key}, names[i]);
        g_ptr_array_add(printer->keys, key);
    }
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
    case TELEMARK__V1__VALUE__KIND_TEXT:
        tmk_json_string(json, value->text);
        break;
    default:
        tmk_value_append(g_string_truncate(printer->text, 0), value);
        tmk_json_string_sized(json, printer->text->str, printer->text->len);
    }
}

static void write_object(json_printer *printer, const Telemark__V1__Row *row, GString *out)
{
    g_string_append_c(out, '{');
    for (guint i = 0; i < printer->keys->len; i++) {
        const GString *key = printer->keys->pdata[i];
        tmk_append(out, key->str, key->len);
        write_value(printer, &(tmk_json_writer){.out = out}, tmk_row_value(row, i));
    }
    g_string_append_c(out, '}');
}

static void add_element(void *state, const Telemark__V1__Row *row, GString *out)
{
    json_printer *printer = state;
    tmk_append(out, printer->has_rows ? ",\n" : "[", 1 + printer->has_rows);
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
    g_ptr_array_unref(printer->keys);
    g_string_free(printer->text, TRUE);
    g_free(printer);
}

const tmk_printer tmk_printer_json = {
    .begin = begin, .add_row = add_element, .end = end_array, .release = release};

const tmk_printer tmk_printer_json_lines = {
    .begin = begin, .add_row = add_line, .release = release};
