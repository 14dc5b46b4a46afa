#include "collector/stats.h"

#include "base/clock.h"
#include "base/stats.h"
#include "stats/process.h"

#include <glib.h>
#include <time.h>

static const tmk_stat writer_stats[] = {
    [TMK_WRITER_BATCHES] = {"batches", TMK_STAT_TOTAL, "", "Batches stored"},
    [TMK_WRITER_BYTES] = {"bytes", TMK_STAT_TOTAL, "bytes", "Their size"},
    [TMK_WRITER_DUPLICATES] = {"duplicates", TMK_STAT_TOTAL, "", "Batches that it had already"},
    [TMK_WRITER_REFUSED] = {"refused", TMK_STAT_TOTAL, "", "Batches refused"},
    [TMK_WRITER_DEFERRED] = {"deferred", TMK_STAT_TOTAL, "", "Times that a batch was put off"},
    [TMK_WRITER_TURNED_AWAY] = {"turned_away", TMK_STAT_TOTAL, "", "Calls that the queue refused"},
    [TMK_WRITER_COMMITS] = {"commits", TMK_STAT_TOTAL, "", "Transactions of hosts' batches"},
    [TMK_WRITER_FAILED_COMMITS] = {"failed_commits", TMK_STAT_TOTAL, "", "Others, which failed"},
    [TMK_WRITER_COMMIT_TIME] = {"commit_time", TMK_STAT_TOTAL, "ns", "How long all those took"},
    [TMK_WRITER_COMPACTION_TIME] = {"compaction_time", TMK_STAT_TOTAL, "ns",
                                    "Time in compaction, roll-ups and retention"},
};

enum {
    QUERIES,
    FAILED,
    QUERY_TIME,
    RUNNING
};

static const tmk_stat query_stats[] = {
    [QUERIES] = {"queries", TMK_STAT_TOTAL, "", "Queries that ran and have ended"},
    [FAILED] = {"failures", TMK_STAT_TOTAL, "", "Those that failed or were cancelled"},
    [QUERY_TIME] = {"query_time", TMK_STAT_TOTAL, "ns", "How long they ran"},
    [RUNNING] = {"running", TMK_STAT_LEVEL, "", "Queries that are running"},
};

enum {
    STARTED,
    ALIVE,
    CPU_TIME,
    RSS,
    PEAK_RSS
};

static const tmk_stat worker_stats[] = {
    [STARTED] = {"started", TMK_STAT_TOTAL, "", "Workers started"},
    [ALIVE] = {"alive", TMK_STAT_LEVEL, "", "Workers that exist"},
    [CPU_TIME] = {"cpu_time", TMK_STAT_TOTAL, "ns", "CPU time of all workers, ended ones too"},
    [RSS] = {"rss", TMK_STAT_LEVEL, "bytes", "Resident memory of all workers"},
    [PEAK_RSS] = {"peak_rss", TMK_STAT_PEAK, "bytes", "The most that one worker has had"},
};

static void refresh_workers(void);

static const tmk_stats_class writer_class = {"writer", "The thread that writes the store",
                                             writer_stats, G_N_ELEMENTS(writer_stats), NULL};
static const tmk_stats_class query_class = {"query", "Users' SQL", query_stats,
                                            G_N_ELEMENTS(query_stats), NULL};
static const tmk_stats_class worker_class = {"workers", "The processes that run queries",
                                             worker_stats, G_N_ELEMENTS(worker_stats),
                                             refresh_workers};

static GMutex lock; /* Guards what follows. */
static GSList *workers;
static int64_t ended_cpu_ns;

void tmk_writer_stats_add(tmk_writer_stat stat, int64_t amount)
{
    tmk_stats_add(tmk_stats_child(NULL, &writer_class, ""), stat, amount);
}

void tmk_query_stats_begin(void)
{
    tmk_stats_add(tmk_stats_child(NULL, &query_class, ""), RUNNING, 1);
}

void tmk_query_stats_end(int64_t duration_ns, bool failed)
{
    tmk_stats_node *node = tmk_stats_child(NULL, &query_class, "");
    tmk_stats_add(node, RUNNING, -1);
    tmk_stats_add(node, QUERIES, 1);
    tmk_stats_add(node, FAILED, failed);
    tmk_stats_add(node, QUERY_TIME, duration_ns);
}

static tmk_stats_node *workers_node(void)
{
    return tmk_stats_child(NULL, &worker_class, "");
}

static int64_t cpu_time_of(pid_t pid)
{
    clockid_t clock;
    struct timespec time;
    bool known = clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &time) == 0;
    return known ? time.tv_sec * TMK_SECOND + time.tv_nsec : 0;
}

static int64_t read_memory(pid_t pid)
{
    tmk_process_status status = tmk_process_status_of(pid);
    tmk_stats_raise(workers_node(), PEAK_RSS, status.peak_resident_bytes);
    return status.resident_bytes;
}

static void refresh_workers(void)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    int64_t cpu_ns = ended_cpu_ns;
    int64_t resident_bytes = 0;
    for (const GSList *link = workers; link != NULL; link = link->next) {
        cpu_ns += cpu_time_of(GPOINTER_TO_INT(link->data));
        resident_bytes += read_memory(GPOINTER_TO_INT(link->data));
    }
    tmk_stats_raise(workers_node(), CPU_TIME, cpu_ns);
    tmk_stats_set(workers_node(), RSS, resident_bytes);
    tmk_stats_set(workers_node(), ALIVE, g_slist_length(workers));
}

void tmk_worker_stats_watch(pid_t pid)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    workers = g_slist_prepend(workers, GINT_TO_POINTER(pid));
    tmk_stats_add(workers_node(), STARTED, 1);
}

void tmk_worker_stats_note(pid_t pid)
{
    read_memory(pid);
}

void tmk_worker_stats_forget(pid_t pid)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    workers = g_slist_remove(workers, GINT_TO_POINTER(pid));
    ended_cpu_ns += cpu_time_of(pid);
}
