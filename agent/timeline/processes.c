#include "agent/timeline/processes.h"

#include "agent/sources/process_stat.h"
#include "agent/timeline/process_cgroup.h"
#include "base/clock.h"
#include "schema/id.h"

#include <dirent.h>
#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PID_BITS = 22, /* The kernel's own limit. */
    NO_STATUS = -1,
    REREADS_PER_SCAN = 50,
    CGROUP_REREADS = 20, /* In a round of reports. */
    YOUNG_REPORTS = 3
};

/* How far the time of a fork's event may lie from the start time in /proc. */
#define START_TOLERANCE_NS TMK_SECOND

typedef struct {
    int pid, parent;
    int64_t id; /* 0 until it is first needed. */
    int64_t parent_id;
    int64_t start_ns, end_ns;
    int status;
    unsigned first_scan, last_scan;
    char name[TMK_PROCESS_NAME_SIZE];
    char *cgroups;   /* From tmk_process_cgroups, or NULL. */
    uint8_t reports; /* The rounds of them that it has seen, up to YOUNG_REPORTS. */
    bool kernel_thread;
    bool exiting;     /* Its main thread has gone. */
    bool headless;    /* Its main thread had gone before it was found. */
    bool exec_named;  /* The name is already that of the next exec. */
    bool name_unseen; /* The name is from before its last exec. */
    bool reported;    /* As open. */
    bool changed;     /* Since it was reported. */
} process;

struct tmk_processes {
    char *proc_path;
    uint64_t id_base;
    int64_t tick_ns;
    GHashTable *by_pid;
    GArray *exiting; /* Pids. */
    unsigned scans, reports;
    tmk_timeline *block;
    void (*drain)(void *data);
    void *drain_data;
};

static void free_process(void *data)
{
    process *one = data;
    g_clear_pointer(&one->cgroups, g_ref_string_release);
    g_free(one);
}

tmk_processes *tmk_processes_new(const char *proc_path, uint64_t id_base, tmk_timeline *block,
                                 void (*drain)(void *data), void *data)
{
    tmk_processes *table = g_new(tmk_processes, 1);
    *table = (tmk_processes){
        .proc_path = g_strdup(proc_path),
        .id_base = id_base,
        .tick_ns = TMK_SECOND / sysconf(_SC_CLK_TCK),
        .by_pid = g_hash_table_new_full(g_int_hash, g_int_equal, NULL, free_process),
        .exiting = g_array_new(false, false, sizeof(int)),
        .block = block,
        .drain = drain,
        .drain_data = data,
    };
    return table;
}

void tmk_processes_free(tmk_processes *table)
{
    g_array_unref(table->exiting);
    g_hash_table_unref(table->by_pid);
    g_free(table->proc_path);
    g_free(table);
}

static process *find(const tmk_processes *table, int pid)
{
    return g_hash_table_lookup(table->by_pid, &pid);
}

static int64_t make_id(const tmk_processes *table, int pid, int64_t start_ticks)
{
    return tmk_id(table->id_base, ((uint64_t)start_ticks << PID_BITS) + (uint64_t)pid);
}

/* Whether `stat` is of this process, not of another that has had its pid. */
static bool is_same(const tmk_processes *table, const process *one, const tmk_process_stat *stat)
{
    int64_t lag_ns = one->start_ns - stat->start_ticks * table->tick_ns;
    return one->id == make_id(table, one->pid, stat->start_ticks) ||
           (one->id == 0 && lag_ns > -table->tick_ns && lag_ns < START_TOLERANCE_NS);
}

static bool read_stat(const tmk_processes *table, const process *one, tmk_process_stat *stat)
{
    return tmk_process_stat_read(table->proc_path, one->pid, stat) && is_same(table, one, stat);
}

/* A restarted agent knows only the start time in /proc, so a running process takes its id from
 * that. One that has already gone will not be met again, and its fork's time will do. */
static int64_t identify(const tmk_processes *table, process *one, bool may_be_running)
{
    if (one->id == 0) {
        tmk_process_stat stat;
        bool found = may_be_running && read_stat(table, one, &stat);
        one->id =
            make_id(table, one->pid, found ? stat.start_ticks : one->start_ns / table->tick_ns);
    }
    return one->id;
}

static void rename_process(process *one, const char *name)
{
    one->changed |= one->name_unseen || strncmp(one->name, name, sizeof one->name - 1) != 0;
    one->name_unseen = false;
    g_strlcpy(one->name, name, sizeof one->name);
}

static int64_t intern_args(tmk_processes *table, const process *one, tmk_span_state state)
{
    char end[32] = "";
    if (state == TMK_SPAN_OPEN) {
        end[0] = '\0';
    } else if (one->status == NO_STATUS) {
        g_strlcpy(end, ",\"end_unseen\":true", sizeof end);
    } else if (WIFSIGNALED(one->status)) {
        g_snprintf(end, sizeof end, ",\"signal\":%d", WTERMSIG(one->status));
    } else {
        g_snprintf(end, sizeof end, ",\"exit_code\":%d", WEXITSTATUS(one->status));
    }
    g_autofree char *args = g_strdup_printf("{\"ppid\":%d%s%s%s}", one->parent,
                                            one->cgroups != NULL ? one->cgroups : "", end,
                                            one->name_unseen ? ",\"name_unseen\":true" : "");
    return tmk_timeline_intern(table->block, args);
}

static void report(tmk_processes *table, process *one, tmk_span_state state)
{
    if (one->kernel_thread) {
        return;
    }
    tmk_span_record span = {
        .id = identify(table, one, state == TMK_SPAN_OPEN),
        .ts = one->start_ns,
        .dur = state == TMK_SPAN_OPEN ? 0 : MAX(one->end_ns - one->start_ns, 0),
        .pid = one->pid,
        .tid = one->pid,
        .category = tmk_timeline_intern(table->block, "process"),
        .name = tmk_timeline_intern(table->block, one->name),
        .kind = TMK_SPAN_PROCESS,
        .parent_id = one->parent_id,
        .args = intern_args(table, one, state),
        .state = state,
    };
    tmk_timeline_add(table->block, TMK_SPANS, &span);
    one->reported = true;
    one->changed = false;
    if (tmk_timeline_is_full(table->block)) {
        table->drain(table->drain_data);
    }
}

/* `noticed_ns` is its end unless its exit was seen. */
static void report_end(tmk_processes *table, process *one, int64_t noticed_ns)
{
    if (!one->exiting) {
        one->end_ns = noticed_ns;
    }
    report(table, one, one->reported ? TMK_SPAN_ENDED : TMK_SPAN_WHOLE);
}

static void end(tmk_processes *table, process *one, int64_t noticed_ns)
{
    report_end(table, one, noticed_ns);
    g_hash_table_remove(table->by_pid, &one->pid);
}

static process *add(tmk_processes *table, int pid, int parent, int64_t start_ns)
{
    process *one = g_new(process, 1);
    *one = (process){.pid = pid,
                     .parent = parent,
                     .start_ns = start_ns,
                     .status = NO_STATUS,
                     .first_scan = table->scans,
                     .last_scan = table->scans,
                     .changed = true};
    g_hash_table_insert(table->by_pid, &one->pid, one);
    return one;
}

static process *add_from_stat(tmk_processes *table, int pid, const tmk_process_stat *stat,
                              int64_t now_ns)
{
    process *one = add(table, pid, stat->parent, MIN(stat->start_ticks * table->tick_ns, now_ns));
    one->id = make_id(table, pid, stat->start_ticks);
    one->kernel_thread = stat->kernel_thread;
    one->headless = stat->main_thread_ended;
    /* An earlier run may have reported what the first scan finds, so its end must supersede. */
    one->reported = table->scans == 1;
    one->reports = one->reported ? YOUNG_REPORTS : 0;
    rename_process(one, stat->name);
    return one;
}

static void link_parent(tmk_processes *table, process *child)
{
    process *parent = find(table, child->parent);
    if (parent != NULL && parent != child && !parent->kernel_thread) {
        child->parent_id = identify(table, parent, true);
    }
}

static void apply_fork(tmk_processes *table, const tmk_process_event *event)
{
    process *known = find(table, event->pid);
    if (known != NULL && !known->exiting && event->ts - known->start_ns < START_TOLERANCE_NS) {
        known->start_ns = event->ts; /* A scan found it first. */
        return;
    }
    if (known != NULL) {
        end(table, known, event->ts);
    }
    const process *parent = find(table, event->parent);
    process *child = add(table, event->pid, event->parent, event->ts);
    link_parent(table, child);
    if (parent != NULL) {
        rename_process(child, parent->name);
        child->kernel_thread = parent->kernel_thread;
    }
    child->name_unseen = parent == NULL || parent->name_unseen;
}

static void apply_exec(tmk_processes *table, process *one)
{
    /* When another thread execs, the main thread exits and that one takes its place. */
    one->exiting = one->headless = false;
    one->status = NO_STATUS;
    one->kernel_thread = false;
    tmk_process_stat stat;
    if (one->exec_named) {
        one->exec_named = false;
    } else if (read_stat(table, one, &stat)) {
        rename_process(one, stat.name);
    } else {
        one->name_unseen = one->changed = true;
    }
}

static void apply_exit(tmk_processes *table, process *one, const tmk_process_event *event)
{
    if (event->change == TMK_PROCESS_EXIT || one->exiting || one->headless) {
        one->exiting = true;
        one->end_ns = event->ts;
        one->status = event->status;
        g_array_append_val(table->exiting, one->pid);
    }
}

void tmk_processes_apply(tmk_processes *table, const tmk_process_event *event)
{
    process *one = find(table, event->pid);
    if (event->change == TMK_PROCESS_FORK) {
        apply_fork(table, event);
    } else if (one == NULL) {
        return; /* Its fork was lost, and a scan will follow; or it ended as the agent started. */
    } else if (event->change == TMK_PROCESS_EXEC) {
        apply_exec(table, one);
    } else if (event->change == TMK_PROCESS_EXIT || event->change == TMK_PROCESS_THREAD_EXIT) {
        apply_exit(table, one, event);
    } else {
        rename_process(one, event->name);
        one->exec_named |= event->change == TMK_PROCESS_EXEC_NAME;
    }
}

void tmk_processes_reap(tmk_processes *table)
{
    for (guint i = 0; i < table->exiting->len; i++) {
        process *one = find(table, g_array_index(table->exiting, int, i));
        tmk_process_stat stat;
        if (one != NULL && one->exiting && (!read_stat(table, one, &stat) || stat.ended)) {
            end(table, one, one->end_ns);
        }
    }
    g_array_set_size(table->exiting, 0);
}

/* Gives the process if it is new. Most execs come right after the fork, so young ones are reread.
 */
static process *scan_one(tmk_processes *table, int pid, bool reread, int64_t now_ns)
{
    process *known = find(table, pid);
    if (known != NULL && !reread && table->scans - known->first_scan > 2) {
        known->last_scan = table->scans;
        return NULL;
    }
    tmk_process_stat stat;
    if (!tmk_process_stat_read(table->proc_path, pid, &stat) || stat.ended) {
        return NULL;
    }
    if (known != NULL && is_same(table, known, &stat)) {
        known->last_scan = table->scans;
        rename_process(known, stat.name);
        return NULL;
    }
    if (known != NULL) {
        end(table, known, now_ns);
    }
    return add_from_stat(table, pid, &stat, now_ns);
}

static void end_the_missing(tmk_processes *table, int64_t now_ns)
{
    GHashTableIter iterator;
    void *value;
    g_hash_table_iter_init(&iterator, table->by_pid);
    while (g_hash_table_iter_next(&iterator, NULL, &value)) {
        process *one = value;
        if (one->last_scan != table->scans) {
            report_end(table, one, now_ns);
            g_hash_table_iter_remove(&iterator);
        }
    }
}

bool tmk_processes_scan(tmk_processes *table, bool thorough, int64_t now_ns, GError **error)
{
    DIR *folder = opendir(table->proc_path);
    if (folder == NULL) {
        int cause = errno;
        return tmk_fail(error, tmk_code_from_errno(cause), "cannot list %s: %s; check --root",
                        table->proc_path, g_strerror(cause));
    }
    table->scans++;
    unsigned stride = thorough ? 1 : g_hash_table_size(table->by_pid) / REREADS_PER_SCAN + 1;
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(int));
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        guint64 number;
        if (g_ascii_string_to_unsigned(entry->d_name, 10, 1, 1 << PID_BITS, &number, NULL)) {
            int pid = (int)number;
            if (scan_one(table, pid, (number + table->scans) % stride == 0, now_ns) != NULL) {
                g_array_append_val(found, pid);
            }
        }
    }
    closedir(folder);
    for (guint i = 0; i < found->len; i++) {
        link_parent(table, find(table, g_array_index(found, int, i)));
    }
    end_the_missing(table, now_ns);
    return true;
}

/* The kernel does not tell of a move. Most come right after the fork or with an exec; the other
 * processes take turns. */
static void follow_cgroups(const tmk_processes *table, process *one, unsigned stride)
{
    bool young = one->reports < YOUNG_REPORTS;
    one->reports += young;
    if (one->kernel_thread || one->exiting ||
        !(young || one->changed || ((unsigned)one->pid + table->reports) % stride == 0)) {
        return;
    }
    char *cgroups = tmk_process_cgroups(table->proc_path, one->pid);
    if (cgroups != NULL) {
        one->changed |= cgroups != one->cgroups;
        g_clear_pointer(&one->cgroups, g_ref_string_release);
        one->cgroups = cgroups;
    }
}

void tmk_processes_report_open(tmk_processes *table, bool all)
{
    unsigned stride = g_hash_table_size(table->by_pid) / CGROUP_REREADS + 1;
    table->reports++;
    GHashTableIter iterator;
    void *value;
    g_hash_table_iter_init(&iterator, table->by_pid);
    while (g_hash_table_iter_next(&iterator, NULL, &value)) {
        process *one = value;
        follow_cgroups(table, one, stride);
        if (all || one->changed) {
            report(table, one, TMK_SPAN_OPEN);
        }
    }
}
