/* The agents that hold an Orders call open, and the orders that await their answers. An open call
 * costs no thread.
 *
 * Threads: the one that runs GLib's default main context, which serves the timeouts, makes and
 * frees it. Any may call the rest, which take their call and never wait. */
#pragma once

#include "rpc/call.h"
#include "telemark/v1/ingest.pb-c.h"

typedef struct tmk_orders tmk_orders;

/* An agent has `timeout_ns` to answer, or a little less than the deadline of whoever asks. */
tmk_orders *tmk_orders_new(int64_t timeout_ns);

/* After the server has closed, which cancels the agents' calls. */
void tmk_orders_free(tmk_orders *orders);

/* Ingest.Orders. It replaces an earlier call of the same agent and run. */
void tmk_orders_enrol(tmk_orders *orders, tmk_rpc_call *call,
                      const Telemark__V1__OrdersRequest *request);

/* Ingest.Answer. One that comes too late is ignored. */
void tmk_orders_answer(tmk_orders *orders, tmk_rpc_call *call,
                       const Telemark__V1__AnswerRequest *request);

/* Sends `order`, with an id filled in, to the agents whose host matches the glob `hosts` (empty:
 * all). Replies to `call` once each has answered, left or timed out. The order takes
 * `lasts_ns` by its nature, which is added to the timeout. */
void tmk_orders_send(tmk_orders *orders, tmk_rpc_call *call, const char *hosts,
                     Telemark__V1__Order order, int64_t lasts_ns);

unsigned tmk_orders_count_agents(tmk_orders *orders);
