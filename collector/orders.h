/* The agents that hold an Orders call open, and the orders that await their answers. An open call
 * costs no thread.
 *
 * Threads: the one that runs GLib's default main context, which serves the timeouts, makes and
 * frees it. Any may call the rest, which take any call and never wait. */
#pragma once

#include "collector/roll_call.h"

enum {
    TMK_MAX_ORDER_GLOB_BYTES = 1024
};

typedef struct tmk_orders tmk_orders;

/* An agent has `timeout_ns` to answer, or a little less than the deadline of whoever asks. */
tmk_orders *tmk_orders_new(int64_t timeout_ns);

/* After the server has closed, which cancels the agents' calls. */
void tmk_orders_free(tmk_orders *orders);

/* Ingest.Orders. It replaces an earlier call of the same agent and run. */
void tmk_orders_enrol(tmk_orders *orders, tmk_rpc_call *call,
                      const Telemark__V1__OrdersRequest *request);

/* Ingest.Answer. One that comes too late is ignored, and so is one for another host than
 * `bound_host`, unless that is NULL. */
void tmk_orders_answer(tmk_orders *orders, tmk_rpc_call *call,
                       const Telemark__V1__AnswerRequest *request, const char *bound_host);

typedef struct {
    Telemark__V1__Order order; /* Its id is filled in. */
    const char *glob;          /* For the agents whose host matches. Empty: all. */
    GHashTable *hosts;         /* Unless it is NULL, the set of names to go by instead. */
    int64_t lasts_ns;          /* How long it takes by its nature, which is added to the timeout. */
    int64_t deadline_ns;       /* Of whoever asks, on the boot clock. */
    tmk_roll_call_sink sink; /* Called, on any thread, once each has answered, left or timed out. */
    void *data;
} tmk_dispatch;

/* If it fails, nothing was sent and the sink is not called. */
bool tmk_orders_send(tmk_orders *orders, const tmk_dispatch *dispatch, GError **error);

/* Takes the call that asks for the order. `reply` is given it with the answers. */
void tmk_orders_send_for(tmk_orders *orders, tmk_rpc_call *call, const char *hosts,
                         Telemark__V1__Order order, tmk_roll_call_sink reply);

bool tmk_orders_is_connected(tmk_orders *orders, const char *host);

unsigned tmk_orders_count_agents(tmk_orders *orders);
