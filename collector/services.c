#include "collector/services.h"

#include "collector/capture_log.h"
#include "telemark/v1/admin.pb-c.h"
#include "tmk_schema_proto.h"

enum {
    MAX_TUNE_BYTES = 4096 /* Every agent is sent a copy. */
};

static void on_publish(tmk_rpc_call *call, const void *request, void *data)
{
    tmk_writer_publish(((tmk_services *)data)->writer, call, request);
}

static void on_orders(tmk_rpc_call *call, const void *request, void *data)
{
    tmk_orders_enrol(((tmk_services *)data)->orders, call, request);
}

static void on_answer(tmk_rpc_call *call, const void *request, void *data)
{
    tmk_orders_answer(((tmk_services *)data)->orders, call, request);
}

static void on_query(tmk_rpc_call *call, const void *request, void *data)
{
    tmk_queries_submit(((tmk_services *)data)->queries, call, request);
}

static void on_trigger(tmk_rpc_call *call, const void *request, void *data)
{
    tmk_captures_trigger(((tmk_services *)data)->captures, call, request);
}

/* `reply` is given the call. */
static void send_order(const tmk_services *services, tmk_rpc_call *call, const char *hosts,
                       Telemark__V1__Order order, tmk_roll_call_sink reply)
{
    tmk_dispatch dispatch = {.order = order,
                             .glob = hosts,
                             .deadline_ns = tmk_rpc_call_deadline_ns(call),
                             .sink = reply,
                             .data = call};
    g_autoptr(GError) error = NULL;
    if (!tmk_orders_send(services->orders, &dispatch, &error)) {
        tmk_rpc_call_finish(call, error);
    }
}

static void reply_to_flush(Telemark__V1__HostAnswer **answers, size_t count, void *call)
{
    Telemark__V1__FlushResponse response = TELEMARK__V1__FLUSH_RESPONSE__INIT;
    response.answers = answers;
    response.n_answers = count;
    tmk_rpc_call_reply(call, &response.base);
}

static void on_flush(tmk_rpc_call *call, const void *request, void *data)
{
    Telemark__V1__Flush flush = TELEMARK__V1__FLUSH__INIT;
    Telemark__V1__Order order = TELEMARK__V1__ORDER__INIT;
    order.action_case = TELEMARK__V1__ORDER__ACTION_FLUSH;
    order.flush = &flush;
    send_order(data, call, ((const Telemark__V1__FlushRequest *)request)->hosts, order,
               reply_to_flush);
}

static void on_capture(tmk_rpc_call *call, const void *request, void *data)
{
    tmk_captures_start(((tmk_services *)data)->captures, call, request);
}

static void on_delete_capture(tmk_rpc_call *call, const void *request, void *data)
{
    tmk_capture_log_delete(((tmk_services *)data)->writer, call,
                           ((const Telemark__V1__DeleteCaptureRequest *)request)->id);
}

static void reply_to_tune(Telemark__V1__HostAnswer **answers, size_t count, void *call)
{
    Telemark__V1__TuneResponse response = TELEMARK__V1__TUNE_RESPONSE__INIT;
    response.answers = answers;
    response.n_answers = count;
    tmk_rpc_call_reply(call, &response.base);
}

static void on_tune(tmk_rpc_call *call, const void *message, void *data)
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
    send_order(data, call, request->hosts, order, reply_to_tune);
}

static void on_check(tmk_rpc_call *call, const void *request G_GNUC_UNUSED, void *data)
{
    tmk_maintenance_check(((tmk_services *)data)->maintenance, call);
}

static void on_backup(tmk_rpc_call *call, const void *request G_GNUC_UNUSED, void *data)
{
    tmk_maintenance_backup(((tmk_services *)data)->maintenance, call);
}

static void on_status(tmk_rpc_call *call, const void *request G_GNUC_UNUSED, void *data)
{
    const tmk_services *services = data;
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

static const tmk_rpc_method ingest_methods[] = {
    {"Publish", on_publish},
    {"Orders", on_orders},
    {"Answer", on_answer},
    {"Trigger", on_trigger},
    {0},
};

static const tmk_rpc_method query_methods[] = {
    {"Sql", on_query},
    {"Export", on_query},
    {"Metrics", on_query},
    {0},
};

static const tmk_rpc_method admin_methods[] = {
    {"Status", on_status},   {"Flush", on_flush},
    {"Capture", on_capture}, {"DeleteCapture", on_delete_capture},
    {"Tune", on_tune},       {"CheckStore", on_check},
    {"Backup", on_backup},   {0},
};

static const tmk_rpc_service all_services[] = {
    {.descriptor = &telemark__v1__ingest__descriptor, .methods = ingest_methods},
    {.descriptor = &telemark__v1__query__descriptor, .methods = query_methods},
    {.descriptor = &telemark__v1__admin__descriptor, .methods = admin_methods},
};

void tmk_services_add(tmk_services *services, tmk_rpc_dispatcher *dispatcher)
{
    for (size_t i = 0; i < G_N_ELEMENTS(all_services); i++) {
        tmk_rpc_service service = all_services[i];
        service.files = tmk_schema_proto_descriptors;
        service.files_size = tmk_schema_proto_descriptors_size;
        service.data = services;
        tmk_rpc_dispatcher_add(dispatcher, &service);
    }
}
