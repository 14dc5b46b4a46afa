#include "collector/methods/method.h"

static void reply(Telemark__V1__HostAnswer **answers, size_t count, void *call)
{
    Telemark__V1__FlushResponse response = TELEMARK__V1__FLUSH_RESPONSE__INIT;
    response.answers = answers;
    response.n_answers = count;
    tmk_rpc_call_reply(call, &response.base);
}

static void serve(const tmk_services *services, tmk_rpc_call *call, const void *request)
{
    Telemark__V1__Flush flush = TELEMARK__V1__FLUSH__INIT;
    Telemark__V1__Order order = TELEMARK__V1__ORDER__INIT;
    order.action_case = TELEMARK__V1__ORDER__ACTION_FLUSH;
    order.flush = &flush;
    tmk_orders_send_for(services->orders, call,
                        ((const Telemark__V1__FlushRequest *)request)->hosts, order, reply);
}

const tmk_method tmk_method_flush = {
    .service = &telemark__v1__admin__descriptor,
    .name = "Flush",
    .serve = serve,
};
