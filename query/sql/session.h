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
    GHashTable *kept;   /* By tmk_keepsake. */

    /* On another program's connection, nothing says when a query begins or ends. */
    bool is_guest;
    int open_cursors;
    int64_t data_version; /* When it was last reset. */
} tmk_session;

/* Takes the connection, and gives it the tables and functions. */
tmk_session *tmk_session_new(tmk_db *db);
void tmk_session_free(tmk_session *session);

/* Drops what the last query left, whose snapshot is over. */
void tmk_session_reset(tmk_session *session);

/* Tables and functions call this before they start work. A guest is reset then, if the store has
 * changed and nothing is being read. */
void tmk_session_enter(tmk_session *session);

/* The sticky error's message, which the caller owns. A guest is usable again afterwards. */
char *tmk_session_tell_failure(tmk_session *session);

/* Something that a table or function makes on first use, and keeps until the query ends. */
typedef struct {
    void *(*make)(tmk_session *session);
    void (*release)(void *kept);
} tmk_keepsake;

void *tmk_session_keep(tmk_session *session, const tmk_keepsake *keepsake);

void tmk_session_note_unit(tmk_session *session, const char *counter, const char *unit);

/* These say that there is no such thing, and name the nearest. The caller owns the text. */
char *tmk_session_unknown_host(tmk_session *session, const char *host);
char *tmk_session_unknown_counter(tmk_session *session, const char *name);

/* The ids of the spaces that have the counter, oldest first, as int64_t. */
GArray *tmk_session_counter_spaces(tmk_session *session, const char *name);
