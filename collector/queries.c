#include "collector/queries.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/values.h"
#include "collector/stats.h"
#include "rpc/timer.h"
#include "sdk/include/telemark.h"
#include "telemark/v1/query.pb-c.h"

#define STOPPING "the collector is stopping"

struct tmk_queries {
    char *store_path;
    GPtrArray *runners; /* A thread for each query that may run. It relays the worker's result. */

    GMutex lock;
    GCond changed, ended;
    tmk_queries_settings settings;
    GQueue waiting; /* query */
    GQueue running; /* query */
    GQueue idle;    /* tmk_worker, the last used first. */
    uint64_t accepted;
    bool held, stopping;
};

/* Whoever takes it out of `waiting` ends it. Its timer holds a second reference. */
typedef struct {
    tmk_queries *pool;
    uint16_t method;
    const ProtobufCMessage *request;
    tmk_rpc_timer timer;
    tmk_queries_settings settings; /* As they were when it came. */
    /* Under the pool's lock. */
    tmk_rpc_call *call; /* NULL once it is being ended. */
    tmk_worker *worker;
    bool cancelled;
} query;

/* Without the lock, which the cancel callback takes. */
static void end_query(query *job, const GError *status)
{
    g_mutex_lock(&job->pool->lock);
    tmk_rpc_call *call = g_steal_pointer(&job->call);
    g_mutex_unlock(&job->pool->lock);
    tmk_rpc_timer_stop(&job->timer);
    tmk_rpc_call_finish(call, status);
    g_atomic_rc_box_release(job);
}

static void on_cancel(tmk_rpc_call *call G_GNUC_UNUSED, const GError *reason, void *data)
{
    query *job = data;
    tmk_queries *pool = job->pool;
    g_mutex_lock(&pool->lock);
    job->cancelled = true;
    if (job->worker != NULL) {
        tmk_worker_kill(job->worker);
    }
    bool was_waiting = g_queue_remove(&pool->waiting, job);
    g_mutex_unlock(&pool->lock);
    if (was_waiting) {
        end_query(job, reason);
    }
}

static void on_timeout(void *data)
{
    query *job = data;
    g_autofree char *limit = tmk_print_duration(job->settings.timeout_ns);
    g_autoptr(GError) reason = g_error_new(
        TMK_ERROR, TMK_DEADLINE_EXCEEDED,
        "the query was not done within %s; narrow it, or raise the collector's --query-timeout",
        limit);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&job->pool->lock);
    if (job->call != NULL) {
        tmk_rpc_call_cancel(job->call, reason);
    }
}

static tmk_worker *find_worker(tmk_queries *pool, const tmk_worker_limits *limits, GError **error)
{
    for (;;) {
        g_mutex_lock(&pool->lock);
        tmk_worker *worker = g_queue_pop_head(&pool->idle);
        g_mutex_unlock(&pool->lock);
        if (worker == NULL) {
            return tmk_worker_start(pool->store_path, limits, error);
        }
        if (tmk_worker_is_ready(worker) && tmk_worker_has_limits(worker, limits)) {
            return worker;
        }
        tmk_worker_free(worker);
    }
}

/* Puts the worker within reach of a cancellation, which may have come already. */
static void assign_worker(query *job, tmk_worker *worker)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&job->pool->lock);
    job->worker = worker;
    if (job->cancelled) {
        tmk_worker_kill(worker);
    }
}

static void release_worker(query *job)
{
    tmk_queries *pool = job->pool;
    g_mutex_lock(&pool->lock);
    g_queue_remove(&pool->running, job);
    g_cond_signal(&pool->ended);
    tmk_worker *worker = g_steal_pointer(&job->worker);
    if (worker != NULL && tmk_worker_is_ready(worker)) {
        g_queue_push_head(&pool->idle, g_steal_pointer(&worker));
    }
    g_mutex_unlock(&pool->lock);
    g_clear_pointer(&worker, tmk_worker_free);
}

static const char *describe(const ProtobufCMessage *request)
{
    return request->descriptor == &telemark__v1__sql_request__descriptor
               ? ((const Telemark__V1__SqlRequest *)request)->sql
               : request->descriptor->short_name;
}

static void run_query(query *job)
{
    g_autoptr(GError) error = NULL;
    int64_t began_ns = tmk_clock_boot_ns();
    TMK_SPAN("query", "run");
    tmk_query_stats_begin();
    tmk_worker *worker = find_worker(job->pool, &job->settings.worker, &error);
    if (worker != NULL) {
        assign_worker(job, worker);
        tmk_worker_run(worker, job->method, job->request, job->call, &error);
    }
    release_worker(job);
    g_autoptr(GError) cancellation = NULL;
    const GError *status = tmk_rpc_call_check(job->call, &cancellation) ? error : cancellation;
    tmk_query_stats_end(tmk_clock_boot_ns() - began_ns, status != NULL);
    tmk_log_debug("query from %s: %s after %.3f s: %.200s", tmk_rpc_call_peer(job->call),
                  tmk_code_name(tmk_error_code(status)),
                  (double)(tmk_clock_boot_ns() - began_ns) / TMK_SECOND, describe(job->request));
    end_query(job, status);
}

/* NULL once the pool is stopping and nothing waits. */
static query *next_query(tmk_queries *pool)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pool->lock);
    while ((pool->waiting.length == 0 || pool->held) && !pool->stopping) {
        g_cond_wait(&pool->changed, &pool->lock);
    }
    query *job = g_queue_pop_head(&pool->waiting);
    if (job != NULL) {
        g_queue_push_tail(&pool->running, job);
    }
    return job;
}

static void *run_queries(void *pool)
{
    for (query *job; (job = next_query(pool)) != NULL;) {
        run_query(job);
    }
    return NULL;
}

tmk_queries *tmk_queries_start(const char *store_path, const tmk_queries_settings *settings)
{
    tmk_queries *pool = g_new0(tmk_queries, 1);
    pool->store_path = g_strdup(store_path);
    pool->settings = *settings;
    g_mutex_init(&pool->lock);
    g_cond_init(&pool->changed);
    g_cond_init(&pool->ended);
    pool->runners = g_ptr_array_new();
    for (unsigned i = 0; i < settings->workers; i++) {
        g_ptr_array_add(pool->runners, g_thread_new("query", run_queries, pool));
    }
    return pool;
}

static bool enqueue(tmk_queries *pool, query *job, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pool->lock);
    if (pool->stopping) {
        return tmk_fail(error, TMK_UNAVAILABLE, STOPPING);
    }
    if (pool->running.length + pool->waiting.length >=
        pool->settings.workers + pool->settings.max_waiting) {
        return tmk_fail(error, TMK_RESOURCE_EXHAUSTED,
                        "the collector is busy with %u queries; try again, or raise its "
                        "--query-workers or --query-queue",
                        pool->running.length + pool->waiting.length);
    }
    if (!tmk_rpc_call_on_cancel(job->call, on_cancel, job)) {
        return tmk_fail(error, TMK_CANCELLED, "the query was cancelled");
    }
    tmk_rpc_timer_start(&job->timer, tmk_rpc_time_after(job->settings.timeout_ns));
    g_queue_push_tail(&pool->waiting, job);
    pool->accepted++;
    g_cond_signal(&pool->changed);
    return true;
}

void tmk_queries_submit(tmk_queries *queries, tmk_rpc_call *call, uint16_t method,
                        const ProtobufCMessage *request)
{
    g_mutex_lock(&queries->lock);
    tmk_queries_settings settings = queries->settings;
    g_mutex_unlock(&queries->lock);
    query *job = g_atomic_rc_box_new(query);
    *job = (query){.pool = queries,
                   .method = method,
                   .request = request,
                   .call = call,
                   .settings = settings,
                   .timer = {.owner = job, .fire = on_timeout, .unref = g_atomic_rc_box_release}};
    g_autoptr(GError) error = NULL;
    if (!enqueue(queries, job, &error)) {
        end_query(job, error);
    }
}

void tmk_queries_set_limits(tmk_queries *queries, const tmk_queries_settings *settings)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&queries->lock);
    queries->settings.max_waiting = settings->max_waiting;
    queries->settings.timeout_ns = settings->timeout_ns;
    queries->settings.worker = settings->worker;
}

tmk_queries_counts tmk_queries_count(tmk_queries *queries)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&queries->lock);
    return (tmk_queries_counts){.accepted = queries->accepted, .running = queries->running.length};
}

void tmk_queries_hold(tmk_queries *queries, bool held)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&queries->lock);
    queries->held = held;
    g_cond_broadcast(&queries->changed);
}

unsigned tmk_queries_end_running(tmk_queries *queries, const GError *reason)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&queries->lock);
    for (GList *link = queries->running.head; link != NULL; link = link->next) {
        tmk_rpc_call_cancel(((query *)link->data)->call, reason);
    }
    return queries->running.length;
}

bool tmk_queries_await_end(tmk_queries *queries, int64_t timeout_ns)
{
    int64_t deadline_us = g_get_monotonic_time() + timeout_ns / TMK_US;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&queries->lock);
    while (queries->running.length > 0 &&
           g_cond_wait_until(&queries->ended, &queries->lock, deadline_us)) {
    }
    return queries->running.length == 0;
}

void tmk_queries_stop(tmk_queries *queries)
{
    g_autoptr(GError) reason = g_error_new_literal(TMK_ERROR, TMK_UNAVAILABLE, STOPPING);
    g_mutex_lock(&queries->lock);
    queries->stopping = true;
    GList *waiting = queries->waiting.head;
    g_queue_init(&queries->waiting);
    g_cond_broadcast(&queries->changed);
    g_mutex_unlock(&queries->lock);

    tmk_queries_end_running(queries, reason);
    for (GList *link = waiting; link != NULL; link = link->next) {
        end_query(link->data, reason);
    }
    g_list_free(waiting);
    for (guint i = 0; i < queries->runners->len; i++) {
        g_thread_join(queries->runners->pdata[i]);
    }
    g_queue_clear_full(&queries->idle, (GDestroyNotify)tmk_worker_free);
}

void tmk_queries_free(tmk_queries *queries)
{
    g_ptr_array_unref(queries->runners);
    g_cond_clear(&queries->changed);
    g_cond_clear(&queries->ended);
    g_mutex_clear(&queries->lock);
    g_free(queries->store_path);
    g_free(queries);
}
