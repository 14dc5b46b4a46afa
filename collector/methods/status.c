#include "collector/methods/method.h"

static void serve(const tmk_services *services, tmk_rpc_call *call,
                  const void *request G_GNUC_UNUSED)
{
    tmk_writer_counts batches = tmk_writer_count(services->writer);
    tmk_queries_counts queries = tmk_queries_count(services->queries);
    g_autofree char *problem = tmk_health_problem(services->health);
    g_autofree char *valid_problem = g_utf8_make_valid(problem != NULL ? problem : "", -1);
    g_autofree char *store = g_utf8_make_valid(services->store_path, -1);

    Telemark__V1__StatusResponse response = TELEMARK__V1__STATUS_RESPONSE__INIT;
    response.version = TMK_VERSION;
    response.store = store;
    response.started_ts = services->started_wall_ns;
    response.connected_agents = tmk_orders_count_agents(services->orders);
    response.batches_stored = batches.stored;
    response.batches_duplicate = batches.duplicate;
    response.batches_refused = batches.refused;
    response.commits = batches.commits;
    response.queries = queries.accepted;
    response.running_queries = queries.running;
    response.http = services->http_url ?: "";
    response.problem = valid_problem;
    tmk_rpc_call_reply(call, &response.base);
}

const tmk_method tmk_method_status = {
    .service = &telemark__v1__admin__descriptor,
    .name = "Status",
    .roles = TMK_FOR_READ,
    .serve = serve,
};
