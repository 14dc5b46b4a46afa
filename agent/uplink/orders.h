/* A thread that holds Ingest.Orders open, carries out the collector's orders one at a time, and
 * answers each. */
#pragma once

#include "rpc/client.h"
#include "schema/message.h"

typedef struct tmk_orders tmk_orders;

/* What the agent can be ordered to do. They run on the orders' thread, and may wait. */
typedef struct {
    bool (*flush)(void *data, GError **error);
    void *data;
} tmk_order_handlers;

/* Borrows the client and the origin. */
tmk_orders *tmk_orders_start(tmk_rpc_client *client, const Telemark__V1__Origin *origin,
                             tmk_order_handlers handlers);

/* Cancel the client first. Waits for the thread, and frees. */
void tmk_orders_stop(tmk_orders *orders);
