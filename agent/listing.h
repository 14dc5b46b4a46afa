/* Rows for --once and --doctor, printed in the chosen --format. */
#pragma once

#include "agent/plan.h"

typedef struct {
    const char *name;
    bool number; /* Its cells are numbers, written as JSON writes them, or NaN or an infinity. */
} tmk_listing_column;

typedef struct {
    const tmk_listing_column *columns;
    size_t column_count;
    GPtrArray *cells;
} tmk_listing;

tmk_listing tmk_listing_new(const tmk_listing_column *columns, size_t column_count);
void tmk_listing_clear(tmk_listing *listing);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(tmk_listing, tmk_listing_clear)

/* Copies a cell for each column. They may hold any bytes. */
void tmk_listing_add(tmk_listing *listing, const char *const *row);

/* Writes to stdout. */
bool tmk_listing_print(const tmk_listing *listing, tmk_agent_format format, GError **error);
