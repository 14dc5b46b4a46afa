/* A connection's requests are much alike, an agent's batches above all. So each side keeps the last
 * one's message, and the next is compressed against it (docs/rpc.md). Metadata, which has the
 * token, is never compressed.
 *
 * Threads: any, but one at a time for each `kept`, in the order in which requests travel. */
#pragma once

#include "rpc/envelope.h"

/* `*kept` starts as NULL. Both may change the request's message, which then borrows from the result
 * or from `*expanded`. The caller owns those. */
GBytes *tmk_rpc_precedent_compress(GBytes **kept, tmk_rpc_request *request);

/* After a failure the two sides differ, and the connection is of no more use. */
bool tmk_rpc_precedent_expand(GBytes **kept, tmk_rpc_request *request, GBytes **expanded,
                              GError **error);
