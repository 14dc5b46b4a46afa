#include "collector/methods/method.h"

enum {
    MAX_TUNE_BYTES = 4096 /* Every agent is sent a copy. */
};

static void reply(Telemark__V1__HostAnswer **answers, size_t count, void *call)
{
    Telemark__V1__TuneResponse response = TELEMARK__V1__TUNE_RESPONSE__INIT;
    response.answers = answers;
    response.n_answers = count;
    tmk_rpc_call_reply(call, &response.base);
}

static void serve(const tmk_services *services, tmk_rpc_call *call, const void *message)
{
    const Telemark__V1__TuneRequest *request = message;
    Telemark__V1__Tune show = TELEMARK__V1__TUNE__INIT;
    Telemark__V1__Order order = TELEMARK__V1__ORDER__INIT;
    order.action_case = TELEMARK__V1__ORDER__ACTION_TUNE;
    order.tune = request->tune != NULL ? request->tune : &show;
    if (telemark__v1__tune__get_packed_size(order.tune) > MAX_TUNE_BYTES) {
        tmk_rpc_call_fail(call, TMK_INVALID_ARGUMENT,
                          "one tuning may have %d bytes in all; send it in parts", MAX_TUNE_BYTES);
        return;
    }
    tmk_orders_send_for(services->orders, call, request->hosts, order, reply);
}

const tmk_method tmk_method_tune = {
    .service = &telemark__v1__admin__descriptor,
    .name = "Tune",
    .serve = serve,
};
