#include "collector/http/bridge.h"

#include "base/clock.h"
#include "base/protobuf.h"
#include "rpc/metadata.h"

#include <netdb.h>
#include <poll.h>

enum {
    LOOK_EVERY_US = 100000
};

#define MAX_TIMEOUT_MS G_GUINT64_CONSTANT(9999999999)

/* A g_atomic_rc_box, held by its user and by the call. */
struct tmk_bridge {
    tmk_site *site;
    struct MHD_Connection *connection;
    char *peer;
    tmk_rpc_call *call;
    tmk_rpc_output output;

    GMutex lock;
    GCond changed;
    bool ready;
};

typedef struct {
    tmk_rpc_request_reader read;
    void *data;
    bool has_bad_timeout;
} pending_request;

static void clear_bridge(void *data)
{
    tmk_bridge *bridge = data;
    tmk_rpc_output_clear(&bridge->output);
    g_free(bridge->peer);
    g_mutex_clear(&bridge->lock);
    g_cond_clear(&bridge->changed);
}

static void unref_bridge(void *bridge)
{
    g_atomic_rc_box_release_full(bridge, clear_bridge);
}

static void on_ready(void *data)
{
    tmk_bridge *bridge = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&bridge->lock);
    bridge->ready = true;
    g_cond_signal(&bridge->changed);
}

static char *describe_peer(struct MHD_Connection *connection)
{
    const struct sockaddr *address =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    bool is_v6 = address->sa_family == AF_INET6;
    char host[NI_MAXHOST] = "";
    char port[NI_MAXSERV] = "";
    getnameinfo(address, is_v6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in), host,
                sizeof host, port, sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
    return g_strdup_printf(is_v6 ? "http://[%s]:%s" : "http://%s:%s", host, port);
}

static enum MHD_Result add_metadatum(void *metadata, enum MHD_ValueKind kind G_GNUC_UNUSED,
                                     const char *key, const char *value)
{
    tmk_rpc_metadata_add(metadata, key, value ?: "");
    return MHD_YES;
}

static GBytes *read_request(void *data, GError **error)
{
    const pending_request *request = data;
    if (request->has_bad_timeout) {
        tmk_fail(error, TMK_INVALID_ARGUMENT,
                 "Connect-Timeout-Ms must be a number of milliseconds, of at most 10 digits");
        return NULL;
    }
    return request->read(request->data, error);
}

tmk_bridge *tmk_bridge_call(const tmk_exchange *exchange, const char *method,
                            tmk_rpc_request_reader read, void *data)
{
    tmk_bridge *bridge = g_atomic_rc_box_new0(tmk_bridge);
    bridge->site = exchange->site;
    bridge->connection = exchange->connection;
    bridge->peer = describe_peer(exchange->connection);
    g_mutex_init(&bridge->lock);
    g_cond_init(&bridge->changed);

    const char *timeout = tmk_exchange_header(exchange, "Connect-Timeout-Ms");
    guint64 timeout_ms = 0;
    bool has_timeout = timeout != NULL && g_ascii_string_to_unsigned(timeout, 10, 0, MAX_TIMEOUT_MS,
                                                                     &timeout_ms, NULL);
    tmk_rpc_arrival arrival = {.method = method,
                               .peer = bridge->peer,
                               .timeout_ns = has_timeout ? MAX((int64_t)timeout_ms * TMK_MS, 1) : 0,
                               .ready = on_ready,
                               .release = unref_bridge,
                               .data = g_atomic_rc_box_acquire(bridge)};
    MHD_get_connection_values(exchange->connection, MHD_HEADER_KIND, add_metadatum,
                              &arrival.metadata);
    bridge->call = tmk_rpc_call_new(exchange->site->dispatcher, &arrival);
    tmk_rpc_dispatch_unread(bridge->call, read_request,
                            &(pending_request){read, data, timeout != NULL && !has_timeout});
    return bridge;
}

void tmk_bridge_free(tmk_bridge *bridge)
{
    if (!bridge->output.end) {
        tmk_rpc_call_abort(bridge->call, TMK_CANCELLED, "the client is gone");
    }
    tmk_rpc_call_unref(bridge->call);
    unref_bridge(bridge);
}

static void await_news(tmk_bridge *bridge)
{
    gint64 due = g_get_monotonic_time() + LOOK_EVERY_US;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&bridge->lock);
    while (!bridge->ready && g_cond_wait_until(&bridge->changed, &bridge->lock, due)) {
    }
    bridge->ready = false;
}

/* The library does not watch a connection while a route has its thread. */
static bool has_hung_up(struct MHD_Connection *connection)
{
    int socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    return poll(&(struct pollfd){.fd = socket, .events = POLLRDHUP}, 1, 0) > 0;
}

/* The time that the call takes is not the client's idleness. */
static void await_output(tmk_bridge *bridge)
{
    MHD_set_connection_option(bridge->connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    for (bool waited = false; !tmk_rpc_call_take(bridge->call, &bridge->output); waited = true) {
        if (bridge->site->stopping) {
            tmk_rpc_call_abort(bridge->call, TMK_UNAVAILABLE, "the collector is stopping");
        } else if (waited && has_hung_up(bridge->connection)) {
            tmk_rpc_call_abort(bridge->call, TMK_CANCELLED, "the client is gone");
        }
        await_news(bridge);
    }
    MHD_set_connection_option(bridge->connection, MHD_CONNECTION_OPTION_TIMEOUT,
                              bridge->site->idle_seconds);
}

GBytes *tmk_bridge_next(tmk_bridge *bridge, GError **error)
{
    if (bridge->output.messages.length == 0 && !bridge->output.end) {
        await_output(bridge);
    }
    GBytes *message = g_queue_pop_head(&bridge->output.messages);
    if (message == NULL && bridge->output.status != NULL) {
        g_propagate_error(error, g_error_copy(bridge->output.status));
    }
    return message;
}

void *tmk_bridge_next_message(tmk_bridge *bridge, const ProtobufCMessageDescriptor *type,
                              GError **error)
{
    g_autoptr(GBytes) packed = tmk_bridge_next(bridge, error);
    return packed != NULL ? tmk_message_unpack(type, g_bytes_get_data(packed, NULL),
                                               g_bytes_get_size(packed), error)
                          : NULL;
}

const GPtrArray *tmk_bridge_trailers(const tmk_bridge *bridge)
{
    return bridge->output.trailers;
}
