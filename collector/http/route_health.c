/* GET /healthz. It needs no token. */
#include "collector/http/routes.h"

static void serve(tmk_exchange *exchange)
{
    g_autofree char *problem = tmk_health_problem(exchange->site->health);
    tmk_exchange_send_line(exchange, problem == NULL ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE,
                           problem ?: "ok");
}

const tmk_route tmk_route_health = {.path = "/healthz", .serve = serve};
