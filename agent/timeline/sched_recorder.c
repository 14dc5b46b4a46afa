#include "agent/timeline/sched_recorder.h"

#include "agent/sources/process_stat.h"
#include "agent/timeline/sched_cpus.h"
#include "schema/limits.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define ROUND_NS TMK_SECOND
#define LONG_SLICE_NS (100 * TMK_MS)
/* A capture saves its future in steps, so that the rings need hold no more than one. */
#define CAPTURE_STEP_NS (250 * TMK_MS)
/* How far back a capture may reach: its longest window, and time for its order to arrive. */
#define MEMORY_NS ((TMK_MAX_CAPTURE_SECONDS + 60) * TMK_SECOND)
#define STREAM_NAME_MEMORY_NS (10 * TMK_SECOND)

struct tmk_sched_recorder {
    bool streams;
    tmk_batcher *batcher;
    GThread *thread;
    int doorbell;

    GMutex lock;
    GCond stopped;
    bool stopping;
    tmk_sched_cpus *cpus; /* Only the thread changes their list. */
    tmk_sched_names *names;
    tmk_sched_rows *rows;
    int64_t started_ns;
    int64_t known_since_ns; /* From when every CPU has had the rings that it has now. */
};

/* Gives the time up to which the names are now known. */
static int64_t read_names(tmk_sched_recorder *recorder)
{
    int64_t now_ns = tmk_clock_boot_ns();
    const GPtrArray *cpus = tmk_sched_cpus_list(recorder->cpus);
    g_autoptr(GArray) records = g_array_new(false, false, sizeof(tmk_perf_record));
    for (guint i = 0; i < cpus->len; i++) {
        tmk_perf_ring_take(((tmk_sched_cpu *)cpus->pdata[i])->tasks, now_ns, records);
    }
    tmk_sched_names_apply(recorder->names, records);
    return now_ns;
}

static int64_t drain(tmk_sched_recorder *recorder, int64_t patience_ns)
{
    int64_t now_ns = read_names(recorder);
    const GPtrArray *cpus = tmk_sched_cpus_list(recorder->cpus);
    if (recorder->streams) {
        tmk_sched_rows_read_wakeups(recorder->rows, recorder->cpus, (tmk_window){now_ns, now_ns});
    }
    for (guint i = 0; recorder->streams && i < cpus->len; i++) {
        tmk_sched_cpu *cpu = cpus->pdata[i];
        if (tmk_sched_cpu_is_online(cpu)) {
            tmk_sched_rows_drain(recorder->rows, cpu->switches, &cpu->slicer, now_ns, patience_ns);
        }
    }
    return now_ns;
}

static void report_status(tmk_sched_recorder *recorder)
{
    g_autofree char *reason = NULL;
    tmk_source_state state = tmk_sched_cpus_state(recorder->cpus, &reason);
    tmk_batcher_set_status(recorder->batcher, TMK_SCHED_SOURCE, tmk_source_state_name(state),
                           reason);
}

static void keep_house(tmk_sched_recorder *recorder, int64_t now_ns)
{
    tmk_window unrecorded = tmk_sched_cpus_follow(recorder->cpus, now_ns);
    if (recorder->streams) {
        unrecorded.start_ns = MAX(unrecorded.start_ns, recorder->started_ns);
        tmk_sched_rows_add_gap(recorder->rows, unrecorded, "a CPU had no ring yet");
    } else {
        recorder->known_since_ns = MAX(recorder->known_since_ns, unrecorded.end_ns);
    }
    report_status(recorder);
    tmk_sched_rows_forget(recorder->rows, now_ns - MEMORY_NS);
    tmk_sched_names_forget(recorder->names,
                           now_ns - (recorder->streams ? STREAM_NAME_MEMORY_NS : MEMORY_NS));
}

static void add_file(GArray *files, int file)
{
    struct pollfd polled = {.fd = file, .events = POLLIN};
    g_array_append_val(files, polled);
}

/* With the lock held, which it lets go of meanwhile. */
static void wait_for_work(tmk_sched_recorder *recorder, int64_t until_ns)
{
    g_autoptr(GArray) files = g_array_new(false, false, sizeof(struct pollfd));
    const GPtrArray *cpus = tmk_sched_cpus_list(recorder->cpus);
    add_file(files, recorder->doorbell);
    for (guint i = 0; i < cpus->len; i++) {
        const tmk_sched_cpu *cpu = cpus->pdata[i];
        if (tmk_sched_cpu_is_online(cpu)) {
            add_file(files, cpu->tasks->file);
            add_file(files, recorder->streams ? cpu->switches->file : -1);
        }
    }
    g_mutex_unlock(&recorder->lock);
    int64_t wait_ns = MAX(until_ns - tmk_clock_boot_ns(), 0);
    ppoll((struct pollfd *)(void *)files->data, files->len,
          &(struct timespec){wait_ns / TMK_SECOND, wait_ns % TMK_SECOND}, NULL);
    g_mutex_lock(&recorder->lock);
}

static void *record(void *data)
{
    tmk_sched_recorder *recorder = data;
    g_mutex_lock(&recorder->lock);
    for (int64_t due_ns = recorder->started_ns + ROUND_NS; !recorder->stopping;) {
        wait_for_work(recorder, due_ns);
        int64_t now_ns = drain(recorder, INT64_MAX);
        if (now_ns >= due_ns) {
            keep_house(recorder, now_ns);
            due_ns = now_ns + ROUND_NS;
        }
    }
    drain(recorder, 0);
    tmk_sched_rows_hand_over(recorder->rows);
    g_mutex_unlock(&recorder->lock);
    return NULL;
}

tmk_sched_recorder *tmk_sched_recorder_start(const char *root, tmk_sched_settings settings,
                                             tmk_batcher *batcher, GError **error)
{
    int doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (doorbell < 0) {
        g_set_error(error, TMK_ERROR, TMK_RESOURCE_EXHAUSTED,
                    "cannot record the schedule: %s; raise the limit on open files",
                    g_strerror(errno));
        return NULL;
    }
    tmk_sched_recorder *recorder = g_new0(tmk_sched_recorder, 1);
    recorder->streams = settings.mode == TMK_SCHED_STREAM;
    recorder->batcher = batcher;
    recorder->doorbell = doorbell;
    /* The rings come first, so that no thread is missed by both them and /proc. Their ids are
     * those of the agent's own /proc, whatever --root is. */
    recorder->cpus =
        tmk_sched_cpus_new(root, !recorder->streams, settings.ring_bytes, settings.detail);
    recorder->started_ns = recorder->known_since_ns = tmk_clock_boot_ns();
    recorder->names = tmk_sched_names_new(tmk_proc_is_own("/proc") ? "/proc" : NULL);
    recorder->rows = tmk_sched_rows_new(recorder->names, batcher);
    report_status(recorder);
    g_mutex_init(&recorder->lock);
    g_cond_init(&recorder->stopped);
    recorder->thread = g_thread_new("sched", record, recorder);
    return recorder;
}

void tmk_sched_recorder_flush(tmk_sched_recorder *recorder)
{
    if (recorder->streams) {
        g_mutex_lock(&recorder->lock);
        drain(recorder, LONG_SLICE_NS);
        tmk_sched_rows_hand_over(recorder->rows);
        g_mutex_unlock(&recorder->lock);
    }
}

static void save_from_rings(tmk_sched_recorder *recorder, tmk_window window)
{
    const GPtrArray *cpus = tmk_sched_cpus_list(recorder->cpus);
    tmk_window overwritten = {MAX(window.start_ns, recorder->started_ns), 0};
    tmk_sched_rows_read_wakeups(recorder->rows, recorder->cpus, window);
    for (guint i = 0; i < cpus->len; i++) {
        const tmk_sched_cpu *cpu = cpus->pdata[i];
        tmk_window lost = tmk_sched_rows_recall(recorder->rows, cpu->switches, cpu->slicer.cpu,
                                                cpu->life, window);
        overwritten.end_ns = MAX(overwritten.end_ns, lost.end_ns);
    }
    tmk_sched_rows_add_gap(recorder->rows, overwritten,
                           "a CPU's ring was overwritten before the capture; raise "
                           "--sched-ring-size");
    tmk_window unrecorded = {recorder->started_ns, recorder->known_since_ns};
    tmk_sched_rows_add_gap(recorder->rows, tmk_window_overlap(window, unrecorded),
                           "a CPU had no ring yet");
}

/* Saves the part of the window that has passed. Gives the time now. */
static int64_t save(tmk_sched_recorder *recorder, tmk_window window, uint64_t *rows)
{
    int64_t now_ns = drain(recorder, tmk_clock_boot_ns() >= window.end_ns ? 0 : INT64_MAX);
    uint64_t rows_before = tmk_sched_rows_hand_over(recorder->rows);
    window.end_ns = MIN(window.end_ns, now_ns);
    g_autoptr(GArray) parts = tmk_sched_rows_claim(recorder->rows, window);
    for (guint i = 0; !recorder->streams && i < parts->len; i++) {
        save_from_rings(recorder, g_array_index(parts, tmk_window, i));
    }
    *rows += tmk_sched_rows_hand_over(recorder->rows) - rows_before;
    return now_ns;
}

bool tmk_sched_recorder_capture(tmk_sched_recorder *recorder, tmk_window window,
                                tmk_sched_capture *capture, GError **error)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recorder->lock);
    g_autofree char *reason = NULL;
    if (tmk_sched_cpus_state(recorder->cpus, &reason) == TMK_SOURCE_UNAVAILABLE) {
        return tmk_fail(error, TMK_FAILED_PRECONDITION, "%s", reason);
    }
    *capture = (tmk_sched_capture){0};
    window.start_ns = MAX(window.start_ns, tmk_clock_boot_ns() - MEMORY_NS);
    window.end_ns = MAX(window.end_ns, window.start_ns);
    if (window.end_ns > tmk_clock_boot_ns() + MEMORY_NS) {
        return tmk_fail(error, TMK_OUT_OF_RANGE,
                        "the window ends too far in this host's future; check the clocks");
    }
    while (!recorder->stopping) {
        int64_t left_ns = window.end_ns - save(recorder, window, &capture->rows);
        if (left_ns <= 0) {
            window.start_ns = MAX(window.start_ns, recorder->started_ns);
            capture->held_ns = tmk_sched_rows_held_ns(recorder->rows, window);
            return true;
        }
        g_cond_wait_until(&recorder->stopped, &recorder->lock,
                          g_get_monotonic_time() + MIN(left_ns, CAPTURE_STEP_NS) / TMK_US + 1);
    }
    return tmk_fail(error, TMK_ABORTED,
                    "the agent stopped, or --sched changed, before the window's end");
}

void tmk_sched_recorder_stop(tmk_sched_recorder *recorder)
{
    g_mutex_lock(&recorder->lock);
    recorder->stopping = true;
    g_cond_broadcast(&recorder->stopped);
    g_mutex_unlock(&recorder->lock);
    eventfd_write(recorder->doorbell, 1);
    g_thread_join(recorder->thread);
}

void tmk_sched_recorder_free(tmk_sched_recorder *recorder)
{
    tmk_sched_rows_free(recorder->rows);
    tmk_sched_names_free(recorder->names);
    tmk_sched_cpus_free(recorder->cpus);
    close(recorder->doorbell);
    g_cond_clear(&recorder->stopped);
    g_mutex_clear(&recorder->lock);
    g_free(recorder);
}

tmk_source_state tmk_sched_recorder_check(const char *root, tmk_sched_settings settings,
                                          char **reason)
{
    if (settings.mode == TMK_SCHED_OFF) {
        *reason = g_strdup(TMK_SCHED_OFF_REASON);
        return TMK_SOURCE_OFF;
    }
    g_autoptr(tmk_sched_cpus) cpus = tmk_sched_cpus_new(root, settings.mode == TMK_SCHED_RING,
                                                        settings.ring_bytes, settings.detail);
    return tmk_sched_cpus_state(cpus, reason);
}
