/* Telemark's SQL functions. Each is one row of the list in functions.c. */
#pragma once

#include "query/sql/session.h"

typedef struct {
    const char *name;
    int arguments; /* Negative: it checks their number itself. */
    void (*call)(sqlite3_context *, int, sqlite3_value **);
    void (*finish)(sqlite3_context *); /* Makes it an aggregate, and `call` its step. */
} tmk_function;

/* Ends with a row that has no name. */
extern const tmk_function tmk_functions[];

void tmk_functions_register(tmk_session *session);

/* A positive duration: text such as '10s', or nanoseconds. */
bool tmk_value_as_step(sqlite3_value *value, int64_t *ns, GError **error);

/* False, with the function's result set, for NULL or text that is no number. */
bool tmk_function_read_time(sqlite3_context *context, const char *function, sqlite3_value *value,
                            int64_t *ts);
