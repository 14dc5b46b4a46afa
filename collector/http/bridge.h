/* A call to the dispatcher on behalf of an HTTP request, whose headers are its metadata. So tokens,
 * limits and statistics are those of any other call.
 *
 * Threads: the connection's own. */
#pragma once

#include "collector/http/exchange.h"
#include "rpc/transport.h"

typedef struct tmk_bridge tmk_bridge;

/* `read` runs before this returns, unless the call is refused. Every failure comes as its status.
 */
tmk_bridge *tmk_bridge_call(const tmk_exchange *exchange, const char *method,
                            tmk_rpc_request_reader read, void *data);

/* Cancels the call if it is not over. */
void tmk_bridge_free(tmk_bridge *bridge);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_bridge, tmk_bridge_free)

/* Waits for the next response, which the caller owns. At the end it gives NULL, and sets `error` if
 * the call failed. The call is cancelled if the client hangs up meanwhile. */
GBytes *tmk_bridge_next(tmk_bridge *bridge, GError **error);

/* The same, unpacked. Release it with tmk_message_free. */
void *tmk_bridge_next_message(tmk_bridge *bridge, const ProtobufCMessageDescriptor *type,
                              GError **error);

/* After the end: as in rpc/metadata.h. */
const GPtrArray *tmk_bridge_trailers(const tmk_bridge *bridge);
