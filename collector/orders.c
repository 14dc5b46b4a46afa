#include "collector/orders.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "schema/limits.h"

enum {
    AGENT_ID_BYTES = 16,
    MAX_ROLL_CALLS = 256
};

#define CLOSING_PATIENCE_US (2 * G_USEC_PER_SEC)

struct tmk_orders {
    int64_t timeout_ns;
    GMutex lock;
    GCond call_ended;
    GHashTable *agents;  /* A set of agent, by id and run. */
    unsigned open_calls; /* Those that were replaced and have yet to end, too. */
    GQueue roll_calls;   /* tmk_roll_call */
    uint64_t next_order_id;
};

/* Its call's cancel callback frees it. */
typedef struct {
    tmk_orders *orders;
    tmk_rpc_call *call;
    const Telemark__V1__OrdersRequest *identity;
} agent;

static guint hash_agent(const void *data)
{
    const Telemark__V1__OrdersRequest *identity = ((const agent *)data)->identity;
    return g_str_hash(identity->host) ^ g_int64_hash(&identity->run_id);
}

static gboolean is_same_agent(const void *one, const void *other)
{
    const Telemark__V1__OrdersRequest *a = ((const agent *)one)->identity;
    const Telemark__V1__OrdersRequest *b = ((const agent *)other)->identity;
    return a->run_id == b->run_id && g_str_equal(a->host, b->host) &&
           memcmp(a->agent_id.data, b->agent_id.data, AGENT_ID_BYTES) == 0;
}

tmk_orders *tmk_orders_new(int64_t timeout_ns)
{
    tmk_orders *orders = g_new0(tmk_orders, 1);
    orders->timeout_ns = timeout_ns;
    g_mutex_init(&orders->lock);
    g_cond_init(&orders->call_ended);
    orders->agents = g_hash_table_new(hash_agent, is_same_agent);
    /* So that an answer to the previous collector's order matches none of ours. */
    orders->next_order_id = (uint64_t)tmk_clock_wall_ns() / TMK_US;
    return orders;
}

/* With the lock held: replies for every roll call that is complete or out of time. */
static void conclude_roll_calls(tmk_orders *orders, int64_t now_ns)
{
    for (GList *link = orders->roll_calls.head, *next; link != NULL; link = next) {
        next = link->next;
        if (tmk_roll_call_is_over(link->data, now_ns)) {
            tmk_roll_call_conclude(link->data);
            g_queue_delete_link(&orders->roll_calls, link);
        }
    }
}

static gboolean on_timeout(void *data)
{
    tmk_orders *orders = data;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&orders->lock);
    conclude_roll_calls(orders, tmk_clock_boot_ns());
    return G_SOURCE_REMOVE;
}

static void on_agent_gone(tmk_rpc_call *call, const GError *reason, void *data)
{
    g_autofree agent *gone = data;
    tmk_orders *orders = gone->orders;
    tmk_log_debug("agent %s left: %s", gone->identity->host, reason->message);
    g_mutex_lock(&orders->lock);
    if (g_hash_table_lookup(orders->agents, gone) == gone) {
        g_hash_table_remove(orders->agents, gone);
    }
    for (GList *link = orders->roll_calls.head; link != NULL; link = link->next) {
        tmk_roll_call_excuse(link->data, gone, TMK_UNAVAILABLE,
                             "the agent left before it answered");
    }
    conclude_roll_calls(orders, tmk_clock_boot_ns());
    orders->open_calls--;
    g_cond_signal(&orders->call_ended);
    g_mutex_unlock(&orders->lock);
    tmk_rpc_call_finish(call, reason);
}

static bool add_agent(tmk_orders *orders, agent *added)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&orders->lock);
    if (!tmk_rpc_call_on_cancel(added->call, on_agent_gone, added)) {
        return false;
    }
    const agent *stale = g_hash_table_lookup(orders->agents, added);
    if (stale != NULL) {
        g_autoptr(GError) reason =
            g_error_new_literal(TMK_ERROR, TMK_ABORTED, "the same agent has called again");
        tmk_rpc_call_cancel(stale->call, reason);
    }
    g_hash_table_add(orders->agents, added);
    orders->open_calls++;
    return true;
}

void tmk_orders_enrol(tmk_orders *orders, tmk_rpc_call *call,
                      const Telemark__V1__OrdersRequest *request)
{
    if (request->agent_id.len != AGENT_ID_BYTES || *request->host == '\0' ||
        strlen(request->host) > TMK_MAX_NAME_BYTES) {
        tmk_rpc_call_fail(call, TMK_INVALID_ARGUMENT,
                          "agent_id must have %d bytes, and host from 1 to %d", AGENT_ID_BYTES,
                          TMK_MAX_NAME_BYTES);
        return;
    }
    tmk_log_debug("agent %s joined from %s", request->host, tmk_rpc_call_peer(call));
    agent *added = g_new(agent, 1);
    *added = (agent){.orders = orders, .call = call, .identity = request};
    if (!add_agent(orders, added)) {
        g_free(added);
        tmk_rpc_call_fail(call, TMK_CANCELLED, "the call was cancelled");
    }
}

void tmk_orders_answer(tmk_orders *orders, tmk_rpc_call *call,
                       const Telemark__V1__AnswerRequest *request, const char *bound_host)
{
    g_mutex_lock(&orders->lock);
    for (GList *link = orders->roll_calls.head; link != NULL; link = link->next) {
        tmk_roll_call_record(link->data, request, bound_host);
    }
    conclude_roll_calls(orders, tmk_clock_boot_ns());
    g_mutex_unlock(&orders->lock);
    Telemark__V1__AnswerResponse response = TELEMARK__V1__ANSWER_RESPONSE__INIT;
    tmk_rpc_call_reply(call, &response.base);
}

/* With the lock held. The error is for a glob that matches nobody. */
static bool select_agents(tmk_orders *orders, const tmk_dispatch *dispatch, GPtrArray *chosen,
                          GError **error)
{
    const char *hosts = dispatch->hosts == NULL ? dispatch->glob : "";
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, orders->agents);
    for (void *key; g_hash_table_iter_next(&iterator, &key, NULL);) {
        char *host = ((agent *)key)->identity->host;
        if (dispatch->hosts != NULL ? g_hash_table_contains(dispatch->hosts, host)
                                    : *hosts == '\0' || tmk_glob_match(hosts, host)) {
            g_ptr_array_add(chosen, key);
        } else {
            g_ptr_array_add(others, host);
        }
    }
    if (chosen->len > 0 || *hosts == '\0') {
        return true;
    }
    g_ptr_array_add(others, NULL);
    g_autofree char *hint = tmk_did_you_mean(hosts, (const char *const *)others->pdata);
    return tmk_fail(error, TMK_NOT_FOUND, "no connected agent's host matches '%s'%s", hosts, hint);
}

static bool start_roll_call(tmk_orders *orders, const tmk_dispatch *dispatch, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&orders->lock);
    if (orders->roll_calls.length >= MAX_ROLL_CALLS) {
        return tmk_fail(error, TMK_RESOURCE_EXHAUSTED,
                        "%d orders await their answers already; try again shortly", MAX_ROLL_CALLS);
    }
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    if (!select_agents(orders, dispatch, chosen, error)) {
        return false;
    }
    int64_t now_ns = tmk_clock_boot_ns();
    int64_t lasts_ns = dispatch->lasts_ns;
    int64_t left_ns = MAX(dispatch->deadline_ns - now_ns, 0);
    int64_t timeout_ns =
        MIN(lasts_ns + orders->timeout_ns, left_ns - MAX(left_ns - lasts_ns, 0) / 10);
    Telemark__V1__Order order = dispatch->order;
    tmk_roll_call *roll = tmk_roll_call_new(dispatch->sink, dispatch->data, &order,
                                            orders->next_order_id, now_ns + timeout_ns);
    for (guint i = 0; i < chosen->len; i++) {
        const agent *target = chosen->pdata[i];
        order.id = orders->next_order_id++;
        tmk_roll_call_expect(roll, target, target->identity->host, target->identity->run_id);
        if (!tmk_rpc_call_try_send(target->call, &order.base, NULL)) {
            tmk_roll_call_excuse(roll, target, TMK_UNAVAILABLE, "the agent is not taking orders");
        }
    }
    g_queue_push_tail(&orders->roll_calls, roll);
    conclude_roll_calls(orders, now_ns);
    g_timeout_add((guint)(timeout_ns / TMK_MS + 2), on_timeout, orders);
    return true;
}

bool tmk_orders_send(tmk_orders *orders, const tmk_dispatch *dispatch, GError **error)
{
    if (dispatch->hosts == NULL && strlen(dispatch->glob) > TMK_MAX_ORDER_GLOB_BYTES) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT, "hosts may have at most %d bytes",
                        TMK_MAX_ORDER_GLOB_BYTES);
    }
    return start_roll_call(orders, dispatch, error);
}

void tmk_orders_send_for(tmk_orders *orders, tmk_rpc_call *call, const char *hosts,
                         Telemark__V1__Order order, tmk_roll_call_sink reply)
{
    tmk_dispatch dispatch = {.order = order,
                             .glob = hosts,
                             .deadline_ns = tmk_rpc_call_deadline_ns(call),
                             .sink = reply,
                             .data = call};
    g_autoptr(GError) error = NULL;
    if (!tmk_orders_send(orders, &dispatch, &error)) {
        tmk_rpc_call_finish(call, error);
    }
}

static gboolean is_of_host(void *key, void *value G_GNUC_UNUSED, void *host)
{
    return g_str_equal(((const agent *)key)->identity->host, host);
}

bool tmk_orders_is_connected(tmk_orders *orders, const char *host)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&orders->lock);
    return g_hash_table_find(orders->agents, is_of_host, (void *)host) != NULL;
}

unsigned tmk_orders_count_agents(tmk_orders *orders)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&orders->lock);
    return g_hash_table_size(orders->agents);
}

void tmk_orders_free(tmk_orders *orders)
{
    while (g_source_remove_by_user_data(orders)) {
    }
    int64_t deadline_us = g_get_monotonic_time() + CLOSING_PATIENCE_US;
    g_mutex_lock(&orders->lock);
    conclude_roll_calls(orders, INT64_MAX);
    while (orders->open_calls > 0 &&
           g_cond_wait_until(&orders->call_ended, &orders->lock, deadline_us)) {
    }
    bool is_unused = orders->open_calls == 0;
    g_mutex_unlock(&orders->lock);
    if (is_unused) { /* Otherwise the transport hangs, and its callbacks may yet run. */
        g_hash_table_unref(orders->agents);
        g_cond_clear(&orders->call_ended);
        g_mutex_clear(&orders->lock);
        g_free(orders);
    }
}
