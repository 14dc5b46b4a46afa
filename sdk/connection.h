/* The process's connection to the agent. A thread of its own offers the buffer to each agent that
 * appears. Start and stop are for one thread at a time; the rest are for any. */
#pragma once

#include <stdbool.h>

/* `path` is "" for the defaults. Takes `buffer`, a descriptor, even on failure. Tries once before
 * it returns. Gives 0 or a negative errno. */
int tmk_sdk_connection_start(const char *path, int buffer);
void tmk_sdk_connection_stop(void);

bool tmk_sdk_connection_is_up(void);

/* Asks the agent to drain now. */
void tmk_sdk_connection_wake(void);

/* Likewise, but it never waits for the lock, and asks at most once in 10 ms. */
void tmk_sdk_connection_try_wake(void);

/* The child is left with no connection. */
void tmk_sdk_connection_before_fork(void);
void tmk_sdk_connection_after_fork(bool in_child);
