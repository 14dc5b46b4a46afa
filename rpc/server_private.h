/* The inside of a server. server.c opens and closes it, peer.c keeps its connections, and serve.c
 * answers their requests.
 *
 * One lock guards all of it. A call's lock may be taken under it, never the other way round, and
 * no reference to a call is dropped under it. */
#pragma once

#include "rpc/server.h"
#include "rpc/timer.h"

#include <nng/nng.h>

/* Carries one request in and its reply out, then is used again. */
typedef struct tmk_rpc_slot tmk_rpc_slot;

/* A g_atomic_rc_box: calls may outlive its closing. */
struct tmk_rpc_server {
    tmk_rpc_dispatcher *dispatcher;
    tmk_rpc_server_options options;
    nng_socket socket;
    struct nng_tls_config *tls;        /* Or NULL. */
    struct nng_tls_config *former_tls; /* nng 1.5 may be about to use it, with no reference. */
    GArray *listeners;
    GPtrArray *urls;

    GMutex lock;
    GCond changed;     /* Signalled only while closing. */
    GHashTable *peers; /* By pipe id. */
    GPtrArray *slots;
    GPtrArray *idle_slots;
    unsigned open_calls;
    unsigned surplus_peers;
    unsigned unsent; /* Replies that nng has not passed to a connection yet. */
    enum {
        TMK_RPC_SERVING,
        TMK_RPC_DRAINING, /* No call starts. */
        TMK_RPC_STOPPED,  /* Nothing more is asked of nng. */
        TMK_RPC_CLOSED,
    } state;
};

/* One connection. A g_atomic_rc_box. */
typedef struct {
    tmk_rpc_server *server;
    nng_pipe pipe;
    char *address;
    tmk_rpc_timer watchdog;
    GBytes *precedent;
    GHashTable *calls;   /* Those that the client may still ask about, by id. */
    unsigned open_calls; /* Also those that only a handler holds. */
    unsigned unsent;
    int64_t heard_ns;
    int64_t sent_ns; /* When `unsent` last fell, or rose from 0. */
    bool surplus;    /* It came past `max_connections`, and stays only to be told so. */
    bool gone;
} tmk_rpc_peer;

void tmk_rpc_server_unref(tmk_rpc_server *server);

void tmk_rpc_peer_on_pipe(nng_pipe pipe, nng_pipe_ev event, void *server);
void tmk_rpc_peer_unref(void *peer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_rpc_peer, tmk_rpc_peer_unref)

void tmk_rpc_serve_receive_locked(tmk_rpc_server *server);
void tmk_rpc_serve_abort_calls(tmk_rpc_peer *peer, tmk_code code, const char *reason);

/* Once the server is stopped. Waits for the handlers that are running. */
void tmk_rpc_serve_free_slots(tmk_rpc_server *server);
