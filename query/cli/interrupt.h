/* Ctrl-C, for the commands that outlive it or tidy up after it. The others die of it as any program
 * does, and the collector stops their queries when it sees the connection close.
 *
 * Threads: the main one, but any may look at the flag. */
#pragma once

#include "query/sql/engine.h"

/* From now on this signal only sets the flag, and breaks the system call that is waiting. */
void tmk_interrupt_catch(int signal_number);

/* The same for INT, TERM and, unless nohup has had it ignored, HUP. */
void tmk_interrupt_catch_all(void);

bool tmk_interrupt_is_set(void);
void tmk_interrupt_clear(void);

/* Fails with TMK_CANCELLED if the flag is set. */
bool tmk_interrupt_check(GError **error);

/* A caught signal also interrupts `engine`, until this is called with NULL. */
void tmk_interrupt_forward_to(tmk_engine *engine);
