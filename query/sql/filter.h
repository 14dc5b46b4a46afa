/* The conditions of a query that a table can use to read less. A filter never rules out a row that
 * SQLite would accept: a condition that it cannot judge exactly is left out of it. */
#pragma once

#include "query/sql/session.h"
#include "storage/piece.h"

enum {
    TMK_TABLE_MAX_COLUMNS = 32 /* table.c keeps a bit for each. */
};

typedef struct {
    int column;
    int operation; /* SQLITE_INDEX_CONSTRAINT_EQ, _GLOB or _LIKE. */
    bool literal;  /* Written in the query, and not taken from another table. */
    char *text;
} tmk_text_condition;

typedef struct {
    bool impossible;
    tmk_range ranges[TMK_TABLE_MAX_COLUMNS];
    sqlite3_value *arguments[TMK_TABLE_MAX_COLUMNS]; /* NULL: not given. */
    GArray *texts;                                   /* Of tmk_text_condition. */
} tmk_filter;

/* Makes a zeroed or used filter one that accepts everything. */
void tmk_filter_reset(tmk_filter *filter);
void tmk_filter_clear(tmk_filter *filter);

/* False for text that is no number, which is most likely a mistake. */
bool tmk_filter_add_integer(tmk_filter *filter, int column, int operation, sqlite3_value *value);
void tmk_filter_add_text(tmk_filter *filter, int column, int operation, bool literal,
                         sqlite3_value *value);

bool tmk_filter_has_text(const tmk_filter *filter, int column);
bool tmk_filter_accepts(const tmk_filter *filter, int column, const char *text);

/* The column's = condition, or NULL. */
const tmk_text_condition *tmk_filter_equality(const tmk_filter *filter, int column);

typedef struct {
    int64_t id;
    char *name;
} tmk_host_row;

/* The hosts that the column accepts, by name, as tmk_host_row. Warns of a name that is no host's.
 */
GArray *tmk_filter_hosts(const tmk_filter *filter, int column, tmk_session *session);
