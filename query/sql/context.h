/* What Telemark's tables and functions share on one connection. */
#pragma once

#include "storage/catalog.h"

typedef struct {
    tmk_db *db;
    tmk_catalog *catalog;
    int64_t now_ns;     /* When the query started. */
    GHashTable *units;  /* The counters that the query has read, each with its unit. */
    GPtrArray *untold;  /* The keys of `units` that the result has not yet told of. */
    GHashTable *parked; /* Closed cursors that may be opened again in this query, by table. */
} tmk_sql;

/* Takes the connection, and gives it the tables and functions. */
tmk_sql *tmk_sql_new(tmk_db *db);
void tmk_sql_free(tmk_sql *sql);

/* Drops what the last query left, whose snapshot is over. */
void tmk_sql_reset(tmk_sql *sql);

void tmk_sql_note_unit(tmk_sql *sql, const char *counter, const char *unit);

/* These say that there is no such thing, and name the nearest. The caller owns the text. */
char *tmk_sql_unknown_host(tmk_sql *sql, const char *host);
char *tmk_sql_unknown_counter(tmk_sql *sql, const char *name);

/* The ids of the spaces that have the counter, oldest first, as int64_t. */
GArray *tmk_sql_counter_spaces(tmk_sql *sql, const char *name);
