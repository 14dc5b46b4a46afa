#include "agent/timeline/sched_names.h"

#include <stdlib.h>
#include <string.h>

typedef struct entry {
    struct entry *older;
    int64_t since_ns;
    int tid;
    bool exited; /* It keeps the name, since a thread runs on a little after its exit record. */
    char name[TMK_PERF_NAME_BYTES];
} entry;

struct tmk_sched_names {
    char *proc_path;
    GHashTable *newest; /* From tid to entry. */
    GQueue changes;     /* The entries that have an older one or an exit to forget, oldest first. */
    int64_t applied_ns;
};

static entry *newest_of(const tmk_sched_names *names, int tid)
{
    return g_hash_table_lookup(names->newest, GINT_TO_POINTER(tid));
}

static void forget_oldest_change(tmk_sched_names *names)
{
    entry *change = g_queue_pop_head(&names->changes);
    g_clear_pointer(&change->older, g_free);
    if (change->exited && newest_of(names, change->tid) == change) {
        g_hash_table_remove(names->newest, GINT_TO_POINTER(change->tid));
        g_free(change);
    }
}

static entry *add(tmk_sched_names *names, int tid, int64_t ts, const char *name, bool exited)
{
    entry *added = g_new(entry, 1);
    *added = (entry){.older = newest_of(names, tid), .since_ns = ts, .tid = tid, .exited = exited};
    g_strlcpy(added->name, name, sizeof added->name);
    g_hash_table_insert(names->newest, GINT_TO_POINTER(tid), added);
    if (added->older != NULL || exited) {
        g_queue_push_tail(&names->changes, added);
    }
    if (names->changes.length > TMK_MAX_PAST_NAMES) {
        forget_oldest_change(names);
    }
    return added;
}

/* False if there is no such thread. */
static bool read_name(const tmk_sched_names *names, int tid, char name[TMK_PERF_NAME_BYTES])
{
    if (names->proc_path == NULL) {
        return false;
    }
    g_autofree char *path = g_strdup_printf("%s/%d/task/%d/comm", names->proc_path, tid, tid);
    g_autofree char *text = NULL;
    gsize size;
    if (!g_file_get_contents(path, &text, &size, NULL) || size == 0) {
        return false;
    }
    text[size - 1] = '\0';
    /* /proc adds a worker's latest job to its name, as in kworker/0:1-events. */
    if (g_str_has_prefix(text, "kworker/") && !g_str_has_prefix(text, "kworker/R-")) {
        text[strcspn(text, "-+")] = '\0';
    }
    g_strlcpy(name, text, TMK_PERF_NAME_BYTES);
    return true;
}

static void add_numbered_files(const char *path, GHashTable *numbers)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *file; folder != NULL && (file = g_dir_read_name(folder)) != NULL;) {
        if (g_ascii_isdigit(*file)) {
            g_hash_table_add(numbers, GINT_TO_POINTER(strtol(file, NULL, 10)));
        }
    }
}

/* Those in /proc, and those that were thought to be. The caller owns the set. */
static GHashTable *list_threads(const tmk_sched_names *names)
{
    GHashTable *tids = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL);
    if (names->proc_path != NULL) {
        add_numbered_files(names->proc_path, pids);
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, pids);
    for (void *pid; g_hash_table_iter_next(&each, &pid, NULL);) {
        g_autofree char *path =
            g_strdup_printf("%s/%d/task", names->proc_path, GPOINTER_TO_INT(pid));
        add_numbered_files(path, tids);
    }
    g_hash_table_iter_init(&each, names->newest);
    for (void *tid, *known; g_hash_table_iter_next(&each, &tid, &known);) {
        if (!((const entry *)known)->exited) {
            g_hash_table_add(tids, tid);
        }
    }
    return tids;
}

/* What differs from /proc is taken to have changed at `ts`. */
static void scan(tmk_sched_names *names, int64_t ts)
{
    g_autoptr(GHashTable) tids = list_threads(names);
    GHashTableIter each;
    g_hash_table_iter_init(&each, tids);
    for (void *key; g_hash_table_iter_next(&each, &key, NULL);) {
        int tid = GPOINTER_TO_INT(key);
        const entry *known = newest_of(names, tid);
        char name[TMK_PERF_NAME_BYTES];
        bool lives = read_name(names, tid, name);
        if (lives && (known == NULL || !g_str_equal(known->name, name))) {
            add(names, tid, ts, name, false);
        } else if (!lives && known != NULL) {
            add(names, tid, ts, known->name, true);
        }
    }
}

tmk_sched_names *tmk_sched_names_new(const char *proc_path)
{
    tmk_sched_names *names = g_new0(tmk_sched_names, 1);
    names->proc_path = g_strdup(proc_path);
    names->newest = g_hash_table_new(NULL, NULL);
    scan(names, 0);
    return names;
}

void tmk_sched_names_free(tmk_sched_names *names)
{
    tmk_sched_names_forget(names, INT64_MAX);
    g_list_free_full(g_hash_table_get_values(names->newest), g_free);
    g_hash_table_unref(names->newest);
    g_free(names->proc_path);
    g_free(names);
}

/* A thread that no record told of, such as one made on an isolated CPU, is looked up once. If it is
 * gone, that is remembered like an exit. */
const char *tmk_sched_names_find(tmk_sched_names *names, int tid, int64_t ts)
{
    const entry *found = newest_of(names, tid);
    if (found == NULL) {
        char name[TMK_PERF_NAME_BYTES] = "";
        bool lives = read_name(names, tid, name);
        found = add(names, tid, 0, name, !lives);
    }
    while (found != NULL && found->since_ns > ts) {
        found = found->older;
    }
    return found != NULL ? found->name : "";
}

static void apply_fork(tmk_sched_names *names, const tmk_perf_record *record)
{
    char name[TMK_PERF_NAME_BYTES];
    g_strlcpy(name, tmk_sched_names_find(names, record->other.tid, record->ts), sizeof name);
    /* Newer kernels name their own threads without a record. */
    if (*name == '\0' || g_str_equal(name, "kthreadd")) {
        read_name(names, record->thread.tid, name);
    }
    add(names, record->thread.tid, record->ts, name, false);
}

static void apply(tmk_sched_names *names, const tmk_perf_record *record)
{
    int tid = record->thread.tid;
    if (record->kind == TMK_PERF_FORK) {
        apply_fork(names, record);
    } else if (record->kind == TMK_PERF_EXEC || record->kind == TMK_PERF_RENAME) {
        add(names, tid, record->ts, record->name, false);
    } else if (record->kind == TMK_PERF_EXIT) {
        add(names, tid, record->ts, tmk_sched_names_find(names, tid, record->ts), true);
    }
}

static int compare_times(const void *left, const void *right)
{
    int64_t one = ((const tmk_perf_record *)left)->ts;
    int64_t other = ((const tmk_perf_record *)right)->ts;
    return (one > other) - (one < other);
}

void tmk_sched_names_apply(tmk_sched_names *names, GArray *records)
{
    bool lost = false;
    g_array_sort(records, compare_times);
    for (guint i = 0; i < records->len; i++) {
        const tmk_perf_record *record = &g_array_index(records, tmk_perf_record, i);
        lost |= record->kind == TMK_PERF_LOST;
        if (record->thread.tid > 0) {
            apply(names, record);
            names->applied_ns = record->ts;
        }
    }
    if (lost) {
        scan(names, names->applied_ns);
    }
}

void tmk_sched_names_forget(tmk_sched_names *names, int64_t ts)
{
    while (names->changes.head != NULL && ((entry *)names->changes.head->data)->since_ns <= ts) {
        forget_oldest_change(names);
    }
}
