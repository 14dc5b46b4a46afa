/* A result as a table for people. */
#pragma once

#include "query/results/printer.h"

extern const tmk_printer tmk_printer_table;

/* In place of tmk_printer_table.begin, for a table of only some of the result's columns. */
typedef struct {
    size_t index;
    const char *title;
} tmk_shown_column;

void *tmk_printer_table_begin_some(Telemark__V1__Column *const *columns, size_t count,
                                   const tmk_shown_column *shown, size_t shown_count);
