/* Passes a query's result to its client, so that a slow client keeps no worker and no snapshot: a
 * result waits in memory, up to a limit, and past that the client must keep reading.
 *
 * Threads: one at a time for each call. */
#pragma once

#include "rpc/call.h"

/* Sends one packed part. Fails if the call is cancelled, or there is no room for `patience_ns`; the
 * client can then still read what was sent before. */
bool tmk_relay_send(tmk_rpc_call *call, GBytes *part, int64_t patience_ns, GError **error);
