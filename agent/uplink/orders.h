/* A thread that holds Ingest.Orders open, and a few more that carry out the collector's orders
 * and answer each, so that one which waits holds up no other. */
#pragma once

#include "rpc/client.h"
#include "schema/message.h"
#include "telemark/v1/ingest.pb-c.h"

typedef struct tmk_orders tmk_orders;

/* What the agent can be ordered to do. Several may run at once, and they may wait. */
typedef struct {
    bool (*flush)(void *data, GError **error);
    /* The result's `sched_problem` starts as NULL, and is freed with g_free. */
    bool (*capture)(void *data, const Telemark__V1__Capture *order,
                    Telemark__V1__CaptureResult *result, GError **error);
    /* The result is freed with tmk_message_free. */
    Telemark__V1__TuneResult *(*tune)(void *data, const Telemark__V1__Tune *order, GError **error);
    void *data;
} tmk_order_handlers;

/* Borrows the client and the origin. */
tmk_orders *tmk_orders_start(tmk_rpc_client *client, const Telemark__V1__Origin *origin,
                             tmk_order_handlers handlers);

/* Cancel the client and end the handlers' waits first. Waits for the threads, and frees. */
void tmk_orders_stop(tmk_orders *orders);
