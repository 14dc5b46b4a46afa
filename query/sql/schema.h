/* The names that users' SQL may use, for the `schema` table and for suggestions. */
#pragma once

#include "query/sql/session.h"

typedef struct {
    const char *kind; /* "table" or "function". */
    const char *name;
    const char *column; /* NULL for a function, as are the rest. */
    const char *type;
    const char *role; /* "column", "hidden" or "argument". */
} tmk_schema_row;

/* Lends a row for each column of each table and view, and for each of Telemark's functions. */
typedef void (*tmk_schema_visitor)(const tmk_schema_row *row, void *data);
void tmk_schema_visit(tmk_session *session, tmk_schema_visitor visit, void *data);
