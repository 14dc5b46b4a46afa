/* Keeps users' SQL to reading. A read-only connection alone would still run ATTACH, PRAGMA and
 * VACUUM INTO, so actions, functions and virtual tables are each held to a list. */
#pragma once

#include "query/sql/session.h"

typedef struct tmk_guard tmk_guard;

/* Failures go to the connection's sticky error. Free the guard after the connection. */
tmk_guard *tmk_guard_new(tmk_session *session);
void tmk_guard_free(tmk_guard *guard);

/* Runs one of the engine's own statements, such as BEGIN, that a user may not. */
void tmk_guard_run_trusted(tmk_guard *guard, const char *statement);

/* Prepares a user's one statement. An unknown name fails with the nearest in the message. */
sqlite3_stmt *tmk_guard_prepare(tmk_guard *guard, const char *given, GError **error);
