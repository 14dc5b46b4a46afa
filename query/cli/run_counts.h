/* What `telemark run` counted, for people and for the span.
 *
 * Threads: one at a time. */
#pragma once

#include "perf/task.h"
#include "query/cli/run_child.h"

typedef struct tmk_run_counts tmk_run_counts;

/* Reads the task, and fills in from the child's rusage what the kernel would not count. Borrows
 * `events` and `child`. The caller owns the result. */
tmk_run_counts *tmk_run_counts_new(const tmk_perf_events *events, const tmk_perf_task *task,
                                   const tmk_run_child *child);
void tmk_run_counts_free(tmk_run_counts *counts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_run_counts, tmk_run_counts_free)

/* Lines for a terminal, and a JSON object. The caller frees them. */
char *tmk_run_counts_report(const tmk_run_counts *counts, const char *name);
char *tmk_run_counts_args(const tmk_run_counts *counts);
