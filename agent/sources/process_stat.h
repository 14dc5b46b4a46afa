/* What /proc/PID/stat says of a process. Any thread may call. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    char name[64]; /* Any bytes. */
    int parent;
    int64_t start_ticks; /* Since the boot. */
    int64_t user_ticks, system_ticks, major_faults, threads, resident_pages;
    bool kernel_thread;
    bool main_thread_ended;
    bool ended; /* A zombie, with no thread left. */
} tmk_process_stat;

/* False if there is no such process, or its file makes no sense. */
bool tmk_process_stat_read(const char *proc_path, int pid, tmk_process_stat *stat);

/* Whether that /proc numbers processes as this process's pid namespace does. */
bool tmk_proc_is_own(const char *proc_path);

/* Whether that /proc is this process's own, and is mounted so as to keep other users' from it. */
bool tmk_proc_hides_others(const char *proc_path);

#define TMK_PROC_HIDES_REASON                                                                      \
    "/proc hides other users' processes; put the agent in the group of its gid= option, or lift "  \
    "hidepid= or ProtectProc="
