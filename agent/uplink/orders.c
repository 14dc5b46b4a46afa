#include "agent/uplink/orders.h"

#include "base/clock.h"
#include "base/log.h"

#define MIN_PAUSE_NS (200 * TMK_MS)
#define MAX_PAUSE_NS (30 * TMK_SECOND)

enum {
    MAX_ORDERS_AT_ONCE = 16
};

struct tmk_orders {
    tmk_rpc_client *client;
    const Telemark__V1__Origin *origin;
    tmk_order_handlers handlers;
    GAsyncQueue *stop; /* Anything in it ends the thread's pause, and the thread. */
    GThread *thread;
    GThreadPool *workers;
};

static bool carry_out(const tmk_orders *orders, const Telemark__V1__Order *order,
                      Telemark__V1__CaptureResult *result, Telemark__V1__TuneResult **tuned,
                      GError **error)
{
    if (order->action_case == TELEMARK__V1__ORDER__ACTION_FLUSH) {
        return orders->handlers.flush(orders->handlers.data, error);
    }
    if (order->action_case == TELEMARK__V1__ORDER__ACTION_CAPTURE) {
        return orders->handlers.capture(orders->handlers.data, order->capture, result, error);
    }
    if (order->action_case == TELEMARK__V1__ORDER__ACTION_TUNE) {
        *tuned = orders->handlers.tune(orders->handlers.data, order->tune, error);
        return *tuned != NULL;
    }
    return tmk_fail(error, TMK_UNIMPLEMENTED,
                    "telemark-agent " TMK_VERSION " does not know this order; upgrade it");
}

/* Takes the order. */
static void answer(void *message, void *data)
{
    const tmk_orders *orders = data;
    Telemark__V1__Order *order = message;
    Telemark__V1__CaptureResult result = TELEMARK__V1__CAPTURE_RESULT__INIT;
    result.sched_problem = NULL;
    g_autoptr(GError) outcome = NULL;
    Telemark__V1__AnswerRequest request = TELEMARK__V1__ANSWER_REQUEST__INIT;
    request.order_id = order->id;
    request.run_id = orders->origin->run_id;
    if (!carry_out(orders, order, &result, &request.tune, &outcome)) {
        request.code = tmk_error_code(outcome);
        request.message = outcome->message;
    } else if (order->action_case == TELEMARK__V1__ORDER__ACTION_CAPTURE) {
        request.capture = &result;
    }
    tmk_message_free(order);
    g_autoptr(GError) error = NULL;
    tmk_message_free(tmk_rpc_unary(orders->client, &telemark__v1__ingest__descriptor, "Answer",
                                   &request.base, &(tmk_rpc_options){.timeout_ns = 5 * TMK_SECOND},
                                   &error));
    tmk_message_free(request.tune);
    g_free(result.sched_problem);
    if (error != NULL) {
        tmk_log_debug("cannot answer an order: %s", error->message);
    }
}

static void listen_for_orders(const tmk_orders *orders)
{
    Telemark__V1__OrdersRequest request = TELEMARK__V1__ORDERS_REQUEST__INIT;
    request.agent_id = orders->origin->agent_id;
    request.run_id = orders->origin->run_id;
    request.host = orders->origin->host;
    g_autoptr(tmk_rpc_stream) stream =
        tmk_rpc_stream_open(orders->client, &telemark__v1__ingest__descriptor, "Orders",
                            &request.base, &(tmk_rpc_options){.wait_for_connection = true});
    g_autoptr(GError) error = NULL;
    for (Telemark__V1__Order *order; (order = tmk_rpc_stream_next(stream, &error)) != NULL;) {
        g_thread_pool_push(orders->workers, order, NULL);
    }
    tmk_log_debug("the call for orders ended: %s", error != NULL ? error->message : "no error");
}

static void *run(void *data)
{
    tmk_orders *orders = data;
    int64_t pause_ns = 0;
    double pause_us;
    do {
        int64_t start_ns = tmk_clock_boot_ns();
        listen_for_orders(orders);
        bool lasted = tmk_clock_boot_ns() - start_ns > TMK_SECOND;
        pause_ns = lasted ? MIN_PAUSE_NS : CLAMP(2 * pause_ns, MIN_PAUSE_NS, MAX_PAUSE_NS);
        pause_us = (double)pause_ns / TMK_US * g_random_double_range(0.5, 1);
    } while (g_async_queue_timeout_pop(orders->stop, (guint64)pause_us) == NULL);
    return NULL;
}

tmk_orders *tmk_orders_start(tmk_rpc_client *client, const Telemark__V1__Origin *origin,
                             tmk_order_handlers handlers)
{
    tmk_orders *orders = g_new(tmk_orders, 1);
    *orders = (tmk_orders){
        .client = client, .origin = origin, .handlers = handlers, .stop = g_async_queue_new()};
    orders->workers = g_thread_pool_new(answer, orders, MAX_ORDERS_AT_ONCE, false, NULL);
    orders->thread = g_thread_new("orders", run, orders);
    return orders;
}

void tmk_orders_stop(tmk_orders *orders)
{
    g_async_queue_push(orders->stop, orders);
    g_thread_join(orders->thread);
    g_thread_pool_free(orders->workers, false, true);
    g_async_queue_unref(orders->stop);
    g_free(orders);
}
