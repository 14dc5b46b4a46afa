/* When each host was delivering a backlog. Live data goes first, so meanwhile its samples arrive
 * out of order, and a reader that needs them in order leaves the host for later.
 *
 * Failures go to the connection's sticky error. Threads: the connection's. */
#pragma once

#include "storage/writer.h"

/* The host is held from now on, for `backlog_hold_ns` at the most. */
void tmk_backlog_open(tmk_store *store, int64_t host);
void tmk_backlog_close(tmk_store *store, int64_t host);

/* Deletes the records of those whose samples have expired. */
void tmk_backlog_forget(tmk_store *store, int64_t host);

/* How far such a reader goes with this host when it goes to `arrival` with the others. For a
 * settled arrival number the answer never changes, and it grows with that number. */
int64_t tmk_backlog_reach(tmk_db *db, int64_t host, int64_t arrival);
