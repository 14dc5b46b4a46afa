/* bench-load: a fleet of simulated agents. Each has a connection of its own, holds Orders open, and
 * has one Publish in flight at most. Any failed call fails the run. */
#include "base/clock.h"
#include "base/options.h"
#include "rpc/client.h"
#include "telemark/v1/ingest.pb-c.h"
#include "tests/bench/simulated_host.h"
#include "tests/bench/simulated_service.h"

#include <sys/resource.h>

enum {
    MAX_BATCHES_A_CALL = 10
};

static const char *const times_names[] = {
    [TIMES_GRID] = "grid", [TIMES_RECORDED] = "recorded", [TIMES_JITTERED] = "jittered", NULL};

static const tmk_option option_table[] = {
    {.name = "collector", .type = TMK_OPTION_TEXT, .help = "Where to publish", .flag_only = true},
    {.name = "corpus", .type = TMK_OPTION_TEXT, .help = "The recording to replay, as CSV"},
    {.name = "hosts",
     .type = TMK_OPTION_NUMBER,
     .initial = "100",
     .minimum = 1,
     .maximum = 100000,
     .help = "How many hosts to simulate"},
    {.name = "seconds",
     .type = TMK_OPTION_NUMBER,
     .initial = "60",
     .minimum = 1,
     .maximum = 1000000,
     .help = "How many batches each sends, one for each second"},
    {.name = "requests",
     .type = TMK_OPTION_NUMBER,
     .initial = "0",
     .maximum = SERVICE_MAX_REQUESTS,
     .help = "How many requests of five spans each host serves a second"},
    {.name = "times",
     .type = TMK_OPTION_ENUM,
     .initial = "recorded",
     .choices = times_names,
     .help = "How frames are stamped"},
    {.name = "real-time",
     .type = TMK_OPTION_BOOL,
     .help = "Send each batch when the wall clock reaches its second, not as fast as possible"},
    {0},
};

static const tmk_program program = {.name = "bench-load",
                                    .summary = "Feed a collector from simulated hosts",
                                    .tables = {option_table},
                                    .plain_log = true};

typedef struct {
    simulated_host host;
    tmk_rpc_client *client;
    tmk_rpc_stream *orders;
    uint32_t sent, acknowledged;
    GBytes *ready; /* Its next batch, if there was time to make that beforehand. */
    GAsyncQueue *answered;
    /* Of its last call. The callback sets these, then puts the agent in `answered`. */
    Telemark__V1__PublishResponse *response;
    GError *error;
    int64_t answered_wall_ns;
} load_agent;

typedef struct {
    replay_plan plan;
    bool real_time;
    load_agent *agents;
    GAsyncQueue *answered;
    uint32_t seconds_due;
    GArray *latencies_ns; /* For each acknowledged batch: from its second to its receipt. */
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
    if (agent->sent > agent->acknowledged || agent->sent == fleet->seconds_due) {
        return;
    }
    g_autoptr(GPtrArray) kept = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    g_autoptr(GArray) layouts = g_array_new(false, false, sizeof(ProtobufCBinaryData));
    g_autoptr(GArray) batches = g_array_new(false, false, sizeof(ProtobufCBinaryData));
    const GArray *spaces = fleet->plan.corpus->spaces;
    for (guint i = 0; agent->sent == 0 && i < spaces->len; i++) {
        add_field(layouts, tmk_layout_pack(g_array_index(spaces, corpus_space, i).layout), kept);
    }
    for (; agent->sent < fleet->seconds_due && batches->len < MAX_BATCHES_A_CALL; agent->sent++) {
        prepare(agent);
        add_field(batches, g_steal_pointer(&agent->ready), kept);
    }
    Telemark__V1__PublishRequest request = TELEMARK__V1__PUBLISH_REQUEST__INIT;
    request.n_layouts = layouts->len;
    request.layouts = (ProtobufCBinaryData *)layouts->data;
    request.n_batches = batches->len;
    request.batches = (ProtobufCBinaryData *)batches->data;
    tmk_rpc_unary_async(agent->client, &telemark__v1__ingest__descriptor, "Publish", &request.base,
                        &(tmk_rpc_options){.timeout_ns = TMK_MINUTE}, on_answer, agent);
}

static int64_t wall_of_second(const load_fleet *fleet, uint32_t second)
{
    return fleet->plan.first_wall_ns + second * TMK_SECOND;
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
        int64_t latency_ns = agent->answered_wall_ns - wall_of_second(fleet, agent->acknowledged++);
        g_array_append_val(fleet->latencies_ns, latency_ns);
    }
    g_clear_pointer(&agent->response, tmk_message_free);
    return true;
}

/* Publishes for every idle agent if another second has come. Gives the time until the next. */
static int64_t keep_time(load_fleet *fleet)
{
    if (fleet->seconds_due == fleet->plan.seconds) {
        return TMK_SECOND;
    }
    /* Real hosts make their batches on CPUs of their own, so do that while the collector is idle.
     */
    bool idle = fleet->latencies_ns->len == (uint64_t)fleet->plan.host_count * fleet->seconds_due;
    for (uint32_t i = 0; idle && i < fleet->plan.host_count; i++) {
        prepare(&fleet->agents[i]);
    }
    int64_t left_ns = wall_of_second(fleet, fleet->seconds_due) - tmk_clock_wall_ns();
    if (left_ns > 0) {
        return left_ns;
    }
    fleet->seconds_due = fleet->real_time ? fleet->seconds_due + 1 : fleet->plan.seconds;
    for (uint32_t i = 0; i < fleet->plan.host_count; i++) {
        publish_if_due(fleet, &fleet->agents[i]);
    }
    return 0;
}

static bool run(load_fleet *fleet, GError **error)
{
    int64_t start_second = tmk_clock_wall_ns() / TMK_SECOND;
    start_second += fleet->real_time ? 1 : -(int64_t)fleet->plan.seconds;
    fleet->plan.first_wall_ns = start_second * TMK_SECOND;
    while (fleet->latencies_ns->len < (uint64_t)fleet->plan.host_count * fleet->plan.seconds) {
        load_agent *agent = g_async_queue_timeout_pop(fleet->answered, keep_time(fleet) / TMK_US);
        if (agent != NULL) {
            if (!take_receipts(fleet, agent, error)) {
                return false;
            }
            publish_if_due(fleet, agent);
        }
    }
    for (uint32_t i = 0; i < fleet->plan.host_count; i++) {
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
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    for (uint32_t i = 0; i < fleet->plan.host_count; i++) {
        if (!connect_agent(&fleet->agents[i], url, error)) {
            return false;
        }
    }
    return true;
}

static void fleet_init(load_fleet *fleet, const host_corpus *corpus, const tmk_options *options)
{
    *fleet = (load_fleet){.plan = {.corpus = corpus,
                                   .times = tmk_options_int(options, "times"),
                                   .host_count = tmk_options_int(options, "hosts"),
                                   .seconds = tmk_options_int(options, "seconds"),
                                   .requests = tmk_options_int(options, "requests")},
                          .real_time = tmk_options_bool(options, "real-time"),
                          .answered = g_async_queue_new(),
                          .latencies_ns = g_array_new(false, false, sizeof(int64_t))};
    fleet->agents = g_new0(load_agent, fleet->plan.host_count);
    for (uint32_t i = 0; i < fleet->plan.host_count; i++) {
        simulated_host_init(&fleet->agents[i].host, &fleet->plan, i);
        fleet->agents[i].answered = fleet->answered;
    }
}

static void fleet_clear(load_fleet *fleet)
{
    for (uint32_t i = 0; i < fleet->plan.host_count; i++) {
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
    g_array_unref(fleet->latencies_ns);
}

static int compare_latencies(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static void print_result(load_fleet *fleet)
{
    static const guint percentiles[] = {50, 90, 99, 100};
    GArray *latencies = fleet->latencies_ns;
    g_array_sort(latencies, compare_latencies);
    printf("{");
    digest_print(&fleet->plan.made);
    for (size_t i = 0; fleet->real_time && i < G_N_ELEMENTS(percentiles); i++) {
        size_t rank = (size_t)(latencies->len - 1) * percentiles[i] / 100;
        printf(", \"p%u_ms\": %.3f", percentiles[i],
               (double)g_array_index(latencies, int64_t, rank) / TMK_MS);
    }
    printf("}\n");
}

int main(G_GNUC_UNUSED int argc, char **argv)
{
    int status;
    g_autoptr(tmk_options) options = tmk_program_start(&program, argv, &status);
    if (options == NULL) {
        return status;
    }
    const char *url = tmk_options_text(options, "collector");
    if (*url == '\0') {
        return tmk_usage_error(options, "name a collector of your own with --collector");
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(host_corpus) corpus = corpus_read(tmk_options_text(options, "corpus"), &error);
    if (corpus != NULL) {
        load_fleet fleet;
        fleet_init(&fleet, corpus, options);
        if (connect_fleet(&fleet, url, &error) && run(&fleet, &error)) {
            print_result(&fleet);
        }
        fleet_clear(&fleet);
    }
    if (error != NULL) {
        fprintf(stderr, "bench-load: %s\n", error->message);
        return TMK_EXIT_FAILURE;
    }
    return TMK_EXIT_OK;
}
