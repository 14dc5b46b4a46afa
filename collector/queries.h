/* Runs the calls of Query in a pool of worker processes, which start on demand and are reused. A
 * query that is cancelled, loses its client or passes its deadline has its worker killed.
 *
 * Threads: the one that runs GLib's default main context, which serves the deadlines, starts,
 * stops and frees the pool. Any may call the rest, which wait only where they say so. */
#pragma once

#include "collector/worker.h"
#include "rpc/call.h"
#include "telemark/v1/query.pb-c.h"

typedef struct tmk_queries tmk_queries;

typedef struct {
    unsigned workers;
    unsigned max_waiting;
    int64_t timeout_ns; /* From the call's arrival until its last row is made. */
    tmk_worker_limits worker;
} tmk_queries_settings;

tmk_queries *tmk_queries_start(const char *store_path, const tmk_queries_settings *settings);

/* All but the number of workers, for the queries that come later. */
void tmk_queries_set_limits(tmk_queries *queries, const tmk_queries_settings *settings);

/* Takes the call. `method` is the place in tmk_methods of one that has a `query`. */
void tmk_queries_submit(tmk_queries *queries, tmk_rpc_call *call, uint16_t method,
                        const ProtobufCMessage *request);

typedef struct {
    uint64_t accepted;
    unsigned running;
} tmk_queries_counts;

tmk_queries_counts tmk_queries_count(tmk_queries *queries);

/* While they are held, queries wait instead of starting. */
void tmk_queries_hold(tmk_queries *queries, bool held);

/* Cancels those that have started, and gives how many. Their workers end soon afterwards. */
unsigned tmk_queries_end_running(tmk_queries *queries, const GError *reason);

/* Waits until none is running, and says whether that came about in time. */
bool tmk_queries_await_end(tmk_queries *queries, int64_t timeout_ns);

/* Refuses new calls, cancels the open ones, and waits until no worker has the store open. */
void tmk_queries_stop(tmk_queries *queries);

/* After tmk_queries_stop, once no more calls can come. */
void tmk_queries_free(tmk_queries *queries);
