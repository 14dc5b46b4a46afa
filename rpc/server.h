/* Serves a dispatcher on nng, over tcp, TLS and ipc. docs/rpc.md describes the protocol.
 *
 * Threads: one thread makes, listens and closes. The library starts threads of its own, which
 * inherit the signal mask: block signals first. */
#pragma once

#include "rpc/dispatcher.h"
#include "rpc/tls.h"

typedef struct tmk_rpc_server tmk_rpc_server;

/* A zero takes the default. */
typedef struct {
    size_t max_message_bytes; /* Of a request. Clients are told. 16 MiB. */
    unsigned max_calls;       /* Open on one connection. 1,024. */
    unsigned max_total_calls; /* From so many in all, a connection may have only 8. No limit. */
    unsigned max_connections; /* Later ones have their calls refused, and are closed. No limit. */
    int64_t silence_ns; /* Drops a client that says nothing, or reads nothing, so long. 2 min. */
} tmk_rpc_server_options;

/* `options` may be NULL. */
tmk_rpc_server *tmk_rpc_server_new(tmk_rpc_dispatcher *dispatcher,
                                   const tmk_rpc_server_options *options, GError **error);

/* Before it listens at tls+tcp://. Called again, it renews the files for later connections, but for
 * the one that nng is already waiting for. On failure nothing changes. */
bool tmk_rpc_server_use_tls(tmk_rpc_server *server, const tmk_rpc_tls_files *files, GError **error);

/* Starts to serve at `url` (see rpc/url.h), and may be called for several. Gives the URL in full,
 * with the port that was chosen for port 0. The server owns the result. */
const char *tmk_rpc_server_listen(tmk_rpc_server *server, const char *url, GError **error);

unsigned tmk_rpc_server_count_connections(tmk_rpc_server *server);

/* Cancels the open calls with TMK_UNAVAILABLE, sends the replies that are ready and hangs up,
 * within a few seconds whatever nng does. No handler starts afterwards. Handlers must still end
 * the calls that they hold, before or after. */
void tmk_rpc_server_close(tmk_rpc_server *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_rpc_server, tmk_rpc_server_close)
