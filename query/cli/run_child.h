/* Runs the command of `telemark run` as if nothing stood between it and whoever started us.
 *
 * Threads: the main one, before there are others. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/resource.h>
#include <sys/types.h>

typedef struct {
    pid_t pid;
    int64_t start_ns, end_ns; /* On the boot clock. */
    int status;               /* As a shell would give it. */
    int signal;               /* That ended it, or 0. */
    struct rusage usage;      /* Its own, and that of the descendants it waited for. */
} tmk_run_child;

/* Waits for it, passing signals on. If it cannot be started, `status` is 126 or 127. */
bool tmk_run_child_run(const char *const *argv, tmk_run_child *child, GError **error);
