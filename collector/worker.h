/* A query worker as the collector sees it: a process that runs one query at a time.
 *
 * Threads: one at a time, but for tmk_worker_kill. The process dies with the thread that started
 * it, so that thread must last. */
#pragma once

#include "rpc/call.h"
#include "telemark/v1/query.pb-c.h"

typedef struct tmk_worker tmk_worker;

typedef struct {
    int64_t memory_bytes;
    int64_t disk_bytes; /* In temporary files. */
    int64_t stall_ns;   /* How long it waits for a client that does not read. */
} tmk_worker_limits;

tmk_worker *tmk_worker_start(const char *store_path, const tmk_worker_limits *limits,
                             GError **error);

/* Sends the result down `call`, but does not end the call. */
bool tmk_worker_run(tmk_worker *worker, uint16_t method, const ProtobufCMessage *request,
                    tmk_rpc_call *call, GError **error);

/* Makes a running query fail. Never waits. */
void tmk_worker_kill(tmk_worker *worker);

/* Whether it can take another query. */
bool tmk_worker_is_ready(tmk_worker *worker);

/* Waits for the process to end. */
void tmk_worker_free(tmk_worker *worker);

bool tmk_worker_has_limits(const tmk_worker *worker, const tmk_worker_limits *limits);
