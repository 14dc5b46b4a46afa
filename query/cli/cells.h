/* Decides how each value of a result reads in a table: as a time, a duration, a quantity in its
 * counter's unit, or as it is. Where in doubt it shows the plain number. */
#pragma once

#include "query/results/row.h"

typedef struct tmk_cells tmk_cells;

tmk_cells *tmk_cells_new(Telemark__V1__Column *const *columns, size_t count);
void tmk_cells_free(tmk_cells *cells);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_cells, tmk_cells_free)

/* Notes a counter that the query reads. */
void tmk_cells_add_unit(tmk_cells *cells, const Telemark__V1__CounterUnit *unit);

/* Safe for a terminal. The caller owns the result. */
char *tmk_cells_text(const tmk_cells *cells, const Telemark__V1__Row *row, size_t column);

/* Whether tmk_cells_text shows it as a date and time. */
bool tmk_cells_is_time(const tmk_cells *cells, const Telemark__V1__Row *row, size_t column);
