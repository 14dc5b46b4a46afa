/* What a format implements for output.c. Each function appends to `out`. */
#pragma once

#include "query/cli/row.h"

typedef struct {
    /* Gives the state that the others take. */
    void *(*begin)(Telemark__V1__Column *const *columns, size_t count, GString *out);
    void (*add_unit)(void *state, const Telemark__V1__CounterUnit *unit); /* Optional. */
    void (*add_row)(void *state, const Telemark__V1__Row *row, GString *out);
    void (*flush)(void *state, GString *out); /* Optional: for rows that are held back. */
    void (*end)(void *state, GString *out);   /* Optional. */
    void (*release)(void *state);
} tmk_printer;

extern const tmk_printer tmk_printer_table;
extern const tmk_printer tmk_printer_csv;
extern const tmk_printer tmk_printer_json;
extern const tmk_printer tmk_printer_json_lines;

/* In place of tmk_printer_table.begin, for a table of only some of the result's columns. */
typedef struct {
    size_t index;
    const char *title;
} tmk_shown_column;

void *tmk_printer_table_begin_some(Telemark__V1__Column *const *columns, size_t count,
                                   const tmk_shown_column *shown, size_t shown_count);

/* The columns' names, with `:2`, `:3`, ... after those that repeat. The caller owns the result. */
GStrv tmk_printer_distinct_names(Telemark__V1__Column *const *columns, size_t count);
