#include "tests/fuzz/echo.h"

#include "telemark/v1/ingest.pb-c.h"
#include "telemark/v1/query.pb-c.h"
#include "tmk_schema_proto.h"

/* Two parts, and then a failure if the statement has a "!". With a "?" it fails at once. */
static void sql(tmk_rpc_call *call, const void *message, G_GNUC_UNUSED void *data)
{
    const Telemark__V1__SqlRequest *request = message;
    Telemark__V1__Row row = TELEMARK__V1__ROW__INIT;
    row.values = request->parameters;
    row.n_values = request->n_parameters;
    Telemark__V1__SqlResponse part = TELEMARK__V1__SQL_RESPONSE__INIT;
    part.rows = (Telemark__V1__Row *[]){&row};
    part.warnings = (char *[]){request->sql};
    part.n_rows = part.n_warnings = 1;
    part.text = (ProtobufCBinaryData){strlen(request->sql), (uint8_t *)request->sql};
    for (int i = 0; i < 2 && strchr(request->sql, '?') == NULL; i++) {
        tmk_rpc_call_try_send(call, &part.base, NULL);
    }
    tmk_rpc_call_add_trailer(call, "parts", "2");
    if (strpbrk(request->sql, "!?") != NULL) {
        tmk_rpc_call_fail(call, TMK_INVALID_ARGUMENT, "cannot run %s", request->sql);
    } else {
        tmk_rpc_call_finish(call, NULL);
    }
}

static void metrics(tmk_rpc_call *call, const void *message, G_GNUC_UNUSED void *data)
{
    const Telemark__V1__MetricsRequest *request = message;
    for (size_t i = 0; i < request->n_hosts; i++) {
        Telemark__V1__MetricsResponse part = TELEMARK__V1__METRICS_RESPONSE__INIT;
        part.text = (ProtobufCBinaryData){strlen(request->hosts[i]), (uint8_t *)request->hosts[i]};
        tmk_rpc_call_try_send(call, &part.base, NULL);
    }
    tmk_rpc_call_finish(call, NULL);
}

/* A batch's size picks its outcome. */
static void publish(tmk_rpc_call *call, const void *message, G_GNUC_UNUSED void *data)
{
    static const Telemark__V1__Outcome outcomes[] = {TELEMARK__V1__OUTCOME__OUTCOME_STORED,
                                                     TELEMARK__V1__OUTCOME__OUTCOME_REFUSED,
                                                     TELEMARK__V1__OUTCOME__OUTCOME_DEFERRED};
    const Telemark__V1__PublishRequest *request = message;
    g_autoptr(GPtrArray) receipts = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < request->n_batches; i++) {
        Telemark__V1__Receipt receipt = TELEMARK__V1__RECEIPT__INIT;
        receipt.outcome = outcomes[request->batches[i].len % G_N_ELEMENTS(outcomes)];
        g_ptr_array_add(receipts, g_memdup2(&receipt, sizeof receipt));
    }
    Telemark__V1__PublishResponse response = TELEMARK__V1__PUBLISH_RESPONSE__INIT;
    response.receipts = (Telemark__V1__Receipt **)receipts->pdata;
    response.n_receipts = receipts->len;
    tmk_rpc_call_reply(call, &response.base);
}

static void end(tmk_rpc_call *call, const GError *reason, G_GNUC_UNUSED void *data)
{
    tmk_rpc_call_finish(call, reason);
}

static void orders(tmk_rpc_call *call, G_GNUC_UNUSED const void *message, G_GNUC_UNUSED void *data)
{
    Telemark__V1__Order order = TELEMARK__V1__ORDER__INIT;
    tmk_rpc_call_try_send(call, &order.base, NULL);
    if (!tmk_rpc_call_on_cancel(call, end, NULL)) {
        tmk_rpc_call_finish(call, NULL);
    }
}

static void add(tmk_rpc_dispatcher *dispatcher, const ProtobufCServiceDescriptor *descriptor,
                const tmk_rpc_method *methods)
{
    tmk_rpc_dispatcher_add(dispatcher,
                           &(tmk_rpc_service){.descriptor = descriptor,
                                              .files = tmk_schema_proto_descriptors,
                                              .files_size = tmk_schema_proto_descriptors_size,
                                              .methods = methods});
}

tmk_rpc_dispatcher *echo_dispatcher_new(void)
{
    static const tmk_rpc_method query[] = {{"Sql", sql}, {"Metrics", metrics}, {0}};
    static const tmk_rpc_method ingest[] = {{"Publish", publish}, {"Orders", orders}, {0}};
    tmk_rpc_dispatcher *dispatcher = tmk_rpc_dispatcher_new();
    add(dispatcher, &telemark__v1__query__descriptor, query);
    add(dispatcher, &telemark__v1__ingest__descriptor, ingest);
    return dispatcher;
}
