/* A way to write a result as text, a row at a time. Each function appends to `out`. */
#pragma once

#include "query/results/row.h"

typedef struct {
    /* Gives the state that the others take. */
    void *(*begin)(Telemark__V1__Column *const *columns, size_t count, GString *out);
    void (*add_unit)(void *state, const Telemark__V1__CounterUnit *unit); /* Optional. */
    void (*add_row)(void *state, const Telemark__V1__Row *row, GString *out);
    void (*flush)(void *state, GString *out); /* Optional: for rows that are held back. */
    void (*end)(void *state, GString *out);   /* Optional. */
    void (*release)(void *state);
} tmk_printer;

extern const tmk_printer tmk_printer_csv;

/* In place of its `begin`, to pass each text through `escape`, whose result it frees. */
typedef char *(*tmk_text_escaper)(const char *bytes, gssize size);
void *tmk_printer_csv_begin_escaped(Telemark__V1__Column *const *columns, size_t count,
                                    tmk_text_escaper escape, GString *out);

extern const tmk_printer tmk_printer_json;
extern const tmk_printer tmk_printer_json_lines;

/* The columns' names, with `:2`, `:3`, ... after those that repeat. The caller owns the result. */
GStrv tmk_printer_distinct_names(Telemark__V1__Column *const *columns, size_t count);
