#include "collector/methods/method.h"

#include "collector/gate.h"

/* The roll call knows whose order it was, and ignores an answer from another host's token. */
static void serve(const tmk_services *services, tmk_rpc_call *call, const void *request)
{
    tmk_orders_answer(services->orders, call, request, tmk_gate_host(call));
}

const tmk_method tmk_method_answer = {
    .service = &telemark__v1__ingest__descriptor,
    .name = "Answer",
    .roles = TMK_FOR_PUBLISH,
    .serve = serve,
};
