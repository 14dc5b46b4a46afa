/* One of Telemark's other programs, run as a child of this one. It is in a session of its own, so
 * that Ctrl-C reaches only us, and is told to stop if we die.
 *
 * Threads: the main one. */
#pragma once

#include "base/error.h"

/* Start with {.name = ...}. */
typedef struct {
    const char *name; /* Of the program, which is in the folder of our own executable. */
    GPid pid;         /* 0 unless it runs. */
    int wait_status;  /* Once it has ended. */
} tmk_daemon;

/* `arguments` ends with NULL. */
bool tmk_daemon_start(tmk_daemon *daemon, const char *const *arguments, GError **error);

/* Fails, saying how it ended, if it is no longer running. */
bool tmk_daemon_check(tmk_daemon *daemon, GError **error);

/* Asks it to stop, if it runs, and waits. It is killed after a minute, or at an interrupt (see
 * interrupt.h). Fails unless it exits with status 0. */
bool tmk_daemon_stop(tmk_daemon *daemon, GError **error);
