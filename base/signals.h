/* The one place where a daemon takes signals. They are read from a descriptor and handled on
 * GLib's default main context, so a handler is ordinary code. Crashes are base/crash.h's.
 *
 * Threads: the main one, which runs that context. */
#pragma once

#include "base/error.h"

typedef void (*tmk_hook)(void *data);

/* Before any thread starts: blocks TERM, INT, HUP and every spare signal, for good, so that a
 * second TERM does not cut a stop short. One that has no use is logged and ignored. A child process
 * must be given an empty mask. */
bool tmk_signals_open(GError **error);
void tmk_signals_close(void);

/* Gives a signal its one use, such as "--debug-signal", which must outlive the claim. Fails with
 * TMK_INVALID_ARGUMENT if it has another or cannot be had. Signal 0 is none, and succeeds. */
bool tmk_signals_claim(int number, const char *use, tmk_hook handler, void *data, GError **error);

/* An option's check: USR1, USR2, WINCH, ALRM, a real-time signal or none. */
bool tmk_check_spare_signal(const char *text, GError **error);
