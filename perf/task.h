/* Counts the calling thread, or the programs that it starts, as `perf stat` does. It needs no
 * privilege: where the kernel refuses, it counts user space alone.
 *
 * Threads: the one that opened it. */
#pragma once

#include "perf/events.h"

typedef enum {
    TMK_PERF_SELF,     /* The calling thread, from now. */
    TMK_PERF_CHILDREN, /* What it spawns from now on, from the exec, with their descendants. */
} tmk_perf_scope;

typedef struct {
    bool counted;    /* If not, the event has a problem. */
    bool user_only;  /* The kernel's part was asked for, and is left out for lack of privilege. */
    uint64_t count;  /* Scaled up for the time that it waited for a counter. */
    double coverage; /* The part of the time that it was really counted. */
} tmk_perf_total;

typedef struct tmk_perf_task tmk_perf_task;

/* Borrows its arguments. What cannot be opened is a problem of that event, not a failure. The
 * caller owns the result. */
tmk_perf_task *tmk_perf_task_open(const tmk_perf_kernel *kernel, const tmk_perf_events *events,
                                  tmk_perf_scope scope);
void tmk_perf_task_close(tmk_perf_task *task);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_perf_task, tmk_perf_task_close)

/* Fills a total for each event, and an error, which the caller owns, for each that is not counted.
 * The problems start as NULL. */
void tmk_perf_task_read(const tmk_perf_task *task, tmk_perf_total *totals, GError **problems);
