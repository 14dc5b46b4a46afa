/* A module's process, as the agent sees it. Whatever the module does, be it crash, hang, leak or
 * print, happens there.
 *
 * Threads: one at a time. */
#pragma once

#include "agent/modules/channel.h"

#include <sys/types.h>

/* {0} is one that is not running. */
typedef struct {
    pid_t pid;
    int socket;
} tmk_module_process;

bool tmk_module_process_start(tmk_module_process *process, const char *path, const char *root,
                              GError **error);

/* Gives it a moment to close the module, and then kills it and whatever it started. Says how it
 * ended, such as "exited with status 3", or gives NULL if it had to be killed; the caller frees
 * that.
 *
 * A process that is inside a hung driver cannot be killed. With `patient` this waits for it, so
 * that no more are started to share its fate. */
char *tmk_module_process_stop(tmk_module_process *process, bool patient);
