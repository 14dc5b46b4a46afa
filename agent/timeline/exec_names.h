/* The name that each exec gives its process, from perf's COMM records. The connector's events have
 * no name, and a short process has left /proc before anyone can look.
 *
 * Threads: one at a time. No call waits. */
#pragma once

#include "base/error.h"

typedef struct tmk_exec_names tmk_exec_names;

/* Covers the CPUs that are online now. The caller owns the result. */
tmk_exec_names *tmk_exec_names_open(GError **error);
void tmk_exec_names_close(tmk_exec_names *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_exec_names, tmk_exec_names_close)

/* Appends a tmk_process_event to `events` for each exec, in no order. */
void tmk_exec_names_read(tmk_exec_names *names, GArray *events);
