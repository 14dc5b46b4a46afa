/* Says why the kernel refused an event, and the mend. One errno has several causes, which the
 * host's files tell apart.
 *
 * Threads: any. */
#pragma once

#include "perf/group.h"

/* `number` is an errno or TMK_PERF_NO_ROOM. The message does not name the event, so that those with
 * one cause can be reported together. The code is TMK_NOT_FOUND if the host cannot count the event
 * at all. The caller owns the result. */
GError *tmk_perf_diagnose(const tmk_perf_kernel *kernel, const tmk_perf_events *events,
                          const tmk_perf_plan *plan, tmk_perf_target target, int number);

/* The same for a software event, which needs no PMU. */
GError *tmk_perf_diagnose_errno(const tmk_perf_kernel *kernel, tmk_perf_target target, int number);

/* "a, b: cause; mend. c: cause; mend", or NULL if there is no problem. `problems` has an error or
 * NULL for each event. The caller frees the result. */
char *tmk_perf_describe_problems(const tmk_perf_events *events, GError *const *problems);
