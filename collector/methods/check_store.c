#include "collector/methods/method.h"

static void serve(const tmk_services *services, tmk_rpc_call *call,
                  const void *request G_GNUC_UNUSED)
{
    tmk_maintenance_check(services->maintenance, call);
}

const tmk_method tmk_method_check_store = {
    .service = &telemark__v1__admin__descriptor,
    .name = "CheckStore",
    .serve = serve,
};
