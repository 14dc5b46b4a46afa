/* Serves Admin.CheckStore and Admin.Backup. Each runs on a thread and a read-only connection of its
 * own, so neither holds up the writer. One of each may run at a time.
 *
 * Threads: the one that runs GLib's default main context stops and frees it. Any may start a call.
 */
#pragma once

#include "collector/writer.h"
#include "rpc/call.h"

typedef struct tmk_maintenance tmk_maintenance;

/* A call is ended once it has let the WAL grow past `wal_room_bytes`. `writer` is told of damaged
 * chunks, until tmk_maintenance_stop. */
tmk_maintenance *tmk_maintenance_new(const char *store_path, int64_t wal_room_bytes,
                                     tmk_writer *writer);

/* These take the call. */
void tmk_maintenance_check(tmk_maintenance *maintenance, tmk_rpc_call *call);
void tmk_maintenance_backup(tmk_maintenance *maintenance, tmk_rpc_call *call);

/* Refuses new calls, cancels the open ones, and waits until none has the store open. */
void tmk_maintenance_stop(tmk_maintenance *maintenance);

/* After tmk_maintenance_stop, once no more calls can come. */
void tmk_maintenance_free(tmk_maintenance *maintenance);
