/* A server's connections, and the watchdog that drops those that are mute or do not read. nng would
 * keep both kinds for ever. */
#include "rpc/server_private.h"

#include "base/clock.h"
#include "rpc/stats.h"

#include <arpa/inet.h>

/* Connections past the limit stay so long, to hear why, and only so many of them. */
#define SURPLUS_STAY_NS (5 * TMK_SECOND)
enum {
    MAX_SURPLUS_PEERS = 256
};

static char *describe_pipe(nng_pipe pipe)
{
    nng_sockaddr address;
    char host[INET6_ADDRSTRLEN];
    if (nng_pipe_get_addr(pipe, NNG_OPT_REMADDR, &address) != 0) {
        return g_strdup("unknown");
    }
    switch (address.s_family) {
    case NNG_AF_INET:
        inet_ntop(AF_INET, &address.s_in.sa_addr, host, sizeof host);
        return g_strdup_printf("tcp://%s:%u", host, ntohs(address.s_in.sa_port));
    case NNG_AF_INET6:
        inet_ntop(AF_INET6, address.s_in6.sa_addr, host, sizeof host);
        return g_strdup_printf("tcp://[%s]:%u", host, ntohs(address.s_in6.sa_port));
    default:
        return g_strdup_printf("ipc://%s#%d",
                               address.s_family == NNG_AF_IPC ? address.s_ipc.sa_path : "",
                               nng_pipe_id(pipe));
    }
}

static void clear_peer(void *data)
{
    tmk_rpc_peer *peer = data;
    g_clear_pointer(&peer->precedent, g_bytes_unref);
    g_hash_table_unref(peer->calls);
    g_free(peer->address);
    tmk_rpc_server_unref(peer->server);
}

void tmk_rpc_peer_unref(void *peer)
{
    g_atomic_rc_box_release_full(peer, clear_peer);
}

static bool is_overdue(tmk_rpc_peer *peer)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&peer->server->lock);
    if (peer->gone || peer->surplus) {
        return !peer->gone;
    }
    int64_t since_ns = peer->unsent > 0 ? MIN(peer->heard_ns, peer->sent_ns) : peer->heard_ns;
    int64_t left_ns = peer->server->options.silence_ns - (tmk_clock_boot_ns() - since_ns);
    if (left_ns > 0) {
        tmk_rpc_timer_start(&peer->watchdog, tmk_rpc_time_after(left_ns));
    }
    return left_ns <= 0;
}

static void on_watchdog(void *data)
{
    tmk_rpc_peer *peer = data;
    if (is_overdue(peer)) {
        nng_pipe_close(peer->pipe);
    }
}

static void add_peer(tmk_rpc_server *server, nng_pipe pipe)
{
    tmk_rpc_peer *peer = g_atomic_rc_box_new0(tmk_rpc_peer);
    peer->server = g_atomic_rc_box_acquire(server);
    peer->pipe = pipe;
    peer->address = describe_pipe(pipe);
    peer->calls = g_hash_table_new(g_int64_hash, g_int64_equal);
    peer->heard_ns = tmk_clock_boot_ns();
    peer->watchdog =
        (tmk_rpc_timer){.owner = peer, .fire = on_watchdog, .unref = tmk_rpc_peer_unref};

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->lock);
    peer->surplus =
        g_hash_table_size(server->peers) - server->surplus_peers >= server->options.max_connections;
    server->surplus_peers += peer->surplus;
    g_hash_table_insert(server->peers, &peer->pipe.id, peer);
    tmk_rpc_count_connection(1);
    int64_t surplus_stay_ns = server->surplus_peers <= MAX_SURPLUS_PEERS ? SURPLUS_STAY_NS : 0;
    tmk_rpc_timer_start(
        &peer->watchdog,
        tmk_rpc_time_after(peer->surplus ? surplus_stay_ns : server->options.silence_ns));
}

static tmk_rpc_peer *remove_peer(tmk_rpc_server *server, nng_pipe pipe)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->lock);
    tmk_rpc_peer *peer = g_hash_table_lookup(server->peers, &pipe.id);
    if (peer != NULL) {
        g_hash_table_remove(server->peers, &pipe.id);
        server->surplus_peers -= peer->surplus;
        peer->gone = true;
        tmk_rpc_count_connection(-1);
        tmk_rpc_timer_stop(&peer->watchdog);
    }
    return peer;
}

void tmk_rpc_peer_on_pipe(nng_pipe pipe, nng_pipe_ev event, void *server)
{
    if (event == NNG_PIPE_EV_ADD_PRE) {
        add_peer(server, pipe);
        return;
    }
    g_autoptr(tmk_rpc_peer) peer = remove_peer(server, pipe);
    if (peer != NULL) {
        tmk_rpc_serve_abort_calls(peer, TMK_CANCELLED, "the client is gone");
    }
}
