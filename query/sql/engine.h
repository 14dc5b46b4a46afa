/* Runs users' SQL on a store: read-only, with Telemark's tables and functions. The collector's
 * workers and `telemark --store` both use it. A writer may have the store open meanwhile.
 *
 * Threads: one at a time, but for tmk_engine_interrupt. */
#pragma once

#include "base/error.h"
#include "query/sql/session.h"
#include "telemark/v1/query.pb-c.h"

typedef struct tmk_engine tmk_engine;

/* Refuses a missing file, one that is not a store, and a store of a newer format. */
tmk_engine *tmk_engine_open(const char *path, GError **error);
void tmk_engine_close(tmk_engine *engine);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_engine, tmk_engine_close)

/* Borrows one part of the result. Returning false stops the query, with that error. */
typedef bool (*tmk_result_sink)(const Telemark__V1__SqlResponse *part, void *data, GError **error);

/* Runs one statement on one snapshot, and hands its result to `sink` in parts of about 64 KiB. An
 * unknown table, column, function or counter fails with the nearest name in the message. */
bool tmk_engine_query(tmk_engine *engine, const Telemark__V1__SqlRequest *request,
                      tmk_result_sink sink, void *data, GError **error);

/* Lends one snapshot to code that reads the store without SQL of a user's. */
typedef bool (*tmk_snapshot_reader)(tmk_session *session, const void *data, GError **error);
bool tmk_engine_read(tmk_engine *engine, tmk_snapshot_reader read, const void *data,
                     GError **error);

/* Makes the running query fail with TMK_CANCELLED. Any thread or signal handler may call. */
void tmk_engine_interrupt(tmk_engine *engine);
