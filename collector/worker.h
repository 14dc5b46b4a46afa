/* A query worker as the collector sees it: a process that runs one query at a time.
 *
 * Threads: one at a time, but for tmk_worker_kill. The process dies with the thread that started
 * it, so that thread must last. */
#pragma once

#include "rpc/call.h"
#include "telemark/v1/query.pb-c.h"

typedef struct tmk_worker tmk_worker;

tmk_worker *tmk_worker_start(const char *store_path, int64_t memory_bytes, GError **error);

/* Sends the result down `call`, as fast as its client reads, but does not end the call. */
bool tmk_worker_run(tmk_worker *worker, const Telemark__V1__SqlRequest *request, tmk_rpc_call *call,
                    GError **error);

/* Makes a running query fail. Never waits. */
void tmk_worker_kill(tmk_worker *worker);

/* Whether it can take another query. */
bool tmk_worker_is_ready(tmk_worker *worker);

/* Waits for the process to end. */
void tmk_worker_free(tmk_worker *worker);
