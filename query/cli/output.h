/* Prints one result as it arrives, so that memory does not grow with it. */
#pragma once

#include "query/cli/target.h"
#include "query/results/printer.h"

/* The first three are the values of --format. */
typedef enum {
    TMK_FORMAT_TABLE,
    TMK_FORMAT_CSV,
    TMK_FORMAT_JSON,
    TMK_FORMAT_JSON_LINES /* An object a line and no array: for a result with no end. */
} tmk_format;

extern const char *const tmk_format_names[];

tmk_format tmk_format_of(const tmk_options *options);

/* The printer's `begin`, for text that goes to stdout. */
void *tmk_output_begin(const tmk_printer *printer, Telemark__V1__Column *const *columns,
                       size_t count, GString *out);

typedef struct tmk_output tmk_output;

tmk_output *tmk_output_new(tmk_format format);
void tmk_output_free(tmk_output *output);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_output, tmk_output_free)

/* Takes a part's columns (the first time only) and units, logs its warnings, and leaves its rows.
 */
void tmk_output_describe(tmk_output *output, const Telemark__V1__SqlResponse *part);

/* Values past the described columns are left out. It may write to stdout. */
bool tmk_output_add_row(tmk_output *output, const Telemark__V1__Row *row, GError **error);

/* Both of the above: a tmk_result_sink whose data is the output. */
bool tmk_output_add_part(const Telemark__V1__SqlResponse *part, void *output, GError **error);

/* For a result that a command makes itself: its columns, and then a value for each, row by row. */
typedef struct {
    const char *name;
    Telemark__V1__Meaning meaning;
} tmk_output_column;
void tmk_output_set_columns(tmk_output *output, const tmk_output_column *columns, size_t count);
bool tmk_output_add_values(tmk_output *output, const Telemark__V1__Value *values, GError **error);

/* Writes the rows so far. More may follow. */
bool tmk_output_flush(tmk_output *output, GError **error);

/* Writes the rest. Without it a JSON array stays open, so half a result never passes for whole. */
bool tmk_output_finish(tmk_output *output, GError **error);

size_t tmk_output_rows(const tmk_output *output);

/* Runs `sql` and prints its result. Sets *rows, unless that is NULL, to how many it had. */
bool tmk_output_query(tmk_target *target, const tmk_sql *sql, tmk_format format, size_t *rows,
                      GError **error);
