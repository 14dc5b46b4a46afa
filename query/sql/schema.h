/* The names that users' SQL may use, for the `schema` table and for suggestions. */
#pragma once

#include "query/sql/session.h"

typedef struct {
    const char *kind; /* "table" or "function". */
    char *name;
    char *column; /* NULL for a function, as is `type`. */
    char *type;
} tmk_schema_row;

/* A row for each column of each table and view, and for each of Telemark's functions. */
GArray *tmk_schema_list(tmk_session *session);
