#include "query/cli/output.h"

#include "base/log.h"
#include "query/cli/printer_table.h"
#include "query/cli/terminal.h"

#include <unistd.h>

enum {
    WRITE_AT_BYTES = 64 << 10
};

const char *const tmk_format_names[] = {"table", "csv", "json", NULL};

static const tmk_printer *const printers[] = {
    [TMK_FORMAT_TABLE] = &tmk_printer_table,
    [TMK_FORMAT_CSV] = &tmk_printer_csv,
    [TMK_FORMAT_JSON] = &tmk_printer_json,
    [TMK_FORMAT_JSON_LINES] = &tmk_printer_json_lines,
};

struct tmk_output {
    const tmk_printer *printer;
    void *state; /* NULL until the columns are known. */
    GString *pending;
    size_t columns, rows;
};

tmk_format tmk_format_of(const tmk_options *options)
{
    return (tmk_format)tmk_options_int(options, "format");
}

tmk_output *tmk_output_new(tmk_format format)
{
    tmk_output *output = g_new0(tmk_output, 1);
    output->printer = printers[format];
    output->pending = g_string_new(NULL);
    return output;
}

void tmk_output_free(tmk_output *output)
{
    g_clear_pointer(&output->state, output->printer->release);
    g_string_free(output->pending, TRUE);
    g_free(output);
}

void *tmk_output_begin(const tmk_printer *printer, Telemark__V1__Column *const *columns,
                       size_t count, GString *out)
{
    return printer == &tmk_printer_csv && isatty(STDOUT_FILENO)
               ? tmk_printer_csv_begin_escaped(columns, count, tmk_terminal_escape, out)
               : printer->begin(columns, count, out);
}

void tmk_output_describe(tmk_output *output, const Telemark__V1__SqlResponse *part)
{
    if (output->state == NULL) {
        output->columns = part->n_columns;
        output->state =
            tmk_output_begin(output->printer, part->columns, part->n_columns, output->pending);
    }
    for (size_t i = 0; i < part->n_units && output->printer->add_unit != NULL; i++) {
        output->printer->add_unit(output->state, part->units[i]);
    }
    for (size_t i = 0; i < part->n_warnings; i++) {
        tmk_log_warn("%s", part->warnings[i]);
    }
}

bool tmk_output_add_row(tmk_output *output, const Telemark__V1__Row *row, GError **error)
{
    output->printer->add_row(output->state, row, output->pending);
    output->rows++;
    return output->pending->len < WRITE_AT_BYTES || tmk_stdout_write(output->pending, error);
}

bool tmk_output_add_part(const Telemark__V1__SqlResponse *part, void *output, GError **error)
{
    tmk_output_describe(output, part);
    for (size_t i = 0; i < part->n_rows; i++) {
        if (!tmk_output_add_row(output, part->rows[i], error)) {
            return false;
        }
    }
    return tmk_stdout_write(((tmk_output *)output)->pending, error);
}

void tmk_output_set_columns(tmk_output *output, const tmk_output_column *columns, size_t count)
{
    g_autofree Telemark__V1__Column *described = g_new(Telemark__V1__Column, count);
    g_autofree Telemark__V1__Column **pointers = g_new(Telemark__V1__Column *, count);
    for (size_t i = 0; i < count; i++) {
        telemark__v1__column__init(&described[i]);
        described[i].name = (char *)columns[i].name;
        described[i].meaning = columns[i].meaning;
        pointers[i] = &described[i];
    }
    tmk_output_describe(output,
                        &(Telemark__V1__SqlResponse){.n_columns = count, .columns = pointers});
}

bool tmk_output_add_values(tmk_output *output, const Telemark__V1__Value *values, GError **error)
{
    g_autofree Telemark__V1__Value **pointers = g_new(Telemark__V1__Value *, output->columns);
    for (size_t i = 0; i < output->columns; i++) {
        pointers[i] = (Telemark__V1__Value *)&values[i];
    }
    return tmk_output_add_row(
        output, &(Telemark__V1__Row){.n_values = output->columns, .values = pointers}, error);
}

bool tmk_output_flush(tmk_output *output, GError **error)
{
    if (output->state != NULL && output->printer->flush != NULL) {
        output->printer->flush(output->state, output->pending);
    }
    return tmk_stdout_write(output->pending, error);
}

bool tmk_output_finish(tmk_output *output, GError **error)
{
    if (output->state != NULL && output->printer->end != NULL) {
        output->printer->end(output->state, output->pending);
    }
    return tmk_output_flush(output, error);
}

size_t tmk_output_rows(const tmk_output *output)
{
    return output->rows;
}

bool tmk_output_query(tmk_target *target, const tmk_sql *sql, tmk_format format, size_t *rows,
                      GError **error)
{
    g_autoptr(tmk_output) output = tmk_output_new(format);
    if (!tmk_target_query(target, sql, tmk_output_add_part, output, error)) {
        return false;
    }
    if (rows != NULL) {
        *rows = output->rows;
    }
    return tmk_output_finish(output, error);
}
