#include "agent/timeline/process_watcher.h"

#include "agent/sources/process_stat.h"
#include "agent/timeline/connector.h"
#include "agent/timeline/exec_names.h"
#include "agent/timeline/processes.h"
#include "base/clock.h"
#include "schema/id.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Between reads of a busy connector, so that a storm of forks costs few wake-ups. */
#define PAUSE_NS (25 * TMK_MS)
#define STUCK_AFTER_NS (5 * TMK_SECOND)

/* The means of following processes. Without a connector, /proc is polled. */
typedef struct {
    tmk_connector *connector;
    tmk_exec_names *names;
    char *shortfall; /* NULL if there is none. */
} feed;

typedef struct {
    bool on;
    int64_t poll_ns;
} adjustment;

struct tmk_process_watcher {
    GThread *thread;
    tmk_batcher *batcher;
    int doorbell;

    GMutex lock;
    GCond flushed;
    uint64_t flushes_asked, flushes_done;
    int64_t asked_ns; /* When the oldest unanswered flush was asked for. */
    bool stopping, said_stuck;
    adjustment wanted;
    uint64_t adjusted_at; /* The flush that follows the last adjustment. */

    /* The thread's own. */
    char *proc_path;
    int64_t poll_ns;
    int64_t off_since_ns; /* 0 while it is on. */
    feed feed;
    tmk_timeline *block;
    tmk_processes *table;
    GArray *events; /* Read, and not yet applied. */
    int64_t read_ns, scan_due_ns;
    unsigned repeats;
    GError *scan_error;
};

static feed open_events(const char *proc_path)
{
    g_autoptr(GError) error = NULL;
    feed opened = {0};
    if (tmk_proc_is_own(proc_path)) {
        opened.connector = tmk_connector_open(&error);
    }
    if (opened.connector == NULL) {
        opened.shortfall = g_strdup_printf(
            "%s is polled, so short processes may be missed and exit codes are unknown: %s",
            proc_path,
            error != NULL ? error->message
                          : "the kernel's events are about another /proc; check --root");
        return opened;
    }
    opened.names = tmk_exec_names_open(&error);
    if (opened.names == NULL) {
        opened.shortfall =
            g_strdup_printf("the names of short processes may be missed: %s", error->message);
    }
    return opened;
}

static feed open_feed(const char *proc_path)
{
    feed opened = open_events(proc_path);
    if (tmk_proc_hides_others(proc_path)) {
        g_autofree char *other = opened.shortfall;
        opened.shortfall = g_strjoin(". ", TMK_PROC_HIDES_REASON, other, NULL);
    }
    return opened;
}

static void close_feed(feed *opened)
{
    g_clear_pointer(&opened->connector, tmk_connector_close);
    g_clear_pointer(&opened->names, tmk_exec_names_close);
    g_clear_pointer(&opened->shortfall, g_free);
}

tmk_source_state tmk_process_watcher_check(const char *root, char **reason)
{
    g_autofree char *proc_path = g_build_filename(root, "proc", NULL);
    if (access(proc_path, R_OK | X_OK) != 0) {
        *reason = g_strdup_printf("cannot list %s: %s; check --root", proc_path, g_strerror(errno));
        return TMK_SOURCE_UNAVAILABLE;
    }
    feed opened = open_feed(proc_path);
    *reason = g_strdup(opened.shortfall != NULL ? opened.shortfall : "");
    close_feed(&opened);
    return **reason != '\0' ? TMK_SOURCE_PARTIAL : TMK_SOURCE_OK;
}

static void set_status(tmk_process_watcher *watcher, tmk_source_state state, const char *reason)
{
    tmk_batcher_set_status(watcher->batcher, TMK_PROCESS_SOURCE, tmk_source_state_name(state),
                           reason);
}

static void report_status(tmk_process_watcher *watcher)
{
    if (watcher->off_since_ns != 0) {
        set_status(watcher, TMK_SOURCE_OFF, "not in --sources");
    } else if (watcher->scan_error != NULL) {
        set_status(watcher, TMK_SOURCE_UNAVAILABLE, watcher->scan_error->message);
    } else if (watcher->feed.shortfall != NULL) {
        set_status(watcher, TMK_SOURCE_PARTIAL, watcher->feed.shortfall);
    } else {
        set_status(watcher, TMK_SOURCE_OK, "");
    }
}

static void hand_over(void *data)
{
    tmk_process_watcher *watcher = data;
    tmk_batcher_add_timeline(watcher->batcher, TMK_PROCESS_SOURCE, watcher->block);
    tmk_timeline_clear(watcher->block);
}

static void scan(tmk_process_watcher *watcher, bool thorough)
{
    int64_t now_ns = tmk_clock_boot_ns();
    g_clear_error(&watcher->scan_error);
    tmk_processes_scan(watcher->table, thorough, now_ns, &watcher->scan_error);
    watcher->scan_due_ns = now_ns + watcher->poll_ns;
}

static int compare_times(const void *left, const void *right)
{
    int64_t difference =
        ((const tmk_process_event *)left)->ts - ((const tmk_process_event *)right)->ts;
    return (difference > 0) - (difference < 0);
}

/* Whatever led to an event before `now_ns` has been read by the end, from either feed. Later events
 * wait for the next time. Gives whether there were any. */
static bool read_events(tmk_process_watcher *watcher)
{
    int64_t now_ns = tmk_clock_boot_ns();
    bool complete = tmk_connector_read(watcher->feed.connector, watcher->events);
    if (watcher->feed.names != NULL) {
        tmk_exec_names_read(watcher->feed.names, watcher->events);
    }
    g_array_sort(watcher->events, compare_times);
    const tmk_process_event *events = (const void *)watcher->events->data;
    guint count = watcher->events->len;
    guint applied = 0;
    while (applied < count && (events[applied].ts <= now_ns || !complete)) {
        tmk_processes_apply(watcher->table, &events[applied++]);
    }
    g_array_remove_range(watcher->events, 0, applied);
    tmk_processes_reap(watcher->table);
    if (!complete) {
        int64_t since_ns = watcher->read_ns;
        tmk_batcher_add_gap(watcher->batcher,
                            &(tmk_gap){.source = TMK_PROCESS_SOURCE,
                                       .reason = "the kernel dropped process events",
                                       .start_ns = since_ns,
                                       .duration_ns = now_ns - since_ns,
                                       .count = TMK_UNKNOWN_COUNT});
        scan(watcher, true);
    }
    watcher->read_ns = now_ns;
    return count > 0;
}

static void wait_for_work(tmk_process_watcher *watcher, bool busy)
{
    const tmk_connector *connector = watcher->feed.connector;
    struct pollfd files[] = {{.fd = watcher->doorbell, .events = POLLIN},
                             {.fd = -1, .events = POLLIN}};
    int64_t wait_ns = TMK_HOUR;
    if (connector == NULL) {
        wait_ns = watcher->off_since_ns != 0
                      ? wait_ns
                      : CLAMP(watcher->scan_due_ns - tmk_clock_boot_ns(), 0, wait_ns);
    } else if (busy && watcher->feed.names != NULL && tmk_connector_is_roomy(connector)) {
        wait_ns = PAUSE_NS;
    } else {
        files[1].fd = tmk_connector_fd(connector);
        wait_ns = watcher->events->len > 0 ? 0 : wait_ns;
    }
    struct timespec timeout = {.tv_sec = wait_ns / TMK_SECOND, .tv_nsec = wait_ns % TMK_SECOND};
    eventfd_t rings;
    if (ppoll(files, G_N_ELEMENTS(files), &timeout, NULL) > 0 && files[0].revents != 0) {
        eventfd_read(watcher->doorbell, &rings);
    }
}

static void flush(tmk_process_watcher *watcher, uint64_t asked)
{
    unsigned repeats = tmk_batcher_repeats(watcher->batcher);
    tmk_processes_report_open(watcher->table, repeats != watcher->repeats);
    watcher->repeats = repeats;
    hand_over(watcher);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watcher->lock);
    report_status(watcher);
    watcher->flushes_done = asked;
    watcher->said_stuck = false;
    g_cond_broadcast(&watcher->flushed);
}

static void follow(tmk_process_watcher *watcher, adjustment wanted)
{
    int64_t now_ns = tmk_clock_boot_ns();
    watcher->scan_due_ns += wanted.poll_ns - watcher->poll_ns;
    watcher->poll_ns = wanted.poll_ns;
    if (!wanted.on && watcher->off_since_ns == 0) {
        close_feed(&watcher->feed);
        g_array_set_size(watcher->events, 0);
        watcher->off_since_ns = now_ns;
    } else if (wanted.on && watcher->off_since_ns != 0) {
        tmk_batcher_add_gap(watcher->batcher,
                            &(tmk_gap){.source = TMK_PROCESS_SOURCE,
                                       .reason = "the source was switched off",
                                       .start_ns = watcher->off_since_ns,
                                       .duration_ns = now_ns - watcher->off_since_ns,
                                       .count = TMK_UNKNOWN_COUNT});
        watcher->off_since_ns = 0;
        watcher->feed = open_feed(watcher->proc_path);
        watcher->read_ns = now_ns;
        scan(watcher, true);
    }
}

static void *watch(void *data)
{
    tmk_process_watcher *watcher = data;
    watcher->feed = open_feed(watcher->proc_path);
    watcher->read_ns = tmk_clock_boot_ns();
    scan(watcher, true);
    for (bool busy = false, stopping = false; !stopping;) {
        wait_for_work(watcher, busy);
        g_mutex_lock(&watcher->lock);
        uint64_t asked = watcher->flushes_asked;
        stopping = watcher->stopping;
        adjustment wanted = watcher->wanted;
        g_mutex_unlock(&watcher->lock);

        if (watcher->feed.connector != NULL) {
            busy = read_events(watcher);
        } else if (watcher->off_since_ns == 0 &&
                   (stopping || tmk_clock_boot_ns() >= watcher->scan_due_ns)) {
            scan(watcher, false);
        }
        follow(watcher, wanted);
        if (asked != watcher->flushes_done) {
            flush(watcher, asked);
        }
    }
    return NULL;
}

static uint64_t make_id_base(const Telemark__V1__Origin *origin)
{
    g_autoptr(GString) name = g_string_new("process:");
    g_string_append_len(name, (const char *)origin->boot_id.data, (gssize)origin->boot_id.len);
    g_string_append(name, origin->host);
    return tmk_id_base(name->str, name->len);
}

tmk_process_watcher *tmk_process_watcher_start(const char *root, const Telemark__V1__Origin *origin,
                                               int64_t poll_ns, tmk_batcher *batcher,
                                               GError **error)
{
    int doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (doorbell < 0) {
        g_set_error(error, TMK_ERROR, TMK_RESOURCE_EXHAUSTED,
                    "cannot watch processes: %s; raise the limit on open files", g_strerror(errno));
        return NULL;
    }
    tmk_process_watcher *watcher = g_new(tmk_process_watcher, 1);
    *watcher = (tmk_process_watcher){
        .batcher = batcher,
        .doorbell = doorbell,
        .proc_path = g_build_filename(root, "proc", NULL),
        .wanted = {true, poll_ns},
        .poll_ns = poll_ns,
        .block = tmk_timeline_new(),
        .events = g_array_new(false, false, sizeof(tmk_process_event)),
    };
    g_mutex_init(&watcher->lock);
    g_cond_init(&watcher->flushed);
    watcher->table = tmk_processes_new(watcher->proc_path, make_id_base(origin), watcher->block,
                                       hand_over, watcher);
    watcher->thread = g_thread_new("processes", watch, watcher);
    return watcher;
}

/* With the lock held. Gives the number of the flush that it asks for. */
static uint64_t ring(tmk_process_watcher *watcher)
{
    if (watcher->flushes_done == watcher->flushes_asked) {
        watcher->asked_ns = tmk_clock_boot_ns();
    }
    eventfd_write(watcher->doorbell, 1);
    return ++watcher->flushes_asked;
}

static bool ask_for_flush(tmk_process_watcher *watcher, bool stop, int64_t timeout_ns)
{
    int64_t deadline_us = g_get_monotonic_time() + timeout_ns / TMK_US;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watcher->lock);
    if (watcher->stopping) {
        return false;
    }
    watcher->stopping |= stop;
    uint64_t ticket = ring(watcher);
    while (watcher->flushes_done < ticket && !watcher->said_stuck &&
           g_cond_wait_until(&watcher->flushed, &watcher->lock, deadline_us)) {
    }
    bool done = watcher->flushes_done >= ticket;
    if (!done && tmk_clock_boot_ns() - watcher->asked_ns > STUCK_AFTER_NS) {
        watcher->said_stuck = true;
        set_status(watcher, TMK_SOURCE_STUCK,
                   "a read of /proc has not returned; look for a process in state D");
    }
    return done;
}

void tmk_process_watcher_adjust(tmk_process_watcher *watcher, bool on, int64_t poll_ns)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watcher->lock);
    if (on != watcher->wanted.on || poll_ns != watcher->wanted.poll_ns) {
        watcher->wanted = (adjustment){on, poll_ns};
        watcher->adjusted_at = ring(watcher);
    }
}

bool tmk_process_watcher_settle(tmk_process_watcher *watcher, int64_t timeout_ns)
{
    int64_t deadline_us = g_get_monotonic_time() + timeout_ns / TMK_US;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watcher->lock);
    while (watcher->flushes_done < watcher->adjusted_at &&
           g_cond_wait_until(&watcher->flushed, &watcher->lock, deadline_us)) {
    }
    return watcher->flushes_done >= watcher->adjusted_at;
}

void tmk_process_watcher_flush(tmk_process_watcher *watcher, int64_t timeout_ns)
{
    ask_for_flush(watcher, false, timeout_ns);
}

bool tmk_process_watcher_stop(tmk_process_watcher *watcher, int64_t timeout_ns)
{
    return ask_for_flush(watcher, true, timeout_ns);
}

void tmk_process_watcher_free(tmk_process_watcher *watcher)
{
    g_thread_join(watcher->thread);
    close_feed(&watcher->feed);
    tmk_processes_free(watcher->table);
    tmk_timeline_free(watcher->block);
    g_array_unref(watcher->events);
    g_clear_error(&watcher->scan_error);
    g_free(watcher->proc_path);
    close(watcher->doorbell);
    g_cond_clear(&watcher->flushed);
    g_mutex_clear(&watcher->lock);
    g_free(watcher);
}
