/* A query's whole result, from Telemark's engine or from plain SQLite, in a form that compares. */
#pragma once

#include "query/sql/engine.h"

#include <sqlite3.h>

typedef struct {
    int type; /* SQLITE_NULL, SQLITE_INTEGER, SQLITE_FLOAT, SQLITE_TEXT or SQLITE_BLOB. */
    union {
        int64_t integer;
        double real;
        const char *text;
    };
} answer_value;

typedef struct {
    size_t column_count;
    GArray *values; /* Of answer_value, row after row. */
    GStringChunk *texts;
    const char *warning; /* The last, or NULL. */
} sql_answer;

sql_answer *answer_from_engine(tmk_engine *engine, const char *sql, GError **error);
sql_answer *answer_from_plain(sqlite3 *db, const char *sql);
void answer_free(sql_answer *answer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sql_answer, answer_free)

size_t answer_rows(const sql_answer *answer);
void answer_sort(sql_answer *answer);

/* NULL if they are the same, or else the first difference. With a `tolerance` of 0, numbers must
 * have the same type and bits; otherwise a real may be off by that share. */
char *answer_difference(const sql_answer *expected, const sql_answer *actual, double tolerance);

/* Such as "1,'a',NULL; 2,'b',0.5". */
char *answer_to_text(const sql_answer *answer);

/* Fails the test unless the query gives `expected`, as answer_to_text writes it. */
void assert_answer(tmk_engine *engine, const char *sql, const char *expected);

/* Fails the test unless the query fails with a message that holds `part`. */
void assert_refused(tmk_engine *engine, const char *sql, const char *part);
