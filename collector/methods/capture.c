#include "collector/methods/method.h"

static void serve(const tmk_services *services, tmk_rpc_call *call, const void *request)
{
    tmk_captures_start(services->captures, call, request);
}

const tmk_method tmk_method_capture = {
    .service = &telemark__v1__admin__descriptor,
    .name = "Capture",
    .serve = serve,
};
