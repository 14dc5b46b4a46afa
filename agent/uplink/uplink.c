#include "agent/uplink/uplink.h"

#include "agent/stats.h"
#include "agent/uplink/clock_filter.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/supervisor.h"
#include "rpc/stats.h"
#include "sdk/include/telemark.h"

#define CALL_TIMEOUT_NS (30 * TMK_SECOND)
#define MIN_PAUSE_NS (250 * TMK_MS)
#define MAX_PAUSE_NS (10 * TMK_SECOND)
#define DISK_PATIENCE_NS TMK_SECOND

/* So many calls ask the time before any batch is sent: at the start, and after a failure or a
 * silence. The first of them often has to wait for the connection. */
enum {
    PROBES = 3
};
#define SILENCE_NS (30 * TMK_SECOND)

#define PUBLISH_METHOD "Ingest/Publish"

/* One Publish. The client's callback fills in its result. */
typedef struct {
    tmk_uplink *uplink;
    tmk_shipment *shipment; /* NULL if it only asks the time. */
    int64_t sent_ns, returned_ns;
    Telemark__V1__PublishResponse *response;
    GError *error;
} call;

/* One tmk_uplink_drain. */
typedef struct {
    guint ticket;
    bool marked, done;
    int64_t mark;
} waiter;

struct tmk_uplink {
    tmk_rpc_client *client;
    tmk_batcher *batcher;
    GThread *thread;

    GMutex lock;
    GCond work, progress;
    bool woken, stopped;
    bool is_routine; /* One call is out, and a good receipt for it can wait for the next turn. */
    int64_t stop_ns; /* When it must have stopped, or 0. */
    GQueue returned; /* Of call. */
    GQueue waiters;
    guint arrivals; /* Of waiters, so far. */

    /* The thread's own. */
    tmk_outbox *outbox;
    tmk_clock_filter clock;
    int probes_owed;
    bool probing;
    int64_t heard_ns;
    int64_t pause_ns; /* 0 while the collector answers. */
    int64_t retry_ns;
    bool ever_answered;
};

static void free_call(void *data)
{
    call *finished = data;
    tmk_message_free(finished->response);
    g_clear_error(&finished->error);
    g_free(finished);
}

static void wake_locked(tmk_uplink *uplink)
{
    uplink->woken = true;
    g_cond_signal(&uplink->work);
}

/* The signal comes after the unlocking, or the thread would wake only to wait for the lock. */
static void wake(void *data)
{
    tmk_uplink *uplink = data;
    g_mutex_lock(&uplink->lock);
    uplink->woken = true;
    g_mutex_unlock(&uplink->lock);
    g_cond_signal(&uplink->work);
}

static bool is_one_stored(const Telemark__V1__PublishResponse *response)
{
    return response != NULL && response->n_receipts == 1 &&
           response->receipts[0]->outcome == TELEMARK__V1__OUTCOME__OUTCOME_STORED;
}

static void on_return(void *response, const GError *error, void *data)
{
    call *finished = data;
    finished->returned_ns = tmk_clock_boot_ns();
    tmk_rpc_count_end(PUBLISH_METHOD, tmk_error_code(error),
                      finished->returned_ns - finished->sent_ns);
    finished->response = response;
    finished->error = error != NULL ? g_error_copy(error) : NULL;
    tmk_uplink *uplink = finished->uplink;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&uplink->lock);
    g_queue_push_tail(&uplink->returned, finished);
    if (uplink->is_routine && is_one_stored(response)) {
        tmk_uplink_stats_set(TMK_UPLINK_SPOOL_BATCHES, 0);
    } else {
        wake_locked(uplink);
    }
}

static void start_call(tmk_uplink *uplink, tmk_shipment *shipment)
{
    Telemark__V1__PublishRequest request = TELEMARK__V1__PUBLISH_REQUEST__INIT;
    if (shipment != NULL) {
        request = *tmk_shipment_request(shipment);
        request.clock = uplink->clock.has_given ? &uplink->clock.given : NULL;
    }
    call *started = g_new(call, 1);
    *started = (call){.uplink = uplink, .shipment = shipment, .sent_ns = tmk_clock_boot_ns()};
    tmk_rpc_count_start(PUBLISH_METHOD);
    tmk_rpc_unary_async(uplink->client, &telemark__v1__ingest__descriptor, "Publish", &request.base,
                        &(tmk_rpc_options){.timeout_ns = CALL_TIMEOUT_NS}, on_return, started);
}

static void send_all(tmk_uplink *uplink)
{
    if (tmk_clock_boot_ns() - uplink->heard_ns > SILENCE_NS) {
        uplink->probes_owed = PROBES;
    }
    if (uplink->probes_owed > 0) {
        if (!uplink->probing) {
            uplink->probing = true;
            start_call(uplink, NULL);
        }
        return;
    }
    for (tmk_shipment *shipment;
         (shipment = tmk_outbox_ship(uplink->outbox, tmk_clock_boot_ns())) != NULL;) {
        start_call(uplink, shipment);
    }
}

static void note_success(tmk_uplink *uplink)
{
    if (uplink->pause_ns != 0 || !uplink->ever_answered) {
        tmk_log_info("the collector at %s answers", tmk_rpc_client_url(uplink->client));
    }
    uplink->ever_answered = true;
    uplink->pause_ns = uplink->retry_ns = 0;
}

static void note_round_trip(tmk_uplink *uplink, const call *finished)
{
    uplink->heard_ns = finished->returned_ns;
    tmk_round_trip trip = {.sent_ns = finished->sent_ns,
                           .returned_ns = finished->returned_ns,
                           .received_wall_ns = finished->response->received_wall,
                           .answered_wall_ns = finished->response->answered_wall,
                           .wall_offset_ns = tmk_batcher_wall_offset(uplink->batcher)};
    const Telemark__V1__ClockReading *reading = tmk_clock_filter_add(&uplink->clock, &trip);
    if (reading != NULL) {
        tmk_batcher_set_clock(uplink->batcher, reading);
    }
}

static const char *explain(const call *finished)
{
    if (finished->error != NULL) {
        return finished->error->message;
    }
    for (size_t i = 0; i < finished->response->n_receipts; i++) {
        if (finished->response->receipts[i]->outcome == TELEMARK__V1__OUTCOME__OUTCOME_DEFERRED) {
            return finished->response->receipts[i]->reason;
        }
    }
    return "the collector's receipts make no sense";
}

/* Without a connection a try costs the collector nothing: the client paces its own redialling. */
static void note_failure(tmk_uplink *uplink, const call *finished)
{
    if (uplink->pause_ns == 0) {
        tmk_log_warn("%s; batches wait in the spool meanwhile", explain(finished));
    }
    int64_t longest_ns = tmk_rpc_client_wait(uplink->client, 0, NULL) ? MAX_PAUSE_NS : TMK_SECOND;
    uplink->pause_ns = CLAMP(2 * uplink->pause_ns, MIN_PAUSE_NS, longest_ns);
    uplink->retry_ns =
        finished->returned_ns + (int64_t)((double)uplink->pause_ns * g_random_double_range(0.5, 1));
}

/* An answer to a probe does not end the back-off: a collector that cannot store still tells the
 * time. */
static bool settle(tmk_uplink *uplink, const call *finished)
{
    if (finished->shipment != NULL && tmk_error_code(finished->error) == TMK_PERMISSION_DENIED) {
        tmk_outbox_note_denial(uplink->outbox, finished->shipment);
    }
    if (finished->shipment == NULL) {
        uplink->probing = false;
        if (finished->response == NULL) {
            tmk_outbox_note_outage(uplink->outbox);
            return false;
        }
        uplink->probes_owed--;
    } else if (tmk_outbox_settle(uplink->outbox, finished->shipment, finished->response,
                                 tmk_clock_boot_ns())) {
        note_success(uplink);
    } else {
        return false;
    }
    note_round_trip(uplink, finished);
    return true;
}

/* False if any call failed. */
static bool settle_all(tmk_uplink *uplink, GQueue *returned)
{
    bool all_well = true;
    for (call *finished; (finished = g_queue_pop_head(returned)) != NULL; free_call(finished)) {
        if (!settle(uplink, finished)) {
            uplink->probes_owed = PROBES;
            note_failure(uplink, finished);
            all_well = false;
        }
    }
    return all_well;
}

/* A waiter that came while batches were being collected has set `woken`, and is marked next time.
 */
static void answer_waiters(tmk_uplink *uplink, guint arrivals_known)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&uplink->lock);
    for (GList *link = uplink->waiters.head; link != NULL; link = link->next) {
        waiter *one = link->data;
        if (!one->marked && one->ticket <= arrivals_known) {
            one->marked = true;
            one->mark = tmk_outbox_mark(uplink->outbox);
        }
        one->done = one->marked && tmk_outbox_has_passed(uplink->outbox, one->mark);
    }
    if (uplink->waiters.length > 0) {
        g_cond_broadcast(&uplink->progress);
    }
    uplink->is_routine = uplink->waiters.length == 0 && uplink->stop_ns == 0 &&
                         uplink->ever_answered && uplink->pause_ns == 0 &&
                         tmk_outbox_batch_count(uplink->outbox) == 1;
}

static int64_t monotonic_deadline_us(int64_t boot_ns)
{
    return g_get_monotonic_time() + (boot_ns - tmk_clock_boot_ns()) / TMK_US + 1;
}

static void wait_for_work(tmk_uplink *uplink)
{
    int64_t now_ns = tmk_clock_boot_ns();
    int64_t backlog_ns = tmk_outbox_backlog_due_ns(uplink->outbox);
    int64_t until_ns = uplink->stop_ns != 0    ? uplink->stop_ns
                       : uplink->retry_ns != 0 ? uplink->retry_ns
                       : backlog_ns > now_ns   ? backlog_ns
                                               : INT64_MAX;
    int64_t until_us = monotonic_deadline_us(MIN(until_ns, now_ns + TMK_PULSE_NS));
    while (!uplink->woken && g_cond_wait_until(&uplink->work, &uplink->lock, until_us)) {
    }
    uplink->woken = false;
}

/* False when it is time to stop. */
static bool take_turn(tmk_uplink *uplink)
{
    g_mutex_lock(&uplink->lock);
    wait_for_work(uplink);
    uplink->is_routine = false;
    GQueue returned = uplink->returned;
    g_queue_init(&uplink->returned);
    int64_t stop_ns = uplink->stop_ns;
    guint arrivals = uplink->arrivals;
    g_mutex_unlock(&uplink->lock);

    TMK_SPAN("uplink", "turn");
    bool all_well = settle_all(uplink, &returned);
    tmk_outbox_collect(uplink->outbox, tmk_clock_boot_ns());
    tmk_uplink_stats_set(TMK_UPLINK_SPOOL_BATCHES, (int64_t)tmk_outbox_batch_count(uplink->outbox));
    answer_waiters(uplink, arrivals);
    if (stop_ns != 0 && (!all_well || tmk_outbox_batch_count(uplink->outbox) == 0 ||
                         tmk_clock_boot_ns() >= stop_ns)) {
        return false;
    }
    if (stop_ns != 0 || tmk_clock_boot_ns() >= uplink->retry_ns) {
        uplink->retry_ns = 0;
        send_all(uplink);
    }
    return true;
}

static void *run(void *data)
{
    tmk_uplink *uplink = data;
    while (take_turn(uplink)) {
        tmk_supervisor_pulse("uplink");
    }
    size_t left = tmk_outbox_batch_count(uplink->outbox);
    if (left > 0) {
        tmk_log_info("%zu %s not delivered yet; the next start sends the spool", left,
                     left == 1 ? "batch is" : "batches are");
    }
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&uplink->lock);
    uplink->stopped = true;
    g_cond_broadcast(&uplink->progress);
    return NULL;
}

tmk_uplink *tmk_uplink_start(tmk_rpc_client *client, tmk_batcher *batcher, tmk_outbox *outbox)
{
    tmk_uplink *uplink = g_new(tmk_uplink, 1);
    *uplink = (tmk_uplink){.client = client,
                           .batcher = batcher,
                           .outbox = outbox,
                           .clock = {.boot = tmk_boot_of(tmk_batcher_origin(batcher))},
                           .probes_owed = PROBES};
    g_mutex_init(&uplink->lock);
    g_cond_init(&uplink->work);
    g_cond_init(&uplink->progress);
    tmk_batcher_set_waker(batcher, wake, uplink);
    uplink->thread = g_thread_new("uplink", run, uplink);
    return uplink;
}

bool tmk_uplink_drain(tmk_uplink *uplink, int64_t timeout_ns, GError **error)
{
    int64_t deadline_us = g_get_monotonic_time() + timeout_ns / TMK_US;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&uplink->lock);
    waiter self = {.ticket = ++uplink->arrivals};
    g_queue_push_tail(&uplink->waiters, &self);
    wake_locked(uplink);
    while (!self.done && !uplink->stopped &&
           g_cond_wait_until(&uplink->progress, &uplink->lock, deadline_us)) {
    }
    g_queue_remove(&uplink->waiters, &self);
    return self.done || tmk_fail(error, TMK_DEADLINE_EXCEEDED,
                                 "some batches are still in the spool; they will follow");
}

bool tmk_uplink_stop(tmk_uplink *uplink, int64_t budget_ns)
{
    tmk_batcher_set_waker(uplink->batcher, NULL, NULL);
    g_mutex_lock(&uplink->lock);
    uplink->stop_ns = tmk_clock_boot_ns() + budget_ns;
    wake_locked(uplink);
    int64_t deadline_us = monotonic_deadline_us(uplink->stop_ns + DISK_PATIENCE_NS);
    while (!uplink->stopped && g_cond_wait_until(&uplink->progress, &uplink->lock, deadline_us)) {
    }
    bool stopped = uplink->stopped;
    g_mutex_unlock(&uplink->lock);
    tmk_rpc_client_cancel(uplink->client);
    return stopped;
}

void tmk_uplink_free(tmk_uplink *uplink)
{
    g_thread_join(uplink->thread);
    g_queue_clear_full(&uplink->returned, free_call);
    g_cond_clear(&uplink->progress);
    g_cond_clear(&uplink->work);
    g_mutex_clear(&uplink->lock);
    g_free(uplink);
}
