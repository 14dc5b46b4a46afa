/* The gate lets a call in only with a token whose role, and host, allow it. It follows the tokens
 * file, and ends the open calls of a token that leaves it.
 *
 * Threads: the one that runs GLib's default main context opens and closes it. */
#pragma once

#include "rpc/dispatcher.h"

typedef struct tmk_gate tmk_gate;

/* `folder` is the access folder. */
tmk_gate *tmk_gate_open(const char *folder, tmk_rpc_dispatcher *dispatcher, GError **error);

/* After the dispatcher's transports have closed. */
void tmk_gate_close(tmk_gate *gate);

/* The host that the call's token is bound to, or NULL. Any thread may call. */
const char *tmk_gate_host(tmk_rpc_call *call);
