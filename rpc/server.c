#include "rpc/server_private.h"

#include "base/clock.h"
#include "base/log.h"
#include "rpc/envelope.h"
#include "rpc/socket.h"
#include "rpc/transport.h"
#include "rpc/url.h"

#include <nng/supplemental/tls/tls.h>
#include <string.h>
#include <sys/stat.h>

enum {
    DEFAULT_MAX_CALLS = 1024
};

static const int64_t DEFAULT_SILENCE_NS = 2 * TMK_MINUTE;
static const int64_t DRAIN_NS = TMK_SECOND;
static const int64_t CLOSE_NS = 2 * TMK_SECOND;

static void clear_server(void *data)
{
    tmk_rpc_server *server = data;
    tmk_rpc_dispatcher_free(server->dispatcher);
    g_clear_pointer(&server->tls, nng_tls_config_free);
    g_clear_pointer(&server->former_tls, nng_tls_config_free);
    g_array_unref(server->listeners);
    g_ptr_array_unref(server->urls);
    g_hash_table_unref(server->peers);
    g_ptr_array_unref(server->slots);
    g_ptr_array_unref(server->idle_slots);
    g_mutex_clear(&server->lock);
    g_cond_clear(&server->changed);
}

void tmk_rpc_server_unref(tmk_rpc_server *server)
{
    g_atomic_rc_box_release_full(server, clear_server);
}

static tmk_rpc_server_options with_defaults(const tmk_rpc_server_options *given)
{
    tmk_rpc_server_options options = given != NULL ? *given : (tmk_rpc_server_options){0};
    options.max_message_bytes = options.max_message_bytes ?: TMK_RPC_DEFAULT_MESSAGE_BYTES;
    options.max_calls = options.max_calls ?: DEFAULT_MAX_CALLS;
    options.max_total_calls = options.max_total_calls ?: UINT_MAX;
    options.max_connections = options.max_connections ?: UINT_MAX;
    options.silence_ns = options.silence_ns ?: DEFAULT_SILENCE_NS;
    return options;
}

tmk_rpc_server *tmk_rpc_server_new(tmk_rpc_dispatcher *dispatcher,
                                   const tmk_rpc_server_options *options, GError **error)
{
    tmk_rpc_server *server = g_atomic_rc_box_new0(tmk_rpc_server);
    server->dispatcher = tmk_rpc_dispatcher_ref(dispatcher);
    server->options = with_defaults(options);
    server->listeners = g_array_new(false, false, sizeof(nng_listener));
    server->urls = g_ptr_array_new_with_free_func(g_free);
    server->peers = g_hash_table_new(g_int_hash, g_int_equal);
    server->slots = g_ptr_array_new();
    server->idle_slots = g_ptr_array_new();
    g_mutex_init(&server->lock);
    g_cond_init(&server->changed);

    int result = tmk_rpc_socket_open_server(&server->socket, server->options.max_message_bytes,
                                            tmk_rpc_peer_on_pipe, server);
    if (result != 0) {
        g_set_error(error, TMK_ERROR, TMK_UNAVAILABLE, "cannot start nng: %s",
                    nng_strerror(result));
        tmk_rpc_server_unref(server);
        return NULL;
    }
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->lock);
    tmk_rpc_serve_receive_locked(server);
    return server;
}

bool tmk_rpc_server_use_tls(tmk_rpc_server *server, const tmk_rpc_tls_files *files, GError **error)
{
    nng_tls_config *config = tmk_rpc_tls_for_server(files, error);
    if (config == NULL) {
        return false;
    }
    for (unsigned i = 0; i < server->listeners->len; i++) {
        nng_listener listener = g_array_index(server->listeners, nng_listener, i);
        if (g_str_has_prefix(server->urls->pdata[i], "tls+") &&
            nng_listener_set_ptr(listener, NNG_OPT_TLS_CONFIG, config) != 0) {
            tmk_log_warn("with this version of nng, a new certificate at %s needs a restart",
                         (const char *)server->urls->pdata[i]);
        }
    }
    g_clear_pointer(&server->former_tls, nng_tls_config_free);
    server->former_tls = server->tls;
    server->tls = config;
    return true;
}

static bool explain_listen(int result, GError **error)
{
    switch (result) {
    case NNG_EADDRINUSE:
        return tmk_fail(error, TMK_ALREADY_EXISTS,
                        "the address is in use; stop what listens there, or choose another");
    case NNG_EADDRINVAL:
        return tmk_fail(error, TMK_INVALID_ARGUMENT, "it is not an address of this host");
    case NNG_EPERM:
        return tmk_fail(error, TMK_PERMISSION_DENIED, "permission denied; choose another address");
    case NNG_ENOENT:
        return tmk_fail(error, TMK_NOT_FOUND, "its folder does not exist");
    default:
        return tmk_fail(error, TMK_UNAVAILABLE, "%s", nng_strerror(result));
    }
}

static bool start_listener(tmk_rpc_server *server, const tmk_rpc_url *url, nng_listener *listener,
                           GError **error)
{
    /* nng deletes whatever is at the path and does not accept connections. */
    struct stat file;
    if (url->scheme == TMK_RPC_IPC && lstat(url->path, &file) == 0 && !S_ISSOCK(file.st_mode)) {
        return tmk_fail(error, TMK_ALREADY_EXISTS,
                        "a file that is not a socket is there; choose another path");
    }
    if (url->scheme == TMK_RPC_TLS && server->tls == NULL) {
        return tmk_fail(error, TMK_FAILED_PRECONDITION, "the server has no certificate");
    }
    g_auto(GStrv) addresses = tmk_rpc_url_resolve(url, error);
    if (addresses == NULL) {
        return false;
    }
    int result = nng_listener_create(listener, server->socket, addresses[0]);
    if (result != 0) {
        return explain_listen(result, error);
    }
    if (url->scheme == TMK_RPC_TLS) {
        tmk_rpc_require(nng_listener_set_ptr(*listener, NNG_OPT_TLS_CONFIG, server->tls));
    }
    result = nng_listener_start(*listener, 0);
    if (result != 0) {
        nng_listener_close(*listener);
    }
    return result == 0 || explain_listen(result, error);
}

static char *name_listener(const tmk_rpc_url *url, nng_listener listener)
{
    int port;
    if (url->scheme == TMK_RPC_IPC ||
        nng_listener_get_int(listener, NNG_OPT_TCP_BOUND_PORT, &port) != 0) {
        return g_strdup(url->text);
    }
    return g_strdup_printf("%.*s:%d", (int)(strrchr(url->text, ':') - url->text), url->text, port);
}

const char *tmk_rpc_server_listen(tmk_rpc_server *server, const char *url, GError **error)
{
    g_autoptr(tmk_rpc_url) parsed = tmk_rpc_url_parse(url, error);
    if (parsed == NULL) {
        return NULL;
    }
    nng_listener listener;
    if (!start_listener(server, parsed, &listener, error)) {
        g_prefix_error(error, "cannot listen on %s: ", parsed->text);
        return NULL;
    }
    char *name = name_listener(parsed, listener);
    g_array_append_val(server->listeners, listener);
    g_ptr_array_add(server->urls, name);
    return name;
}

unsigned tmk_rpc_server_count_connections(tmk_rpc_server *server)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->lock);
    return g_hash_table_size(server->peers);
}

static void abort_all_calls(tmk_rpc_server *server)
{
    g_mutex_lock(&server->lock);
    server->state = TMK_RPC_DRAINING;
    GList *peers = g_hash_table_get_values(server->peers);
    for (const GList *link = peers; link != NULL; link = link->next) {
        g_atomic_rc_box_acquire(link->data);
    }
    g_mutex_unlock(&server->lock);
    for (const GList *link = peers; link != NULL; link = link->next) {
        tmk_rpc_serve_abort_calls(link->data, TMK_UNAVAILABLE, "the server is shutting down");
    }
    g_list_free_full(peers, tmk_rpc_peer_unref);
}

static void drain_and_stop(tmk_rpc_server *server, int64_t due_ns)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->lock);
    while (server->unsent > 0 && tmk_rpc_wait_until(&server->changed, &server->lock, due_ns)) {
    }
    server->state = TMK_RPC_STOPPED;
}

/* On a thread of its own, which can be left behind: nng_close can hang. */
static void *hang_up(void *data)
{
    tmk_rpc_server *server = data;
    for (unsigned i = 0; i < server->listeners->len; i++) {
        nng_listener_close(g_array_index(server->listeners, nng_listener, i));
    }
    drain_and_stop(server, INT64_MAX); /* Closing a connection completes its replies. */
    tmk_rpc_serve_free_slots(server);
    nng_close(server->socket);

    g_mutex_lock(&server->lock);
    server->state = TMK_RPC_CLOSED;
    g_cond_broadcast(&server->changed);
    g_mutex_unlock(&server->lock);
    tmk_rpc_server_unref(server);
    return NULL;
}

void tmk_rpc_server_close(tmk_rpc_server *server)
{
    if (server == NULL) {
        return;
    }
    abort_all_calls(server);
    drain_and_stop(server, tmk_rpc_time_after(DRAIN_NS));
    g_thread_unref(g_thread_new("rpc-close", hang_up, g_atomic_rc_box_acquire(server)));

    int64_t due_ns = tmk_rpc_time_after(CLOSE_NS);
    g_mutex_lock(&server->lock);
    while (server->state != TMK_RPC_CLOSED &&
           tmk_rpc_wait_until(&server->changed, &server->lock, due_ns)) {
    }
    g_mutex_unlock(&server->lock);
    tmk_rpc_server_unref(server);
}
