/* The fleet as agents. Each has a connection of its own, holds Orders open, and has one Publish in
 * flight at most. */
#include "base/clock.h"
#include "rpc/client.h"
#include "telemark/v1/ingest.pb-c.h"
#include "tests/bench/load.h"

enum {
    MAX_BATCHES_A_CALL = 10
};

typedef struct {
    simulated_host host;
    tmk_rpc_client *client;
    tmk_rpc_stream *orders;
    uint32_t due, sent, acknowledged;
    GBytes *ready; /* Its next batch, if there was time to make that beforehand. */
    GAsyncQueue *answered;
    /* Of its last call. The callback sets these, then puts the agent in `answered`. */
    Telemark__V1__PublishResponse *response;
    GError *error;
    int64_t answered_wall_ns;
} load_agent;

typedef struct {
    load_run *load;
    replay_plan *plan;
    load_agent *agents;
    GAsyncQueue *answered;
    uint64_t due, acknowledged; /* Batches, over all hosts. */
} load_fleet;

static void on_answer(void *response, const GError *error, void *data)
{
    load_agent *agent = data;
    agent->response = response;
    agent->error = error != NULL ? g_error_copy(error) : NULL;
    agent->answered_wall_ns = tmk_clock_wall_ns();
    g_async_queue_push(agent->answered, agent);
}

/* `kept` takes the bytes. */
static void add_field(GArray *field, GBytes *bytes, GPtrArray *kept)
{
    ProtobufCBinaryData data = tmk_message_borrow_bytes(bytes);
    g_array_append_val(field, data);
    g_ptr_array_add(kept, bytes);
}

static void prepare(load_agent *agent)
{
    if (agent->ready == NULL) {
        agent->ready = simulated_host_next_batch(&agent->host);
    }
}

static void publish_if_due(const load_fleet *fleet, load_agent *agent)
{
    if (agent->sent > agent->acknowledged || agent->sent == agent->due) {
        return;
    }
    g_autoptr(GPtrArray) kept = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    g_autoptr(GArray) layouts = g_array_new(false, false, sizeof(ProtobufCBinaryData));
    g_autoptr(GArray) batches = g_array_new(false, false, sizeof(ProtobufCBinaryData));
    const GArray *spaces = fleet->plan->corpus->spaces;
    for (guint i = 0; agent->sent == 0 && i < spaces->len; i++) {
        add_field(layouts, tmk_layout_pack(g_array_index(spaces, corpus_space, i).layout), kept);
    }
    for (; agent->sent < agent->due && batches->len < MAX_BATCHES_A_CALL; agent->sent++) {
        prepare(agent);
        add_field(batches, g_steal_pointer(&agent->ready), kept);
    }
    Telemark__V1__PublishRequest request = TELEMARK__V1__PUBLISH_REQUEST__INIT;
    Telemark__V1__ClockReading clock = simulated_host_clock(&agent->host);
    request.clock = fleet->plan->real_time ? &clock : NULL;
    request.sender = agent->host.run_id;
    request.caught_up = true;
    request.n_layouts = layouts->len;
    request.layouts = (ProtobufCBinaryData *)layouts->data;
    request.n_batches = batches->len;
    request.batches = (ProtobufCBinaryData *)batches->data;
    tmk_rpc_unary_async(agent->client, &telemark__v1__ingest__descriptor, "Publish", &request.base,
                        &(tmk_rpc_options){.timeout_ns = TMK_MINUTE}, on_answer, agent);
}

static bool take_receipts(load_fleet *fleet, load_agent *agent, GError **error)
{
    if (agent->error != NULL) {
        g_propagate_prefixed_error(error, g_steal_pointer(&agent->error), "%s: ", agent->host.name);
        return false;
    }
    if (agent->acknowledged + agent->response->n_receipts != agent->sent) {
        return tmk_fail(error, TMK_INTERNAL, "%s: not one receipt a batch", agent->host.name);
    }
    for (size_t i = 0; i < agent->response->n_receipts; i++) {
        const Telemark__V1__Receipt *receipt = agent->response->receipts[i];
        if (receipt->outcome != TELEMARK__V1__OUTCOME__OUTCOME_STORED) {
            return tmk_fail(error, TMK_INTERNAL, "%s: a batch was not stored: outcome %d %s",
                            agent->host.name, receipt->outcome, receipt->reason);
        }
        int64_t latency_ns =
            agent->answered_wall_ns - simulated_host_due_ns(&agent->host, agent->acknowledged++);
        g_array_append_val(fleet->load->latencies_ns, latency_ns);
        fleet->acknowledged++;
    }
    g_clear_pointer(&agent->response, tmk_message_free);
    return true;
}

/* Publishes for the agents whose time has come. Gives the time until the next one's. */
static int64_t keep_time(load_fleet *fleet)
{
    const replay_plan *plan = fleet->plan;
    /* Real hosts make their batches on CPUs of their own, so do that while the collector is idle.
     */
    bool idle = fleet->acknowledged == fleet->due && fleet->due % plan->host_count == 0;
    while (fleet->due < (uint64_t)plan->host_count * plan->seconds) {
        for (uint32_t i = 0; idle && i < plan->host_count; i++) {
            prepare(&fleet->agents[i]);
        }
        idle = false;
        load_agent *agent = &fleet->agents[fleet->due % plan->host_count];
        int64_t left_ns = simulated_host_due_ns(&agent->host, agent->due) - tmk_clock_wall_ns();
        if (plan->real_time && left_ns > 0) {
            return left_ns;
        }
        agent->due++;
        fleet->due++;
        publish_if_due(fleet, agent);
    }
    return TMK_SECOND;
}

static bool run(load_fleet *fleet, GError **error)
{
    load_begin(fleet->load);
    while (fleet->acknowledged < (uint64_t)fleet->plan->host_count * fleet->plan->seconds) {
        load_agent *agent = g_async_queue_timeout_pop(fleet->answered, keep_time(fleet) / TMK_US);
        if (agent != NULL) {
            if (!take_receipts(fleet, agent, error)) {
                return false;
            }
            publish_if_due(fleet, agent);
        }
    }
    for (uint32_t i = 0; i < fleet->plan->host_count; i++) {
        if (tmk_rpc_stream_wait(fleet->agents[i].orders, 0)) {
            return tmk_fail(error, TMK_INTERNAL, "%s: its call for orders did not stay open",
                            fleet->agents[i].host.name);
        }
    }
    return true;
}

static bool connect_agent(load_agent *agent, const char *url, GError **error)
{
    agent->client = tmk_rpc_client_new(url, NULL, error);
    if (agent->client == NULL || !tmk_rpc_client_wait(agent->client, 30 * TMK_SECOND, error)) {
        return false;
    }
    Telemark__V1__OrdersRequest request = TELEMARK__V1__ORDERS_REQUEST__INIT;
    request.agent_id = (ProtobufCBinaryData){sizeof agent->host.agent_id, agent->host.agent_id};
    request.run_id = agent->host.run_id;
    request.host = agent->host.name;
    agent->orders = tmk_rpc_stream_open(agent->client, &telemark__v1__ingest__descriptor, "Orders",
                                        &request.base, NULL);
    return true;
}

static bool connect_fleet(load_fleet *fleet, const char *url, GError **error)
{
    for (uint32_t i = 0; i < fleet->plan->host_count; i++) {
        if (!connect_agent(&fleet->agents[i], url, error)) {
            return false;
        }
    }
    return true;
}

static void fleet_init(load_fleet *fleet, load_run *load)
{
    *fleet = (load_fleet){.load = load, .plan = &load->plan, .answered = g_async_queue_new()};
    fleet->agents = g_new0(load_agent, fleet->plan->host_count);
    for (uint32_t i = 0; i < fleet->plan->host_count; i++) {
        simulated_host_init(&fleet->agents[i].host, fleet->plan, i);
        fleet->agents[i].answered = fleet->answered;
    }
}

static void fleet_clear(load_fleet *fleet)
{
    for (uint32_t i = 0; i < fleet->plan->host_count; i++) {
        load_agent *agent = &fleet->agents[i];
        g_clear_pointer(&agent->orders, tmk_rpc_stream_free);
        g_clear_pointer(&agent->client, tmk_rpc_client_free);
        tmk_message_free(agent->response);
        g_clear_error(&agent->error);
        g_clear_pointer(&agent->ready, g_bytes_unref);
        simulated_host_clear(&agent->host);
    }
    g_free(fleet->agents);
    g_async_queue_unref(fleet->answered);
}

bool load_as_agents(load_run *load, const char *url, GError **error)
{
    load_fleet fleet;
    fleet_init(&fleet, load);
    bool done = connect_fleet(&fleet, url, error) && run(&fleet, error);
    load->wire_bytes = load_count_wire_bytes();
    fleet_clear(&fleet);
    return done;
}
