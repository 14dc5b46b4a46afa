#include "stats/process.h"

#include "base/clock.h"
#include "base/memtrack.h"

#include <errno.h>
#include <malloc.h>
#include <sqlite3.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    CPU_TIME,
    CPU_SYSTEM,
    RSS,
    PEAK_RSS,
    DESCRIPTORS,
    THREADS,
    WRITTEN
};

static const tmk_stat stats[] = {
    [CPU_TIME] = {"cpu_time", TMK_STAT_TOTAL, "ns", "CPU time, in all"},
    [CPU_SYSTEM] = {"cpu_system", TMK_STAT_TOTAL, "ns", "CPU time in the kernel"},
    [RSS] = {"rss", TMK_STAT_LEVEL, "bytes", "Resident memory"},
    [PEAK_RSS] = {"peak_rss", TMK_STAT_PEAK, "bytes", "The most that has been resident"},
    [DESCRIPTORS] = {"descriptors", TMK_STAT_LEVEL, "", "Open file descriptors"},
    [THREADS] = {"threads", TMK_STAT_LEVEL, "", "Threads"},
    [WRITTEN] = {"written_bytes", TMK_STAT_TOTAL, "bytes", "What it has made disks write"},
};

static void refresh(void);

static const tmk_stats_class process_class = {.name = "process",
                                              .help = "The daemon's own process",
                                              .stats = stats,
                                              .count = G_N_ELEMENTS(stats),
                                              .refresh = refresh};

static int64_t number_after(const char *text, const char *key)
{
    const char *at = strstr(text, key);
    return at != NULL ? g_ascii_strtoll(at + strlen(key), NULL, 10) : 0;
}

tmk_process_status tmk_process_status_of(pid_t pid)
{
    g_autofree char *path =
        pid == getpid() ? g_strdup("/proc/self/status") : g_strdup_printf("/proc/%d/status", pid);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL)) {
        return (tmk_process_status){0};
    }
    return (tmk_process_status){.resident_bytes = number_after(text, "\nVmRSS:") * 1024,
                                .peak_resident_bytes = number_after(text, "\nVmHWM:") * 1024,
                                .threads = number_after(text, "\nThreads:")};
}

static int64_t count_descriptors(void)
{
    g_autoptr(GDir) listing = g_dir_open("/proc/self/fd", 0, NULL);
    if (listing == NULL) {
        return errno == EMFILE ? sysconf(_SC_OPEN_MAX) : 0;
    }
    int64_t count = -1; /* The listing's own. */
    while (g_dir_read_name(listing) != NULL) {
        count++;
    }
    return count;
}

static int64_t in_ns(struct timeval time)
{
    return time.tv_sec * TMK_SECOND + time.tv_usec * TMK_US;
}

static int64_t copy_sqlite_status(int what, size_t current_stat, size_t peak_stat)
{
    sqlite3_int64 current = 0;
    sqlite3_int64 peak = 0;
    sqlite3_status64(what, &current, &peak, false);
    tmk_stats_node *node = tmk_stats_child(NULL, &tmk_memory_class, "sqlite");
    tmk_stats_set(node, current_stat, current);
    tmk_stats_set(node, peak_stat, peak);
    return current;
}

static void refresh_memory(void)
{
    int64_t owned =
        tmk_memtrack_heap_bytes() +
        copy_sqlite_status(SQLITE_STATUS_MEMORY_USED, TMK_MEMORY_BYTES, TMK_MEMORY_PEAK_BYTES);
    copy_sqlite_status(SQLITE_STATUS_MALLOC_COUNT, TMK_MEMORY_BLOCKS, TMK_MEMORY_PEAK_BLOCKS);
    struct mallinfo2 heap = mallinfo2();
    int64_t rest = MAX((int64_t)(heap.uordblks + heap.hblkhd) - owned, 0);
    tmk_stats_node *node = tmk_stats_child(NULL, &tmk_memory_class, "other heap");
    tmk_stats_set(node, TMK_MEMORY_BYTES, rest);
    tmk_stats_raise(node, TMK_MEMORY_PEAK_BYTES, rest);
}

static void refresh(void)
{
    tmk_stats_node *node = tmk_stats_child(NULL, &process_class, "");
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    tmk_stats_raise(node, CPU_TIME, in_ns(usage.ru_utime) + in_ns(usage.ru_stime));
    tmk_stats_raise(node, CPU_SYSTEM, in_ns(usage.ru_stime));
    tmk_stats_raise(node, WRITTEN, usage.ru_oublock * 512);
    tmk_process_status status = tmk_process_status_of(getpid());
    if (status.threads > 0) { /* With no descriptor to spare, the last figures stay. */
        tmk_stats_set(node, RSS, status.resident_bytes);
        tmk_stats_raise(node, PEAK_RSS, status.peak_resident_bytes);
        tmk_stats_set(node, THREADS, status.threads);
    }
    tmk_stats_set(node, DESCRIPTORS, count_descriptors());
    refresh_memory();
}

void tmk_process_stats_start(void)
{
    refresh();
}
