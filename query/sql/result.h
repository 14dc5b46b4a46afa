/* Gathers a statement's rows into the parts of a result. */
#pragma once

#include "query/sql/engine.h"
#include "query/sql/session.h"

typedef struct tmk_result tmk_result;

tmk_result *tmk_result_new(tmk_session *session, sqlite3_stmt *statement, tmk_result_sink sink,
                           void *data);
void tmk_result_free(tmk_result *result);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_result, tmk_result_free)

/* Copies the statement's current row, and sends a part if there is enough for one. */
bool tmk_result_add_row(tmk_result *result, GError **error);

/* Sends the rows that have gathered, even if there are none. */
bool tmk_result_send(tmk_result *result, GError **error);
