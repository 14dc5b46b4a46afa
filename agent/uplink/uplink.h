/* The uplink is the thread that spools the batcher's batches and publishes them, retrying for as
 * long as it takes.
 *
 * Threads: any. */
#pragma once

#include "agent/uplink/outbox.h"
#include "rpc/client.h"

typedef struct tmk_uplink tmk_uplink;

/* Borrows all three until it has stopped. Meanwhile the outbox is its thread's alone. */
tmk_uplink *tmk_uplink_start(tmk_rpc_client *client, tmk_batcher *batcher, tmk_outbox *outbox);

/* Waits until the collector has acknowledged every batch that has been sealed so far. */
bool tmk_uplink_drain(tmk_uplink *uplink, int64_t timeout_ns, GError **error);

/* Spools what is sealed and delivers what it can within `budget_ns`; it gives up sooner if the
 * collector is away. Then cancels the client. False if its thread is stuck on the disk: then what
 * it borrowed must stay. */
bool tmk_uplink_stop(tmk_uplink *uplink, int64_t budget_ns);

/* After it has stopped, and the client has been freed. */
void tmk_uplink_free(tmk_uplink *uplink);
