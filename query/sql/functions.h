/* Telemark's SQL functions. Each is one row of the list in functions.c. */
#pragma once

#include "query/sql/session.h"

typedef struct {
    const char *name;
    int arguments;
    void (*call)(sqlite3_context *, int, sqlite3_value **);
    void (*finish)(sqlite3_context *); /* Makes it an aggregate, and `call` its step. */
} tmk_function;

/* Ends with a row that has no name. */
extern const tmk_function tmk_functions[];

void tmk_functions_register(tmk_session *session);

/* A positive duration: text such as '10s', or nanoseconds. */
bool tmk_value_as_step(sqlite3_value *value, int64_t *ns, GError **error);
