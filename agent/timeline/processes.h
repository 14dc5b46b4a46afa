/* The table of a host's processes. It turns the kernel's events, and scans of /proc, into one span
 * for each process's life. Threads, the kernel's own included, are not processes.
 *
 * Times are on the boot clock, and are passed in. Threads: one at a time. Calls read /proc. */
#pragma once

#include "schema/timeline.h"

enum {
    TMK_PROCESS_NAME_SIZE = 16
};

typedef enum {
    TMK_PROCESS_FORK,        /* `parent` is set. */
    TMK_PROCESS_EXEC_NAME,   /* `name` is that of the exec which follows. */
    TMK_PROCESS_EXEC,        /* It does not say of what. */
    TMK_PROCESS_RENAME,      /* `name` is set. */
    TMK_PROCESS_EXIT,        /* Of the main thread; others may live on. `status` is wait(2)'s. */
    TMK_PROCESS_THREAD_EXIT, /* Of another thread. Likewise. */
} tmk_process_change;

typedef struct {
    int64_t ts;
    tmk_process_change change;
    int pid, parent, status;
    char name[TMK_PROCESS_NAME_SIZE];
} tmk_process_event;

typedef struct tmk_processes tmk_processes;

/* Spans go to `block`, which it borrows. `drain` is called when that is full, and empties it. Ids
 * count from `id_base`, which must be the same for as long as the host stays up. */
tmk_processes *tmk_processes_new(const char *proc_path, uint64_t id_base, tmk_timeline *block,
                                 void (*drain)(void *data), void *data);
void tmk_processes_free(tmk_processes *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_processes, tmk_processes_free)

/* Events must come in the order in which they happened. */
void tmk_processes_apply(tmk_processes *table, const tmk_process_event *event);

/* After a run of events: ends the span of each process whose last thread has gone. */
void tmk_processes_reap(tmk_processes *table);

/* Brings the table in line with /proc. Unless `thorough`, it reads new processes and only a share
 * of the others, so on a large host a late exec shows some scans later. */
bool tmk_processes_scan(tmk_processes *table, bool thorough, int64_t now_ns, GError **error);

/* Reports as open the running processes that are new or renamed, or `all` of them. */
void tmk_processes_report_open(tmk_processes *table, bool all);
