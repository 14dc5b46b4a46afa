#include "collector/writer.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/supervisor.h"
#include "collector/fair_queue.h"
#include "collector/own_batches.h"
#include "collector/own_events.h"
#include "collector/publication.h"
#include "collector/stats.h"
#include "collector/wal_guard.h"
#include "sdk/include/telemark.h"
#include "storage/reserve.h"

/* A commit costs about as much CPU as twenty batches, so while calls overlap the writer waits for
 * more, twice as long each time: until none has come, or it has waited about as long as a fleet
 * takes to publish, or the calls hold enough to make the commit's own cost small. */
#define FIRST_LINGER_NS (4 * TMK_MS)
#define LAST_LINGER_NS (128 * TMK_MS)
enum {
    ENOUGH_BYTES = 1 << 20,
    /* A call waits for the commit that is under way, so a flood must not make that long. */
    MAX_GROUP_BYTES = 4 << 20,
    MAX_GROUP_BATCHES = 2048,
    MAX_ERRANDS = 16384,
    MAX_BACKLOG_BYTES = 2 << 20 /* What a live call may have to wait behind. */
};

#define COMPACTION_PERIOD_NS (250 * TMK_MS)
#define COMPACTION_RETRY_NS (10 * TMK_SECOND)
#define REFUSAL_LOG_PERIOD_NS (10 * TMK_SECOND)

struct tmk_writer {
    tmk_health *health;
    uint64_t queue_limit_bytes;
    GThread *thread;
    GAsyncQueue *suspects; /* tmk_chunk_id */

    /* The thread's own. */
    tmk_store *store;
    tmk_reserve *reserve;
    tmk_own_batches *own;
    int64_t next_compaction_ns;
    int64_t next_refusal_log_ns;
    bool calls_overlap;
    tmk_wal_guard wal_guard;
    size_t group_limit_bytes;

    GMutex lock;
    GCond changed;
    tmk_fair_queue *queue; /* tmk_publication, by connection. */
    size_t backlog_bytes;  /* Of calls that could have waited, queued or being committed. */
    tmk_store_settings *new_limits; /* Until the thread takes them. */
    GQueue events;                  /* tmk_timeline */
    GQueue errands;                 /* tmk_errand */
    bool stopping;
    tmk_writer_counts counts;
};

static tmk_store_time store_time(void)
{
    return (tmk_store_time){.wall_ns = tmk_clock_wall_ns(), .boot_ns = tmk_clock_boot_ns()};
}

static size_t waiting(const tmk_writer *writer)
{
    return tmk_fair_queue_length(writer->queue);
}

static bool has_own_work(const tmk_writer *writer)
{
    return writer->events.length > 0 || writer->errands.length > 0;
}

static void wait_for_change(tmk_writer *writer, int64_t timeout_ns)
{
    g_cond_wait_until(&writer->changed, &writer->lock,
                      g_get_monotonic_time() + timeout_ns / TMK_US + 1);
}

static bool has_enough(const tmk_writer *writer)
{
    return tmk_fair_queue_bytes(writer->queue) >= MIN(ENOUGH_BYTES, writer->queue_limit_bytes / 4);
}

static void linger(tmk_writer *writer)
{
    size_t seen = 0;
    for (int64_t step_ns = FIRST_LINGER_NS; step_ns <= LAST_LINGER_NS && waiting(writer) > seen &&
                                            !writer->stopping && !has_enough(writer);
         step_ns *= 2) {
        seen = waiting(writer);
        wait_for_change(writer, step_ns);
    }
}

/* Moves the next transaction's calls to `group`; there may be none if compaction is due. Gives
 * false once the writer is stopping and has no more. */
static bool take_group(tmk_writer *writer, GPtrArray *group)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&writer->lock);
    int64_t idle_ns =
        MIN(writer->next_compaction_ns, tmk_own_batches_due_ns(writer->own)) - tmk_clock_boot_ns();
    if (idle_ns > 0 && waiting(writer) == 0 && !has_own_work(writer) && !writer->stopping) {
        wait_for_change(writer, idle_ns);
    }
    if (idle_ns > 0 && writer->calls_overlap) {
        linger(writer);
    }
    if (writer->new_limits != NULL) {
        tmk_store_set_limits(writer->store, writer->new_limits);
        g_clear_pointer(&writer->new_limits, g_free);
    }
    for (size_t bytes = 0, batches = 0;
         bytes < writer->group_limit_bytes && batches < MAX_GROUP_BATCHES && waiting(writer) > 0;) {
        tmk_publication *publication = tmk_fair_queue_pop(writer->queue);
        bytes += publication->bytes;
        batches += publication->request->n_batches;
        g_ptr_array_add(group, publication);
    }
    return group->len > 0 || has_own_work(writer) || !writer->stopping;
}

static bool commit(tmk_writer *writer, const GPtrArray *group, GError **error)
{
    TMK_SPAN("writer", "commit");
    tmk_store *store = writer->store;
    if (!tmk_store_begin(store, store_time(), error) ||
        !tmk_own_batches_add(writer->own, store, error)) {
        return false;
    }
    for (guint i = 0; i < group->len; i++) {
        if (!tmk_publication_add(group->pdata[i], store, error)) {
            return false;
        }
    }
    TMK_SPAN("writer", "sync");
    if (!tmk_store_commit(store, error)) {
        return false;
    }
    tmk_own_batches_note_commit(writer->own);
    return true;
}

static void count_receipts(tmk_writer_counts *counts, const tmk_publication *publication)
{
    for (size_t i = 0; i < publication->request->n_batches; i++) {
        tmk_outcome outcome = publication->receipts[i].outcome;
        counts->stored += outcome == TMK_STORED;
        counts->duplicate += outcome == TMK_DUPLICATE;
        counts->refused += outcome == TMK_REFUSED;
        if (outcome == TMK_STORED) {
            tmk_writer_stats_add(TMK_WRITER_BATCHES, 1);
            tmk_writer_stats_add(TMK_WRITER_BYTES, (int64_t)publication->request->batches[i].len);
        } else if (outcome == TMK_DUPLICATE) {
            tmk_writer_stats_add(TMK_WRITER_DUPLICATES, 1);
        } else if (outcome == TMK_REFUSED || outcome == TMK_DEFERRED) {
            tmk_writer_stats_add(outcome == TMK_REFUSED ? TMK_WRITER_REFUSED : TMK_WRITER_DEFERRED,
                                 1);
        }
    }
}

static size_t backlog_bytes_of(const tmk_publication *publication)
{
    return publication->request->backlog ? publication->bytes : 0;
}

/* Before the answers go out, so that a publisher's next call is not an overlap. */
static void account(tmk_writer *writer, const GPtrArray *group, bool committed)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&writer->lock);
    writer->calls_overlap = group->len + waiting(writer) > 1;
    writer->counts.commits += committed;
    for (guint i = 0; i < group->len; i++) {
        const tmk_publication *publication = group->pdata[i];
        writer->backlog_bytes -= backlog_bytes_of(publication);
        if (committed) {
            count_receipts(&writer->counts, publication);
        }
    }
}

static void log_refusals(tmk_writer *writer, const tmk_publication *publication)
{
    for (size_t i = 0; i < publication->request->n_batches; i++) {
        const tmk_receipt *receipt = &publication->receipts[i];
        if (receipt->outcome != TMK_REFUSED) {
            continue;
        }
        int64_t now_ns = tmk_clock_boot_ns();
        bool is_due = now_ns >= writer->next_refusal_log_ns;
        if (is_due) {
            writer->next_refusal_log_ns = now_ns + REFUSAL_LOG_PERIOD_NS;
        }
        tmk_log(is_due ? TMK_LOG_WARN : TMK_LOG_DEBUG, "refused a batch from %s: %s",
                tmk_rpc_call_peer(publication->call), receipt->reason);
    }
}

/* `failure` is NULL if the store can be written. Gives the problem as others are told it. */
static char *report_health(tmk_writer *writer, const GError *failure)
{
    g_autoptr(GError) full = NULL;
    if (failure != NULL && tmk_reserve_note_failure(writer->reserve, failure)) {
        tmk_reserve_check(writer->reserve, &full);
        failure = full;
    }
    char *problem = failure != NULL
                        ? g_strconcat("the collector cannot store: ", failure->message, NULL)
                        : NULL;
    if (tmk_health_report(writer->health, problem)) {
        tmk_log(problem == NULL ? TMK_LOG_INFO : TMK_LOG_ERROR, "%s",
                problem == NULL ? "storing again" : problem);
    }
    return problem;
}

static void report_room(tmk_writer *writer)
{
    g_autoptr(GError) full = NULL;
    tmk_reserve_check(writer->reserve, &full);
    g_free(report_health(writer, full));
}

static void write_group(tmk_writer *writer, const GPtrArray *group)
{
    g_autoptr(GError) error = NULL;
    int64_t began_ns = tmk_clock_boot_ns();
    bool committed = tmk_reserve_check(writer->reserve, &error) && commit(writer, group, &error);
    tmk_writer_stats_add(committed ? TMK_WRITER_COMMITS : TMK_WRITER_FAILED_COMMITS, 1);
    tmk_writer_stats_add(TMK_WRITER_COMMIT_TIME, tmk_clock_boot_ns() - began_ns);
    g_autofree char *problem = report_health(writer, error);
    account(writer, group, committed);
    for (guint i = 0; i < group->len; i++) {
        if (committed) {
            log_refusals(writer, group->pdata[i]);
            tmk_publication_answer(group->pdata[i]);
        } else {
            tmk_publication_fail(group->pdata[i], problem);
        }
    }
}

static void write_events(tmk_writer *writer)
{
    g_mutex_lock(&writer->lock);
    g_autoptr(tmk_timeline) block = g_queue_pop_head(&writer->events);
    g_mutex_unlock(&writer->lock);
    g_autoptr(GError) error = NULL;
    if (block != NULL && (!tmk_reserve_check(writer->reserve, &error) ||
                          !tmk_own_events_store(writer->store, block, store_time(), &error))) {
        tmk_log_warn("the timeline lacks a change of the collector's options: %s", error->message);
    }
}

static void run_errands(tmk_writer *writer)
{
    g_mutex_lock(&writer->lock);
    GQueue errands = writer->errands;
    g_queue_init(&writer->errands);
    g_mutex_unlock(&writer->lock);
    g_autoptr(GError) error = NULL;
    if (errands.length > 0 && tmk_reserve_check(writer->reserve, &error) &&
        tmk_store_begin(writer->store, store_time(), &error)) {
        for (const GList *link = errands.head; link != NULL; link = link->next) {
            const tmk_errand *errand = link->data;
            errand->write(writer->store, errand->data);
        }
        tmk_store_commit(writer->store, &error);
    }
    for (tmk_errand *errand; (errand = g_queue_pop_head(&errands)) != NULL; g_free(errand)) {
        errand->done(error, errand->data);
    }
}

static void read_own_counters(tmk_writer *writer, bool last)
{
    if (tmk_own_batches_read(writer->own, last) && tmk_reserve_check(writer->reserve, NULL)) {
        g_autoptr(GError) error = NULL;
        if (!commit(writer, &(GPtrArray){0}, &error)) {
            tmk_log_debug("cannot store the collector's own counters: %s", error->message);
        }
    }
}

/* One step, and then more for up to `share_ns`. False if one lacked room on the disk. */
static bool compact(tmk_writer *writer, int64_t share_ns)
{
    int64_t end_ns = tmk_clock_boot_ns() + share_ns;
    bool more = false;
    do {
        g_autoptr(GError) error = NULL;
        if (!tmk_store_upkeep_step(writer->store, store_time(), &more, &error)) {
            if (tmk_reserve_note_failure(writer->reserve, error)) {
                report_room(writer);
                writer->next_compaction_ns = tmk_clock_boot_ns() + TMK_SECOND;
                return error->code != TMK_RESOURCE_EXHAUSTED;
            }
            tmk_log_error("cannot compact, so the journal grows: %s", error->message);
            writer->next_compaction_ns = tmk_clock_boot_ns() + COMPACTION_RETRY_NS;
            return true;
        }
    } while (more && tmk_clock_boot_ns() < end_ns);
    writer->next_compaction_ns = more ? 0 : tmk_clock_boot_ns() + COMPACTION_PERIOD_NS;
    return true;
}

static void keep_up(tmk_writer *writer, int64_t share_ns)
{
    for (tmk_chunk_id *chunk; (chunk = g_async_queue_try_pop(writer->suspects)) != NULL;
         g_free(chunk)) {
        tmk_store_suspect(writer->store, *chunk);
    }
    bool full = !tmk_reserve_check(writer->reserve, NULL);
    if (full) {
        tmk_reserve_make_room(writer->reserve);
    }
    /* Upkeep goes first, because the reserve's room may be what it lacked. */
    if (compact(writer, share_ns) && full && tmk_reserve_regain(writer->reserve)) {
        report_room(writer);
    }
}

static void *run(void *data)
{
    tmk_writer *writer = data;
    g_autoptr(GPtrArray) group = g_ptr_array_new();
    for (; take_group(writer, group); g_ptr_array_set_size(group, 0)) {
        tmk_supervisor_pulse("writer");
        int64_t began_ns = tmk_clock_boot_ns();
        if (group->len > 0) {
            write_group(writer, group);
        }
        write_events(writer);
        run_errands(writer);
        /* Compaction may have as long as the commit had, so that no load can starve it. */
        int64_t now_ns = tmk_clock_boot_ns();
        if (now_ns >= writer->next_compaction_ns) {
            TMK_SPAN("writer", "upkeep");
            keep_up(writer, now_ns - began_ns);
            tmk_writer_stats_add(TMK_WRITER_COMPACTION_TIME, tmk_clock_boot_ns() - now_ns);
        }
        tmk_wal_guard_step(&writer->wal_guard, writer->store, tmk_clock_boot_ns());
        read_own_counters(writer, false);
    }
    read_own_counters(writer, true);
    return NULL;
}

tmk_writer *tmk_writer_start(const char *path, const tmk_writer_settings *settings,
                             tmk_health *health, GError **error)
{
    tmk_store *store = tmk_store_open(path, &settings->store, store_time(), error);
    if (store == NULL) {
        return NULL;
    }
    tmk_own_crashes_store(store, path, store_time());
    tmk_writer *writer = g_new0(tmk_writer, 1);
    writer->store = store;
    writer->health = health;
    writer->own = tmk_own_batches_new(settings->stats_interval_ns);
    writer->suspects = g_async_queue_new_full(g_free);
    writer->reserve = tmk_reserve_new(store);
    report_room(writer);
    writer->queue_limit_bytes = settings->queue_bytes;
    writer->queue = tmk_fair_queue_new(settings->queue_bytes);
    int64_t wal_room = tmk_store_wal_room(&settings->store);
    writer->wal_guard = (tmk_wal_guard){.queries = settings->queries, .room_bytes = wal_room};
    /* The guard gets its say between commits, so one must not take much of that room. */
    writer->group_limit_bytes = (size_t)MIN(MAX_GROUP_BYTES, wal_room / 32);
    g_mutex_init(&writer->lock);
    g_cond_init(&writer->changed);
    writer->thread = g_thread_new("writer", run, writer);
    return writer;
}

/* A backlog leaves half of the queue to live data. */
static bool has_room_for_backlog(const tmk_writer *writer, size_t bytes)
{
    size_t held = MAX(writer->backlog_bytes, tmk_fair_queue_bytes(writer->queue));
    return held == 0 || (writer->backlog_bytes < MAX_BACKLOG_BYTES &&
                         held + bytes <= writer->queue_limit_bytes / 2);
}

/* An empty queue admits a backlog of any size, which must not take live data's half either. */
static size_t queued_bytes_of(const tmk_writer *writer, const tmk_publication *publication)
{
    return publication->request->backlog ? MIN(publication->bytes, writer->queue_limit_bytes / 2)
                                         : publication->bytes;
}

/* Adds the calls that may not wait to `refused`, and gives why. NULL if this one is deferred. */
static const char *enqueue(tmk_writer *writer, tmk_publication *publication, GQueue *refused)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&writer->lock);
    if (writer->stopping) {
        g_queue_push_tail(refused, publication);
        return "the collector is stopping";
    }
    if (publication->request->backlog && !has_room_for_backlog(writer, publication->bytes)) {
        return NULL;
    }
    writer->backlog_bytes += backlog_bytes_of(publication);
    tmk_fair_queue_push(writer->queue, tmk_rpc_call_peer(publication->call), publication,
                        queued_bytes_of(writer, publication), refused);
    for (const GList *link = refused->head; link != NULL; link = link->next) {
        writer->backlog_bytes -= backlog_bytes_of(link->data);
    }
    if (waiting(writer) == 1 || has_enough(writer)) {
        g_cond_signal(&writer->changed);
    }
    return "the collector's queue is full (--queue-size); send it again shortly";
}

void tmk_writer_publish(tmk_writer *writer, tmk_rpc_call *call,
                        const Telemark__V1__PublishRequest *request)
{
    size_t items = request->n_batches + request->n_layouts;
    if (items > TMK_PUBLICATION_MAX_ITEMS) {
        tmk_rpc_call_fail(call, TMK_RESOURCE_EXHAUSTED,
                          "a call may hold %d batches and layouts, not %zu; send them in parts",
                          TMK_PUBLICATION_MAX_ITEMS, items);
        return;
    }
    tmk_publication *publication = tmk_publication_new(call, request);
    if (items == 0) { /* It only asks the time. */
        tmk_publication_answer(publication);
        return;
    }
    GQueue refused = G_QUEUE_INIT;
    const char *reason = enqueue(writer, publication, &refused);
    if (reason == NULL) {
        tmk_writer_stats_add(TMK_WRITER_DEFERRED, (int64_t)request->n_batches);
        tmk_publication_defer(publication);
    }
    tmk_writer_stats_add(TMK_WRITER_TURNED_AWAY, refused.length);
    while (refused.length > 0) {
        tmk_publication_fail(g_queue_pop_head(&refused), reason);
    }
}

void tmk_writer_set_limits(tmk_writer *writer, const tmk_store_settings *settings)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&writer->lock);
    g_free(writer->new_limits);
    writer->new_limits = g_memdup2(settings, sizeof *settings);
}

void tmk_writer_add_events(tmk_writer *writer, tmk_timeline *block)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&writer->lock);
    g_queue_push_tail(&writer->events, block);
    g_cond_signal(&writer->changed);
}

void tmk_writer_run(tmk_writer *writer, tmk_errand errand)
{
    g_mutex_lock(&writer->lock);
    bool taken = !writer->stopping && writer->errands.length < MAX_ERRANDS;
    if (taken) {
        g_queue_push_tail(&writer->errands, g_memdup2(&errand, sizeof errand));
        g_cond_signal(&writer->changed);
    }
    g_mutex_unlock(&writer->lock);
    if (!taken) {
        g_autoptr(GError) error = g_error_new_literal(
            TMK_ERROR, TMK_UNAVAILABLE, "the collector is stopping, or its disk is far behind");
        errand.done(error, errand.data);
    }
}

void tmk_writer_suspect(tmk_writer *writer, tmk_chunk_id chunk)
{
    g_async_queue_push(writer->suspects, g_memdup2(&chunk, sizeof chunk));
}

tmk_writer_counts tmk_writer_count(tmk_writer *writer)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&writer->lock);
    return writer->counts;
}

bool tmk_writer_stop(tmk_writer *writer, int64_t tidy_ns, GError **error)
{
    g_mutex_lock(&writer->lock);
    writer->stopping = true;
    g_cond_signal(&writer->changed);
    g_mutex_unlock(&writer->lock);
    g_thread_join(writer->thread);
    tmk_health_report(writer->health, "the collector is stopping");
    g_autoptr(tmk_store) store = g_steal_pointer(&writer->store);
    bool has_room = tmk_reserve_check(writer->reserve, NULL);
    g_clear_pointer(&writer->reserve, tmk_reserve_free);
    return tidy_ns == 0 || !has_room || tmk_store_tidy(store, tidy_ns, error);
}

void tmk_writer_free(tmk_writer *writer)
{
    tmk_fair_queue_free(writer->queue);
    tmk_own_batches_free(writer->own);
    g_async_queue_unref(writer->suspects);
    g_cond_clear(&writer->changed);
    g_mutex_clear(&writer->lock);
    g_free(writer->new_limits);
    g_free(writer);
}
