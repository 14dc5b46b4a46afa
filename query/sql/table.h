/* Telemark's virtual tables. A table is one const struct, listed in tables.c; table.c speaks
 * SQLite's side for all of them.
 *
 * Failures go to the connection's sticky error, and end the query. */
#pragma once

#include "query/sql/filter.h"
#include "query/sql/session.h"

#define TMK_SQL_INT "INT"
#define TMK_SQL_TEXT "TEXT"
/* The second word tells clients what a number means. */
#define TMK_SQL_TIMESTAMP "INT TIMESTAMP"
#define TMK_SQL_DURATION "INT DURATION"
#define TMK_SQL_QUANTITY "NUMERIC QUANTITY"
#define TMK_SQL_RATE "REAL RATE"
/* The unit of every QUANTITY and RATE in its row: a stream's, or one with "/s" after it. */
#define TMK_SQL_UNIT "TEXT UNIT"

typedef enum {
    TMK_PLAIN,       /* Conditions on it are left to SQLite. */
    TMK_BY_INTEGER,  /* The filter has its range, */
    TMK_BY_TEXT,     /* or its =, GLOB and LIKE conditions. */
    TMK_AS_ARGUMENT, /* An argument of a table-valued function. */
} tmk_column_use;

typedef struct {
    const char *name;
    const char *type;
    tmk_column_use use;
    int gain;    /* How many times less is read when it is compared for equality; 0 if no less. */
    bool hidden; /* Left out of SELECT *. */
    bool exact;  /* Of text: no row fails the filter, so SQLite need not check a literal again. */
    int source;  /* For the table's own use, as is the next. */
    const char *const *choices;
} tmk_column;

typedef struct tmk_table {
    const char *name;
    const tmk_column *columns;
    int column_count;
    const char *example;                       /* Of a function: a call, for its errors to show. */
    int source;                                /* For the table's own use. */
    const struct tmk_rows_source *rows_source; /* See rows_table.h. */

    void *(*open)(tmk_session *session, const struct tmk_table *table);
    void (*close)(void *cursor);

    /* Goes to before the first row; a cursor may be started many times. The filter lasts until the
     * next start. It is only a help: SQLite checks every row against the conditions again. */
    void (*start)(void *cursor, const tmk_filter *filter);
    bool (*next)(void *cursor);
    void (*column)(void *cursor, int column, sqlite3_context *result);

    /* A hash that is the row's alone, and the same under any filter. SQLite answers an OR with a
     * scan for each side, and drops the repeats by it. */
    uint64_t (*identity)(void *cursor);
} tmk_table;

/* For `identity`: hashes some numbers, and then some texts (which may be NULL) into the result. */
uint64_t tmk_identity(const int64_t *numbers, size_t count);
uint64_t tmk_identity_with_text(uint64_t identity, const char *text);

/* Ends with NULL. */
extern const tmk_table *const tmk_tables[];

void tmk_tables_register(tmk_session *session);

/* Frees a value of tmk_session.parked. */
void tmk_table_free_parked(void *cursor);
