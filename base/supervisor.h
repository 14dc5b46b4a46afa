/* Tells a service manager how a daemon is, in the protocol of sd_notify(3). Without NOTIFY_SOCKET
 * these do nothing.
 *
 * The watchdog is fed only while the main loop and every thread that has ever pulsed go round.
 *
 * Threads: any. No call waits for the manager. */
#pragma once

#include "base/clock.h"

/* A thread that pulses does so at least this often, even with nothing to do. */
#define TMK_PULSE_NS (10 * TMK_SECOND)

void tmk_supervisor_ready(void);
void tmk_supervisor_stopping(void);

/* The thread named `thread`, a literal, has been round its loop. */
void tmk_supervisor_pulse(const char *thread);

/* The main loop calls this about once a second. */
void tmk_supervisor_tick(void);
