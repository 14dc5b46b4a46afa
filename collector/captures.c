#include "collector/captures.h"

#include "base/clock.h"
#include "base/protobuf.h"
#include "base/text.h"
#include "collector/capture_log.h"
#include "schema/limits.h"
#include "storage/format.h"

enum {
    MAX_WAITING = 16384,
    MAX_FIRING_BYTES = 4096
};

struct tmk_captures {
    tmk_writer *writer;
    tmk_orders *orders;

    GMutex lock;
    GThreadPool *thread; /* Of one. NULL once it has stopped. */
    tmk_trigger_settings settings;

    /* The thread's own. */
    tmk_db *db;
    tmk_trigger_limits *limits;
    int64_t last_id;
};

typedef struct task {
    void (*run)(tmk_captures *captures, const struct task *self);
    tmk_captures *captures;
    tmk_rpc_call *call;
    const void *request;
    tmk_capture_entry *entry;
} task;

static void run_task(void *data, void *captures)
{
    g_autofree task *next = data;
    next->run(captures, next);
}

/* A task without a call finishes earlier work, and is refused only after a stop. */
static bool submit(tmk_captures *captures, task next)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&captures->lock);
    return captures->thread != NULL &&
           (next.call == NULL || g_thread_pool_unprocessed(captures->thread) < MAX_WAITING) &&
           g_thread_pool_push(captures->thread, g_memdup2(&next, sizeof next), NULL);
}

static void submit_call(tmk_captures *captures, task next)
{
    if (!submit(captures, next)) {
        tmk_rpc_call_fail(
            next.call, TMK_UNAVAILABLE,
            "the collector is stopping, or too many triggers wait; try again shortly");
    }
}

static void close_entry(tmk_captures *captures, const task *self)
{
    tmk_capture_log_close(captures->writer, self->entry);
}

/* It goes by way of the thread, because that may have yet to list the capture. */
static void take_answers(Telemark__V1__HostAnswer **answers, size_t count, void *data)
{
    g_autofree task *closing = data;
    const tmk_capture *capture = &closing->entry->capture;
    Telemark__V1__CaptureResponse response = TELEMARK__V1__CAPTURE_RESPONSE__INIT;
    response.answers = answers;
    response.n_answers = count;
    response.since = capture->ts;
    response.until = capture->ts + capture->duration_ns;
    closing->entry->response = tmk_message_copy(&response.base, NULL);
    if (!submit(closing->captures, *closing)) {
        close_entry(closing->captures, closing);
    }
}

/* `dispatch` says whom to order. */
static bool launch(tmk_captures *captures, tmk_capture_entry *entry, tmk_dispatch dispatch,
                   GError **error)
{
    Telemark__V1__Capture window = TELEMARK__V1__CAPTURE__INIT;
    window.start_wall = entry->capture.ts;
    window.end_wall = entry->capture.ts + entry->capture.duration_ns;
    telemark__v1__order__init(&dispatch.order);
    dispatch.order.action_case = TELEMARK__V1__ORDER__ACTION_CAPTURE;
    dispatch.order.capture = &window;
    dispatch.lasts_ns = MAX(window.end_wall - tmk_clock_wall_ns(), 0);
    dispatch.sink = take_answers;
    task closing = {
        .run = close_entry, .captures = captures, .entry = g_atomic_rc_box_acquire(entry)};
    dispatch.data = g_memdup2(&closing, sizeof closing);
    entry->capture.id = captures->last_id + 1;
    if (!tmk_orders_send(captures->orders, &dispatch, error)) {
        tmk_capture_entry_unref(entry);
        g_free(dispatch.data);
        return false;
    }
    captures->last_id++;
    tmk_capture_log_open(captures->writer, entry);
    return true;
}

/* The hosts whose agents have not said goodbye. */
#define EXPECTED "SELECT host FROM hosts WHERE last_seen IS NOT NULL AND NOT stopped"

static void start_manual(tmk_captures *captures, const task *self)
{
    const Telemark__V1__CaptureRequest *request = self->request;
    const char *glob = *request->hosts != '\0' ? request->hosts : "*";
    g_autoptr(tmk_capture_entry) entry = tmk_capture_entry_new();
    int64_t now_ns = tmk_clock_wall_ns();
    entry->call = self->call;
    entry->capture = (tmk_capture){.ts = now_ns - request->before_ns,
                                   .duration_ns = request->before_ns + request->after_ns,
                                   .fired_ts = now_ns,
                                   .cause = "manual",
                                   .scope = g_strdup(glob)};
    g_autoptr(tmk_rows) rows = tmk_db_query(captures->db, EXPECTED);
    while (tmk_db_next(captures->db, rows)) {
        if (tmk_glob_match(glob, tmk_rows_text(rows, 0))) {
            g_hash_table_add(entry->hosts, g_strdup(tmk_rows_text(rows, 0)));
        }
    }
    tmk_dispatch dispatch = {.glob = request->hosts,
                             .deadline_ns = tmk_rpc_call_deadline_ns(self->call)};
    g_autoptr(GError) error = NULL;
    if (!tmk_db_check(captures->db, &error) || !launch(captures, entry, dispatch, &error)) {
        tmk_rpc_call_finish(self->call, error);
    }
}

void tmk_captures_start(tmk_captures *captures, tmk_rpc_call *call,
                        const Telemark__V1__CaptureRequest *request)
{
    if (MIN(request->before_ns, request->after_ns) < 0 ||
        MAX(request->before_ns, request->after_ns) == 0 ||
        MAX(request->before_ns, request->after_ns) > TMK_MAX_CAPTURE_SECONDS * TMK_SECOND) {
        tmk_rpc_call_fail(call, TMK_INVALID_ARGUMENT,
                          "before and after are nanoseconds, each from 0 to %d s, and not both 0",
                          TMK_MAX_CAPTURE_SECONDS);
    } else if (strlen(request->hosts) > TMK_MAX_ORDER_GLOB_BYTES) {
        tmk_rpc_call_fail(call, TMK_INVALID_ARGUMENT, "hosts may have at most %d bytes",
                          TMK_MAX_ORDER_GLOB_BYTES);
    } else {
        submit_call(captures, (task){.run = start_manual, .call = call, .request = request});
    }
}

/* The host's value for the label, or NULL if it has none. */
static char *label_of(tmk_db *db, const char *host, const char *key)
{
    g_autoptr(tmk_rows) row = tmk_db_query(
        db, "SELECT value FROM tmk_hosts, json_each(labels) WHERE name = ? AND key = ?",
        TMK_TEXT(host), TMK_TEXT(key));
    return tmk_db_next(db, row) ? g_strdup(tmk_rows_text(row, 0)) : NULL;
}

static void add_peers(tmk_db *db, const char *key, const char *value, GHashTable *hosts)
{
    g_autoptr(tmk_rows) rows = tmk_db_query(
        db, EXPECTED " AND EXISTS (SELECT 1 FROM json_each(labels) WHERE key = ? AND value = ?)",
        TMK_TEXT(key), TMK_TEXT(value));
    while (tmk_db_next(db, rows)) {
        g_hash_table_add(hosts, g_strdup(tmk_rows_text(rows, 0)));
    }
}

static tmk_trigger_settings settings_of(tmk_captures *captures)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&captures->lock);
    return captures->settings;
}

static const char *const causes[] = {[TELEMARK__V1__CAUSE__CAUSE_SPAN] = "span",
                                     [TELEMARK__V1__CAUSE__CAUSE_COUNTER] = "counter",
                                     [TELEMARK__V1__CAUSE__CAUSE_CALL] = "call"};

/* Starts a capture, or says why not, in `response`. */
static bool fire(tmk_captures *captures, const Telemark__V1__TriggerRequest *request,
                 Telemark__V1__TriggerResponse *response, GError **error)
{
    const Telemark__V1__Firing *firing = request->firing;
    tmk_trigger_settings settings = settings_of(captures);
    g_autoptr(tmk_capture_entry) entry = tmk_capture_entry_new();
    tmk_capture *capture = &entry->capture;
    *capture = (tmk_capture){.cause = causes[firing->cause],
                             .rule = g_strdup(request->rule),
                             .detail = g_strdup(firing->detail),
                             .fired_by = g_strdup(request->host)};
    int64_t wall_ns = tmk_clock_wall_ns();
    tmk_trigger_bound_window(settings, firing, wall_ns, capture);
    /* No ring reaches further back, so older news concerns only the host that tells it. */
    bool fresh = wall_ns - capture->fired_ts < TMK_MAX_CAPTURE_SECONDS * TMK_SECOND;
    g_autofree char *value = fresh ? label_of(captures->db, request->host, firing->label) : NULL;
    capture->scope =
        value != NULL ? g_strconcat(firing->label, "=", value, NULL) : g_strdup(request->host);
    const char *suppression =
        tmk_trigger_limits_check(captures->limits, settings, capture, firing, tmk_clock_boot_ns());
    if (suppression != NULL) {
        response->suppression = (char *)suppression;
        return tmk_db_check(captures->db, error);
    }
    if (value != NULL) {
        add_peers(captures->db, firing->label, value, entry->hosts);
    }
    if (firing->saved != NULL) {
        entry->own_result = tmk_message_copy(&firing->saved->base, NULL);
        g_hash_table_remove(entry->hosts, request->host);
    } else {
        g_hash_table_add(entry->hosts, g_strdup(request->host));
        response->ordered = tmk_orders_is_connected(captures->orders, request->host);
    }
    tmk_dispatch dispatch = {.hosts = entry->hosts, .deadline_ns = INT64_MAX};
    if (!tmk_db_check(captures->db, error) || !launch(captures, entry, dispatch, error)) {
        return false;
    }
    response->capture_id = capture->id;
    tmk_trigger_limits_charge(captures->limits, capture, firing, tmk_clock_boot_ns());
    return true;
}

static void answer_trigger(tmk_captures *captures, const task *self)
{
    const Telemark__V1__TriggerRequest *request = self->request;
    Telemark__V1__TriggerResponse response = TELEMARK__V1__TRIGGER_RESPONSE__INIT;
    g_autoptr(GError) error = NULL;
    if (request->firing == NULL) {
        tmk_capture_log_count(captures->writer, request, 0, request->suppressed);
    } else if ((response.capture_id = tmk_trigger_limits_find(captures->limits, request)) == 0) {
        if (!fire(captures, request, &response, &error)) {
            tmk_rpc_call_finish(self->call, error);
            return;
        }
        tmk_capture_log_count(captures->writer, request, response.capture_id != 0,
                              (int64_t)request->suppressed + (response.capture_id == 0));
    }
    tmk_rpc_call_reply(self->call, &response.base);
}

static bool is_sound(const Telemark__V1__TriggerRequest *request)
{
    const Telemark__V1__Firing *firing = request->firing;
    return *request->host != '\0' && strlen(request->host) <= TMK_MAX_NAME_BYTES &&
           strlen(request->rule) <= TMK_MAX_TRIGGER_TEXT_BYTES &&
           (firing == NULL || (firing->cause > 0 && (size_t)firing->cause < G_N_ELEMENTS(causes) &&
                               strlen(firing->detail) <= TMK_MAX_TRIGGER_TEXT_BYTES &&
                               telemark__v1__firing__get_packed_size(firing) <= MAX_FIRING_BYTES));
}

void tmk_captures_trigger(tmk_captures *captures, tmk_rpc_call *call,
                          const Telemark__V1__TriggerRequest *request)
{
    if (!is_sound(request)) {
        tmk_rpc_call_fail(call, TMK_INVALID_ARGUMENT,
                          "a trigger needs a host and a known cause, and no text of it may have "
                          "more than %d bytes",
                          TMK_MAX_TRIGGER_TEXT_BYTES);
        return;
    }
    submit_call(captures, (task){.run = answer_trigger, .call = call, .request = request});
}

tmk_captures *tmk_captures_new(const char *store_path, tmk_writer *writer, tmk_orders *orders,
                               tmk_trigger_settings settings, GError **error)
{
    g_autoptr(tmk_db) db = tmk_format_open_reader(store_path, error);
    int64_t last_id = db != NULL ? tmk_captures_last_id(db) : 0;
    if (db == NULL || !tmk_db_check(db, error)) {
        return NULL;
    }
    if (tmk_db_run(db, "SELECT 1 FROM tmk_capture_hosts WHERE outcome = 'pending' LIMIT 1")) {
        tmk_capture_log_recover(writer);
    }
    tmk_captures *captures = g_new(tmk_captures, 1);
    *captures = (tmk_captures){.writer = writer,
                               .orders = orders,
                               .settings = settings,
                               .db = g_steal_pointer(&db),
                               .limits = tmk_trigger_limits_new(),
                               .last_id = last_id};
    g_mutex_init(&captures->lock);
    captures->thread = g_thread_pool_new(run_task, captures, 1, false, NULL);
    return captures;
}

void tmk_captures_set_limits(tmk_captures *captures, tmk_trigger_settings settings)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&captures->lock);
    captures->settings = settings;
}

void tmk_captures_stop(tmk_captures *captures)
{
    g_mutex_lock(&captures->lock);
    GThreadPool *thread = g_steal_pointer(&captures->thread);
    g_mutex_unlock(&captures->lock);
    g_thread_pool_free(thread, false, true);
    g_clear_pointer(&captures->db, tmk_db_close);
}

void tmk_captures_free(tmk_captures *captures)
{
    tmk_trigger_limits_free(captures->limits);
    g_mutex_clear(&captures->lock);
    g_free(captures);
}
