#include "collector/forward/forwarder.h"

#include "base/clock.h"
#include "base/log.h"
#include "storage/format.h"

#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

#define FIRST_PAUSE_NS (100 * TMK_MS)
#define REQUEST_TIMEOUT_NS (2 * TMK_MINUTE)
#define THOROUGH_EVERY_NS (10 * TMK_MINUTE)

enum {
    NICER_BY = 10,
    MAX_HALVINGS = 10
};

struct tmk_forwarder {
    const tmk_forwarder_kind *kind;
    tmk_options *options;
    tmk_writer *writer;
    tmk_endpoint *endpoint;
    tmk_db *db;
    char *destination;
    tmk_forwarder_identity identity;
    int64_t interval_ns, thorough_due_ns;
    unsigned halvings;
    bool is_stalled; /* And that has been logged. */
    GThread *thread;

    GMutex lock;
    GCond changed;
    atomic_bool stopping;
};

/* A change of the cursor, made by the writer's thread while this one waits. */
typedef struct {
    tmk_forwarder *forwarder;
    tmk_forward_round *begun;
    const GError *stall;
    const tmk_forward_counts *ended;
    bool is_done, is_stored;
} cursor_change;

static void write_change(tmk_store *store, void *data)
{
    const cursor_change *change = data;
    const tmk_forwarder_identity *identity = &change->forwarder->identity;
    if (change->begun != NULL) {
        *change->begun = tmk_store_begin_round(store, identity);
    } else if (change->stall != NULL) {
        bool may_pass = tmk_error_code(change->stall) == TMK_UNAVAILABLE;
        tmk_store_stall_round(store, identity, may_pass ? "retrying" : "blocked",
                              change->stall->message);
    } else {
        tmk_store_end_round(store, identity, change->ended);
    }
}

static void finish_change(const GError *failure, void *data)
{
    cursor_change *change = data;
    tmk_forwarder *self = change->forwarder;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
    change->is_stored = failure == NULL;
    change->is_done = true;
    g_cond_broadcast(&self->changed);
}

static bool change_cursor(tmk_forwarder *self, cursor_change change)
{
    change.forwarder = self;
    tmk_writer_run(self->writer, (tmk_errand){write_change, finish_change, &change});
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
    while (!change.is_done) {
        g_cond_wait(&self->changed, &self->lock);
    }
    return change.is_stored;
}

/* False once it is stopping. */
static bool rest(tmk_forwarder *self, int64_t duration_ns)
{
    int64_t due_us = g_get_monotonic_time() + duration_ns / TMK_US;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
    while (!self->stopping && g_cond_wait_until(&self->changed, &self->lock, due_us)) {
    }
    return !self->stopping;
}

static void report_stall(tmk_forwarder *self, const GError *error)
{
    if (!self->is_stalled) {
        tmk_log_warn("%s is stalled, and will try again: %s", self->kind->name, error->message);
        self->is_stalled = true;
    }
    change_cursor(self, (cursor_change){.stall = error});
}

static void end_snapshot(tmk_db *db)
{
    if (!sqlite3_get_autocommit(tmk_db_handle(db))) {
        sqlite3_exec(tmk_db_handle(db), "ROLLBACK", NULL, NULL, NULL);
    }
}

static bool begin_snapshot(tmk_forward_job *job)
{
    tmk_catalog_forget(job->catalog);
    tmk_db_run(job->db, "BEGIN");
    return tmk_db_ok(job->db) && !job->forwarder->stopping;
}

bool tmk_forward_breathe(tmk_forward_job *job)
{
    end_snapshot(job->db);
    tmk_db_run(job->db, "BEGIN");
    return tmk_db_ok(job->db) && !job->forwarder->stopping;
}

bool tmk_forward_insist(tmk_forward_job *job, tmk_forward_attempt attempt, void *data)
{
    tmk_forwarder *self = job->forwarder;
    end_snapshot(job->db);
    for (int64_t pause_ns = FIRST_PAUSE_NS; tmk_db_ok(job->db) && !self->stopping;
         pause_ns = MIN(2 * pause_ns, self->interval_ns)) {
        g_autoptr(GError) error = NULL;
        tmk_reply reply = {0};
        if (attempt(job, data, &reply, &error)) {
            return begin_snapshot(job);
        }
        if (!self->stopping) {
            report_stall(self, error);
            rest(self, MAX(reply.retry_after_ns,
                           (int64_t)((double)pause_ns * g_random_double_range(0.5, 1))));
        }
    }
    return false;
}

bool tmk_forward_halve(tmk_forward_job *job)
{
    tmk_forwarder *self = job->forwarder;
    if (job->halvings == MAX_HALVINGS) {
        self->halvings = 0; /* It did not help. Once this passes, the limit has been raised. */
        return false;
    }
    self->halvings++;
    tmk_log_warn("%s: a request was too large for %s, so they are halved", self->kind->name,
                 tmk_endpoint_name(self->endpoint));
    return true;
}

static bool is_stopping(void *forwarder)
{
    return ((tmk_forwarder *)forwarder)->stopping;
}

tmk_post tmk_forward_post(const tmk_forward_job *job, const void *body, size_t size)
{
    return (tmk_post){.body = body,
                      .size = size,
                      .timeout_ns = REQUEST_TIMEOUT_NS,
                      .is_cancelled = is_stopping,
                      .data = job->forwarder};
}

static void list_hosts(tmk_forward_job *job, GStringChunk *names)
{
    g_autoptr(tmk_rows) rows = tmk_db_query(job->db, "SELECT id, name FROM tmk_hosts ORDER BY id");
    while (tmk_db_next(job->db, rows)) {
        tmk_forward_host host = {sqlite3_column_int64(rows, 0),
                                 g_string_chunk_insert(names, tmk_rows_text(rows, 1))};
        g_array_append_val(job->hosts, host);
    }
}

static void log_damage(const tmk_forwarder *self)
{
    g_autoptr(GPtrArray) warnings = tmk_db_take_warnings(self->db);
    for (guint i = 0; i < warnings->len; i++) {
        tmk_log_warn("%s: %s", self->kind->name, (const char *)warnings->pdata[i]);
    }
}

static bool send_round(tmk_forwarder *self, tmk_forward_job *job)
{
    g_autoptr(GStringChunk) names = g_string_chunk_new(4096);
    begin_snapshot(job);
    list_hosts(job, names);
    bool sent = tmk_db_ok(self->db) && self->kind->send(job);
    end_snapshot(self->db);
    log_damage(self);
    g_autoptr(GError) error = NULL;
    if (!tmk_db_check(self->db, &error)) {
        report_stall(self, error);
        return false;
    }
    return sent;
}

/* Gives whether another should follow at once. */
static bool run_round(tmk_forwarder *self)
{
    g_autoptr(tmk_catalog) catalog = tmk_catalog_new(self->db);
    g_autoptr(GArray) hosts = g_array_new(FALSE, FALSE, sizeof(tmk_forward_host));
    tmk_forward_job job = {.forwarder = self,
                           .options = self->options,
                           .endpoint = self->endpoint,
                           .catalog = catalog,
                           .db = self->db,
                           .is_thorough = tmk_clock_boot_ns() >= self->thorough_due_ns,
                           .halvings = self->halvings,
                           .hosts = hosts};
    bool done = change_cursor(self, (cursor_change){.begun = &job.round}) &&
                job.round.arrival.first <= job.round.arrival.last && send_round(self, &job) &&
                change_cursor(self, (cursor_change){.ended = &job.counts});
    if (done && self->is_stalled) {
        tmk_log_info("%s is sending again", self->kind->name);
        self->is_stalled = false;
    }
    if (done && job.counts.last_refusal != NULL) {
        tmk_log_warn("%s: a refusal lost %" G_GINT64_FORMAT " samples: %s", self->kind->name,
                     job.counts.refused, job.counts.last_refusal);
    }
    if (done && job.is_thorough) {
        self->thorough_due_ns = tmk_clock_boot_ns() + THOROUGH_EVERY_NS;
    }
    g_free(job.counts.last_refusal);
    return (done && job.round.more) || self->halvings > job.halvings;
}

static void *forward(void *data)
{
    tmk_forwarder *self = data;
    id_t thread = (id_t)gettid();
    setpriority(PRIO_PROCESS, thread, getpriority(PRIO_PROCESS, thread) + NICER_BY);
    for (int64_t due_ns = 0; rest(self, MAX(due_ns - tmk_clock_boot_ns(), 0));) {
        int64_t began_ns = tmk_clock_boot_ns();
        due_ns = run_round(self) ? 0 : began_ns + self->interval_ns;
    }
    return NULL;
}

tmk_forwarder *tmk_forwarder_start(const tmk_forwarder_kind *kind, const tmk_options *options,
                                   tmk_writer *writer, GError **error)
{
    g_autoptr(tmk_endpoint) endpoint =
        tmk_endpoint_new(options, kind->name, tmk_options_text(options, kind->name), error);
    tmk_db *db =
        endpoint != NULL ? tmk_format_open_reader(tmk_options_text(options, "store"), error) : NULL;
    if (db == NULL) {
        return NULL;
    }
    tmk_forwarder *self = g_new0(tmk_forwarder, 1);
    self->kind = kind;
    self->options = tmk_options_clone(options);
    self->writer = writer;
    self->endpoint = g_steal_pointer(&endpoint);
    self->db = db;
    self->destination = g_strjoin(
        " ", tmk_endpoint_name(self->endpoint),
        kind->place_option != NULL ? tmk_options_text(options, kind->place_option) : NULL, NULL);
    self->identity =
        (tmk_forwarder_identity){.name = kind->name,
                                 .destination = self->destination,
                                 .history_ns = tmk_options_int(options, "forward-history"),
                                 .takes_timeline = kind->takes_timeline};
    self->interval_ns = tmk_options_int(options, "forward-interval");
    g_mutex_init(&self->lock);
    g_cond_init(&self->changed);
    tmk_log_info("forwarding to %s", self->destination);
    self->thread = g_thread_new(kind->name, forward, self);
    return self;
}

void tmk_forwarder_stop(tmk_forwarder *forwarder)
{
    g_mutex_lock(&forwarder->lock);
    forwarder->stopping = true;
    g_cond_broadcast(&forwarder->changed);
    g_mutex_unlock(&forwarder->lock);
    g_thread_join(forwarder->thread);
    g_mutex_clear(&forwarder->lock);
    g_cond_clear(&forwarder->changed);
    tmk_db_close(forwarder->db);
    tmk_endpoint_free(forwarder->endpoint);
    tmk_options_free(forwarder->options);
    g_free(forwarder->destination);
    g_free(forwarder);
}
