#include "collector/methods/method.h"

#include "collector/permissions.h"

static bool check_host(const char *host, const void *request, GError **error)
{
    return tmk_permit_host(host, ((const Telemark__V1__OrdersRequest *)request)->host, error);
}

static void serve(const tmk_services *services, tmk_rpc_call *call, const void *request)
{
    tmk_orders_enrol(services->orders, call, request);
}

const tmk_method tmk_method_orders = {
    .service = &telemark__v1__ingest__descriptor,
    .name = "Orders",
    .roles = TMK_FOR_PUBLISH,
    .check_host = check_host,
    .serve = serve,
};
