#include "agent/timeline/sched_detail.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define FIRST_PID_NAMESPACE 0xEFFFFFFCU /* Its inode, which the kernel fixes. */

bool tmk_sched_is_in_first_pid_namespace(void)
{
    struct stat pid_namespace;
    return stat("/proc/self/ns/pid", &pid_namespace) != 0 ||
           pid_namespace.st_ino == FIRST_PID_NAMESPACE;
}

void tmk_sched_detail_lacks(tmk_sched_detail *detail, const char *columns, const char *reason)
{
    g_autofree char *text = g_strdup_printf("no %s: %s", columns, reason);
    if (strstr(detail->missing->str, text) == NULL) {
        g_string_append_printf(detail->missing, "%s%s", detail->missing->len > 0 ? ". Also " : "",
                               text);
    }
}

/* 0 if the label is not there. */
static unsigned number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found != NULL ? (unsigned)strtoul(found + strlen(label), NULL, 10) : 0;
}

static bool read_tracepoint(const char *root, tmk_perf_detail *found)
{
    g_autofree char *path =
        g_build_filename(root, "sys/kernel/tracing/events/sched/sched_waking/format", NULL);
    g_autofree char *format = NULL;
    if (!g_file_get_contents(path, &format, NULL, NULL)) {
        return false;
    }
    found->woken_offset = number_after(format, "pid_t pid;\toffset:");
    found->waking_id = found->woken_offset != 0 ? number_after(format, "\nID: ") : 0;
    return found->waking_id != 0;
}

static void find_tracepoint(tmk_sched_detail *detail, const char *root)
{
    if (!tmk_sched_is_in_first_pid_namespace()) {
        tmk_sched_detail_lacks(detail, TMK_SCHED_WAKEUP_COLUMNS,
                               "they need the host's pid namespace");
    } else if (!read_tracepoint("/", &detail->found) && !read_tracepoint(root, &detail->found)) {
        tmk_sched_detail_lacks(detail, TMK_SCHED_WAKEUP_COLUMNS,
                               "cannot read sched_waking in /sys/kernel/tracing; mount tracefs "
                               "there, and let the agent's user read it");
    }
}

tmk_sched_detail *tmk_sched_detail_find(const char *root)
{
    g_autoptr(GError) error = NULL;
    tmk_sched_detail *detail = g_new0(tmk_sched_detail, 1);
    detail->missing = g_string_new(NULL);
    detail->found.stacks = tmk_stacks_load("/proc/kallsyms", &error);
    if (error != NULL) {
        tmk_sched_detail_lacks(detail, "blocked_in or blocked_on", error->message);
    }
    find_tracepoint(detail, root);
    return detail;
}

void tmk_sched_detail_free(tmk_sched_detail *detail)
{
    g_clear_pointer(&detail->found.stacks, tmk_stacks_free);
    g_string_free(detail->missing, true);
    g_free(detail);
}
