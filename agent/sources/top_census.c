#include "agent/sources/top_census.h"

#include "base/clock.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* In units of about a microsecond. */
enum {
    GLANCE_COST = 2,
    MEASURE_COST = 12,
    ALLOWANCE = 10000,
    FIRST_ALLOWANCE = 20 * ALLOWANCE
};

/* A process that does not run can still lose memory, so it is measured in one sweep of so many. */
enum {
    IDLE_SWEEPS = 64
};

struct tmk_top_census {
    char *proc_path;
    bool has_clocks; /* Its pids are ours, so their CPU clocks can be asked. */
    int64_t tick_ns;
    DIR *listing;
    GHashTable *processes;
    uint32_t sweep;
    bool started;
};

tmk_top_census *tmk_top_census_open(const tmk_host *host, GError **error)
{
    g_autofree char *path = tmk_host_path(host, "proc");
    DIR *listing = opendir(path);
    if (listing == NULL) {
        int cause = errno;
        g_set_error(error, TMK_ERROR, (int)tmk_code_from_errno(cause),
                    "cannot list %s: %s; check --root", path, g_strerror(cause));
        return NULL;
    }
    tmk_top_census *census = g_new(tmk_top_census, 1);
    *census = (tmk_top_census){
        .has_clocks = tmk_proc_is_own(path),
        .tick_ns = TMK_SECOND / sysconf(_SC_CLK_TCK),
        .listing = listing,
        .processes = g_hash_table_new_full(g_int_hash, g_int_equal, g_free, NULL),
    };
    census->proc_path = g_steal_pointer(&path);
    return census;
}

void tmk_top_census_close(tmk_top_census *census)
{
    closedir(census->listing);
    g_hash_table_unref(census->processes);
    g_free(census->proc_path);
    g_free(census);
}

/* Far cheaper than its file in /proc. -1 if it cannot be had. */
static int64_t read_cpu_clock(const tmk_top_census *census, int pid)
{
    clockid_t clock;
    struct timespec used;
    return census->has_clocks && clock_getcpuclockid(pid, &clock) == 0 &&
                   clock_gettime(clock, &used) == 0
               ? used.tv_sec * TMK_SECOND + used.tv_nsec
               : -1;
}

bool tmk_top_census_measure(tmk_top_census *census, int pid, int64_t now_ns, tmk_process_stat *stat)
{
    int64_t cpu_ns = read_cpu_clock(census, pid);
    if (!tmk_process_stat_read(census->proc_path, pid, stat) || stat->ended) {
        g_hash_table_remove(census->processes, &pid);
        return false;
    }
    tmk_top_process *one = g_hash_table_lookup(census->processes, &pid);
    if (one == NULL || one->start_ticks != stat->start_ticks) {
        one = g_new(tmk_top_process, 1);
        *one = (tmk_top_process){.pid = pid,
                                 .start_ticks = stat->start_ticks,
                                 .measured_ns = stat->start_ticks * census->tick_ns};
        g_hash_table_add(census->processes, one);
    }
    one->sweep = census->sweep;
    if (one->measured_ns != now_ns) {
        cpu_ns = cpu_ns >= 0 ? cpu_ns : (stat->user_ticks + stat->system_ticks) * census->tick_ns;
        one->cpus =
            (float)(cpu_ns - one->cpu_ns) / (float)MAX(now_ns - one->measured_ns, census->tick_ns);
        one->cpu_ns = cpu_ns;
        one->measured_ns = now_ns;
    }
    one->resident_pages = (float)stat->resident_pages;
    return true;
}

/* Gives the cost. */
static int visit(tmk_top_census *census, int pid, int64_t now_ns)
{
    tmk_top_process *known = g_hash_table_lookup(census->processes, &pid);
    bool overdue = ((uint32_t)pid + census->sweep) % IDLE_SWEEPS == 0;
    if (known != NULL && !overdue && read_cpu_clock(census, pid) == known->cpu_ns) {
        known->sweep = census->sweep;
        known->measured_ns = now_ns;
        known->cpus = 0;
        return GLANCE_COST;
    }
    tmk_process_stat stat;
    tmk_top_census_measure(census, pid, now_ns, &stat);
    return MEASURE_COST;
}

static gboolean has_gone(void *process, G_GNUC_UNUSED void *value, void *census)
{
    return ((tmk_top_process *)process)->sweep != ((tmk_top_census *)census)->sweep;
}

void tmk_top_census_advance(tmk_top_census *census, int64_t now_ns)
{
    int allowance = census->started ? ALLOWANCE : FIRST_ALLOWANCE;
    census->started = true;
    while (allowance > 0) {
        const struct dirent *entry = readdir(census->listing);
        if (entry == NULL) {
            g_hash_table_foreach_remove(census->processes, has_gone, census);
            census->sweep++;
            rewinddir(census->listing);
            return;
        }
        char *end;
        long pid = strtol(entry->d_name, &end, 10);
        if (*end == '\0' && pid > 0 && pid <= INT_MAX) {
            allowance -= visit(census, (int)pid, now_ns);
        }
    }
}

GHashTable *tmk_top_census_processes(const tmk_top_census *census)
{
    return census->processes;
}
