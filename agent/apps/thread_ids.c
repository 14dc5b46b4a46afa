#include "agent/apps/thread_ids.h"

#include "base/clock.h"

#include <stdbool.h>
#include <stdlib.h>

enum {
    MAX_REMEMBERED = 1 << 15
};

/* The namespace may give the id of a thread that has ended to a new one. */
#define TRUSTED_NS TMK_SECOND

struct tmk_thread_ids {
    char *task_path;
    GHashTable *outer_by_inner; /* It keeps threads that have ended: their records may follow. */
    GHashTable *running;        /* The host's ids at the last scan. */
    int64_t scanned_ns;
};

/* The innermost of a task's ids, or 0 if it has only one. */
static uint32_t read_inner_id(const char *task_path, const char *task)
{
    g_autofree char *path = g_build_filename(task_path, task, "status", NULL);
    g_autofree char *text = NULL;
    char *line = g_file_get_contents(path, &text, NULL, NULL) ? strstr(text, "\nNSpid:\t") : NULL;
    if (line == NULL) {
        return 0;
    }
    line += strlen("\nNSpid:\t");
    line[strcspn(line, "\n")] = '\0';
    const char *last = strrchr(line, '\t');
    return last != NULL ? (uint32_t)strtoul(last, NULL, 10) : 0;
}

static void remember(tmk_thread_ids *ids, uint32_t inner, void *outer)
{
    if (inner != 0) {
        g_hash_table_insert(ids->outer_by_inner, GUINT_TO_POINTER(inner), outer);
    }
}

static void scan(tmk_thread_ids *ids)
{
    if (g_hash_table_size(ids->outer_by_inner) > MAX_REMEMBERED + g_hash_table_size(ids->running)) {
        g_hash_table_remove_all(ids->outer_by_inner);
        g_hash_table_remove_all(ids->running);
    }
    g_autoptr(GHashTable) before = g_steal_pointer(&ids->running);
    ids->running = g_hash_table_new(NULL, NULL);
    g_autoptr(GDir) tasks = g_dir_open(ids->task_path, 0, NULL);
    for (const char *task; tasks != NULL && (task = g_dir_read_name(tasks)) != NULL;) {
        void *outer = GUINT_TO_POINTER(strtoul(task, NULL, 10));
        g_hash_table_add(ids->running, outer);
        if (!g_hash_table_contains(before, outer)) {
            remember(ids, read_inner_id(ids->task_path, task), outer);
        }
    }
}

tmk_thread_ids *tmk_thread_ids_new(const char *proc_path, int pid, int64_t inner_pid)
{
    g_autofree char *task_path = g_strdup_printf("%s/%d/task", proc_path, pid);
    g_autofree char *main_task = g_strdup_printf("%d", pid);
    uint32_t found = read_inner_id(task_path, main_task);
    if (found == 0 && (inner_pid == pid || g_file_test(task_path, G_FILE_TEST_EXISTS))) {
        return NULL;
    }
    tmk_thread_ids *ids = g_new(tmk_thread_ids, 1);
    *ids = (tmk_thread_ids){.task_path = g_steal_pointer(&task_path),
                            .outer_by_inner = g_hash_table_new(NULL, NULL),
                            .running = g_hash_table_new(NULL, NULL)};
    remember(ids, found != 0 ? found : (uint32_t)inner_pid, GINT_TO_POINTER(pid));
    scan(ids);
    return ids;
}

void tmk_thread_ids_free(tmk_thread_ids *ids)
{
    g_hash_table_unref(ids->running);
    g_hash_table_unref(ids->outer_by_inner);
    g_free(ids->task_path);
    g_free(ids);
}

void tmk_thread_ids_refresh(tmk_thread_ids *ids, int64_t now_ns)
{
    ids->scanned_ns = now_ns;
    scan(ids);
}

int64_t tmk_thread_ids_find(tmk_thread_ids *ids, uint32_t inner_tid, int64_t now_ns)
{
    void *outer = g_hash_table_lookup(ids->outer_by_inner, GUINT_TO_POINTER(inner_tid));
    if (outer == NULL ? now_ns != ids->scanned_ns : now_ns - ids->scanned_ns > TRUSTED_NS) {
        tmk_thread_ids_refresh(ids, now_ns);
        outer = g_hash_table_lookup(ids->outer_by_inner, GUINT_TO_POINTER(inner_tid));
    }
    return outer != NULL ? (int64_t)GPOINTER_TO_UINT(outer) : -(int64_t)inner_tid;
}
