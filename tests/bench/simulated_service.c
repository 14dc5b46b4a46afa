#include "tests/bench/simulated_service.h"

#include "base/clock.h"
#include "schema/id.h"

enum {
    PID = 1000,
    WORKER = 1001,
    SERVER = 1002,
    GZIP = 2000,
    LOGGER = 3000
};

/* The moments of one request, in order. */
typedef struct {
    uint64_t serial; /* Among its host's requests. */
    int64_t key;
    int64_t start, call, sent, serve, served, answered, render, preempted, resumed, end;
    int64_t rival; /* The thread that runs from `preempted` to `resumed`, or 0. */
} request_plan;

/* SplitMix64: a generator that is cheap to seed, so that both hosts can work a request out. */
static uint64_t next_random(uint64_t *state)
{
    uint64_t mixed = *state += 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebU;
    return mixed ^ mixed >> 31;
}

/* Within a quarter of it, either way. */
static int64_t about(uint64_t *state, int64_t usual_us)
{
    int64_t usual_ns = usual_us * TMK_US;
    return usual_ns * 3 / 4 + (int64_t)(next_random(state) % (uint64_t)(usual_ns / 2));
}

static request_plan plan_request(const service_second *second, uint32_t host, uint32_t number)
{
    request_plan plan = {.serial = (uint64_t)second->number * second->requests + number};
    uint64_t state = (uint64_t)host << 40 | plan.serial;
    plan.key = (int64_t)next_random(&state);
    plan.start = second->ts + number * TMK_SECOND / second->requests + about(&state, 10000);
    plan.call = plan.start + about(&state, 500);
    plan.sent = plan.call + about(&state, 20);
    plan.serve = plan.sent + about(&state, 100);
    plan.served = plan.serve + about(&state, 1000);
    plan.answered = plan.served + about(&state, 100);
    plan.render = plan.answered + about(&state, 20);
    plan.preempted = plan.resumed = plan.render + about(&state, 800);
    if (host == second->host_count / 2 && second->number % 10 >= 8) {
        plan.rival = GZIP;
        plan.resumed += about(&state, 12000);
    } else if (next_random(&state) % 20 == 0) { /* Noise, on every host. */
        plan.rival = LOGGER;
        plan.resumed += about(&state, 200);
    }
    plan.end = plan.resumed + about(&state, 800);
    return plan;
}

static int64_t add_span(tmk_timeline *block, tmk_span_record span, const char *name, int64_t ts,
                        int64_t end_ts)
{
    span.ts = ts;
    span.dur = end_ts - ts;
    span.pid = PID;
    span.category = tmk_timeline_intern(block, "shop");
    span.name = tmk_timeline_intern(block, name);
    tmk_timeline_add(block, TMK_SPANS, &span);
    return span.id;
}

/* `blocked_on` is NULL for a thread that was preempted. */
static void add_run(tmk_timeline *block, int64_t tid, int64_t ts, int64_t end_ts,
                    const char *blocked_on)
{
    const char *comm = tid == GZIP ? "gzip" : tid == LOGGER ? "logger" : "shop";
    tmk_sched_record run = {.ts = ts,
                            .dur = end_ts - ts,
                            .cpu = tid == SERVER,
                            .pid = tid == WORKER || tid == SERVER ? PID : tid,
                            .tid = tid,
                            .comm = tmk_timeline_intern(block, comm),
                            .preempted = blocked_on == NULL,
                            .blocked_in = tmk_timeline_intern(block, blocked_on ? "read" : NULL),
                            .blocked_on = tmk_timeline_intern(block, blocked_on)};
    tmk_timeline_add(block, TMK_SCHED, &run);
}

static void add_worker_runs(tmk_timeline *block, const request_plan *plan)
{
    add_run(block, WORKER, plan->start - 10 * TMK_US, plan->sent, "network");
    int64_t since = plan->answered;
    if (plan->rival != 0) {
        add_run(block, WORKER, since, plan->preempted, NULL);
        add_run(block, plan->rival, plan->preempted, plan->resumed, NULL);
        since = plan->resumed;
    }
    add_run(block, WORKER, since, plan->end + 10 * TMK_US, "network");
}

static int64_t first_id(uint32_t host, uint32_t tid, uint64_t counter)
{
    uint32_t origin[] = {host, tid};
    return tmk_id(tmk_id_base(origin, sizeof origin), counter);
}

static void add_request(tmk_timeline *block, uint32_t host, const request_plan *plan)
{
    tmk_span_record request = {.id = first_id(host, WORKER, 4 * plan->serial), .tid = WORKER};
    tmk_span_record child = {.id = request.id + 1, .tid = WORKER, .parent_id = request.id};
    add_span(block, child, "parse", plan->start + TMK_US, plan->call - TMK_US);
    child.id++;
    add_span(block, child, "call", plan->call, plan->render - TMK_US);
    tmk_timeline_add(block, TMK_FLOWS,
                     &(tmk_flow_record){plan->key, plan->call, child.id, TMK_FLOW_BEGIN});
    child.id++;
    add_span(block, child, "render", plan->render, plan->end - TMK_US);
    char args[32];
    g_snprintf(args, sizeof args, "{\"shard\":%d}", (int)(plan->key & 63));
    request.args = tmk_timeline_intern(block, args);
    add_span(block, request, "request", plan->start, plan->end);
    add_worker_runs(block, plan);
}

static void add_serve(tmk_timeline *block, uint32_t host, const request_plan *plan)
{
    tmk_span_record serve = {.id = first_id(host, SERVER, plan->serial), .tid = SERVER};
    add_span(block, serve, "serve", plan->serve, plan->served);
    tmk_timeline_add(block, TMK_FLOWS,
                     &(tmk_flow_record){plan->key, plan->serve, serve.id, TMK_FLOW_END});
    add_run(block, SERVER, plan->serve - 10 * TMK_US, plan->served + 20 * TMK_US, "network");
}

GBytes *simulated_service_block(const service_second *second)
{
    g_autoptr(tmk_timeline) block = tmk_timeline_new();
    uint32_t caller = (second->host + second->host_count - 1) % second->host_count;
    for (uint32_t number = 0; number < second->requests; number++) {
        request_plan own = plan_request(second, second->host, number);
        request_plan callers = plan_request(second, caller, number);
        add_request(block, second->host, &own);
        add_serve(block, second->host, &callers);
    }
    return tmk_timeline_encode(block);
}
