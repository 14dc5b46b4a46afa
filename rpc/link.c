#include "rpc/link.h"

#include "base/clock.h"
#include "rpc/precedent.h"
#include "rpc/socket.h"
#include "rpc/timer.h"

enum {
    /* Only a dial that blocks says why it failed, and closing blocks too, so both take a thread
     * from a pool that all links share. */
    MAX_DIALING_THREADS = 64,
    MAX_CLOSING_THREADS = 8,
    /* A ping queues behind a large request, which is given time to travel at this rate. */
    SLOWEST_BYTES_PER_SECOND = 64 << 10,
    /* With nothing asked lately, pings are this many times rarer. */
    IDLE_FACTOR = 3,
};

/* Carries one request out and its reply back, then is used again. */
typedef struct {
    tmk_rpc_link *link;
    nng_ctx context;
    nng_aio *aio;
    Tmk__Rpc__V1__Kind kind;
    uint64_t call_id;
    size_t request_bytes; /* 0 while it is idle. */
    bool sending;
} exchange;

/* A g_atomic_rc_box, held by its user, by its timer, and by itself until its socket is closed. */
struct tmk_rpc_link {
    tmk_rpc_link_options options;
    tmk_rpc_timer watchdog;
    nng_socket socket;
    GMutex closing_dialer; /* Keeps forbid_redial from running into nng_close. */

    GMutex lock;
    nng_dialer dialer;
    nng_pipe pipe;
    /* Threads that are starting or closing the dialer. nng_close would free it under them, so the
     * last of them has the socket closed. */
    unsigned dialer_users;
    bool up;
    bool ended;
    GPtrArray *exchanges;
    GPtrArray *idle_exchanges;
    GBytes *precedent;
    int64_t heard_ns;
    int64_t idle_ping_ns;
    bool asked;  /* Since it last heard. */
    bool pinged; /* Likewise. */
};

static GThreadPool *dialing_threads;
static GThreadPool *closing_threads;

static void clear_link(void *data)
{
    tmk_rpc_link *link = data;
    g_ptr_array_unref(link->exchanges);
    g_ptr_array_unref(link->idle_exchanges);
    g_clear_pointer(&link->precedent, g_bytes_unref);
    g_mutex_clear(&link->lock);
    g_mutex_clear(&link->closing_dialer);
    g_clear_pointer(&link->options.tls, tmk_rpc_client_tls_free);
    link->options.release(link->options.data);
}

static void unref_link(void *link)
{
    g_atomic_rc_box_release_full(link, clear_link);
}

static void close_dialer(tmk_rpc_link *link)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&link->closing_dialer);
    nng_dialer_close(link->dialer);
}

/* nng 1.5 draws a negative back-off half the time, and then redials at once whatever it was told.
 * If that dial is closed just as it is greeted, its connection leaks. There, closing a dialer does
 * not wait for its pipes, so it can be done from a pipe's last callback, before nng starts the
 * timer. */
static void forbid_redial(tmk_rpc_link *link)
{
    if (tmk_rpc_nng_minor_version() < 6) {
        close_dialer(link);
    }
}

static void close_socket(void *data, G_GNUC_UNUSED void *unused)
{
    tmk_rpc_link *link = data;
    tmk_rpc_timer_stop(&link->watchdog);
    if (nng_socket_id(link->socket) > 0) {
        close_dialer(link);
        for (unsigned i = 0; i < link->exchanges->len; i++) {
            exchange *next = link->exchanges->pdata[i];
            nng_aio_stop(next->aio);
            nng_aio_free(next->aio);
            nng_ctx_close(next->context);
        }
        nng_close(link->socket);
    }
    unref_link(link);
}

/* Gives false if it had ended already. */
static bool end_link(tmk_rpc_link *link)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&link->lock);
    if (link->ended) {
        return false;
    }
    link->ended = true;
    if (link->dialer_users == 0) {
        g_thread_pool_push(closing_threads, link, NULL);
    }
    return true;
}

static void leave_dialer(tmk_rpc_link *link)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&link->lock);
    if (--link->dialer_users == 0 && link->ended) {
        g_thread_pool_push(closing_threads, link, NULL);
    }
}

static void fail_link(tmk_rpc_link *link, const char *cause)
{
    if (end_link(link)) {
        link->options.down(link, cause, link->options.data);
    }
}

static void on_exchange(void *data);

static exchange *take_exchange_locked(tmk_rpc_link *link)
{
    if (link->idle_exchanges->len > 0) {
        return g_ptr_array_steal_index(link->idle_exchanges, link->idle_exchanges->len - 1);
    }
    exchange *fresh = g_new0(exchange, 1);
    fresh->link = link;
    tmk_rpc_require(nng_ctx_open(&fresh->context, link->socket));
    tmk_rpc_require(nng_aio_alloc(&fresh->aio, on_exchange, fresh));
    g_ptr_array_add(link->exchanges, fresh);
    return fresh;
}

static void send_locked(tmk_rpc_link *link, const tmk_rpc_request *request)
{
    if (link->ended) {
        return;
    }
    tmk_rpc_request sent = *request;
    g_autoptr(GBytes) compressed = tmk_rpc_precedent_compress(&link->precedent, &sent);
    nng_msg *message = tmk_rpc_envelope_pack(&sent.base);
    exchange *next = take_exchange_locked(link);
    next->kind = request->kind;
    next->call_id = request->call_id;
    next->request_bytes = nng_msg_len(message);
    next->sending = true;
    link->asked = true;
    nng_aio_set_msg(next->aio, message);
    nng_ctx_send(next->context, next->aio);
}

void tmk_rpc_link_send(tmk_rpc_link *link, const tmk_rpc_request *request)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&link->lock);
    send_locked(link, request);
}

static void ping_locked(tmk_rpc_link *link)
{
    tmk_rpc_request hello = TMK__RPC__V1__REQUEST__INIT;
    hello.kind = TMK__RPC__V1__KIND__KIND_HELLO;
    link->pinged = true;
    send_locked(link, &hello);
}

static void on_hello(tmk_rpc_link *link, const tmk_rpc_reply *reply)
{
    if (reply->code != TMK_OK) {
        fail_link(link, reply->reason);
        return;
    }
    g_mutex_lock(&link->lock);
    bool first = !link->up && !link->ended;
    link->up = true;
    if (reply->silence_ns > 0) {
        link->idle_ping_ns = MIN(link->idle_ping_ns, MAX(reply->silence_ns / 4, TMK_MS));
    }
    if (!link->ended) {
        int64_t wait_ns = MIN(link->idle_ping_ns, link->options.patience_ns);
        tmk_rpc_timer_start(&link->watchdog, tmk_rpc_time_after(wait_ns));
    }
    g_mutex_unlock(&link->lock);
    if (first) {
        link->options.up(link, reply->max_request_bytes, link->options.data);
    }
}

static void on_reply(const exchange *done, nng_msg *message)
{
    tmk_rpc_link *link = done->link;
    g_autoptr(GError) error = NULL;
    g_autoptr(tmk_rpc_reply) reply =
        tmk_rpc_envelope_unpack(&tmk__rpc__v1__reply__descriptor, message, &error);
    if (reply == NULL) {
        fail_link(link, error->message);
    } else if (done->kind == TMK__RPC__V1__KIND__KIND_HELLO) {
        on_hello(link, reply);
    } else if (done->kind != TMK__RPC__V1__KIND__KIND_CANCEL) {
        link->options.reply(link, done->call_id, reply, link->options.data);
    }
}

/* nng lets a context receive only after its send has completed. */
static void on_exchange(void *data)
{
    exchange *current = data;
    tmk_rpc_link *link = current->link;
    g_mutex_lock(&link->lock);
    exchange done = *current;
    int result = nng_aio_result(current->aio);
    nng_msg *message = nng_aio_get_msg(current->aio);
    nng_aio_set_msg(current->aio, NULL);
    if (result == 0 && done.sending && !link->ended) {
        current->sending = false;
        nng_ctx_recv(current->context, current->aio);
    } else if (result == 0 && !done.sending) {
        link->heard_ns = tmk_clock_boot_ns();
        link->asked = link->pinged = false;
        current->request_bytes = 0;
        g_ptr_array_add(link->idle_exchanges, current);
    }
    g_mutex_unlock(&link->lock);

    if (result != 0) {
        nng_msg_free(message); /* A request that was not sent, or NULL. */
        fail_link(link, "the connection was closed");
    } else if (!done.sending) {
        on_reply(&done, message);
    }
}

static void on_pipe(nng_pipe pipe, nng_pipe_ev event, void *data)
{
    tmk_rpc_link *link = data;
    g_mutex_lock(&link->lock);
    if (link->pipe.id == 0) {
        link->pipe = pipe;
    }
    bool ours = link->pipe.id == pipe.id;
    g_mutex_unlock(&link->lock);
    if (ours && event == NNG_PIPE_EV_REM_POST) {
        forbid_redial(link);
        fail_link(link, "the connection was closed");
    } else if (!ours && event == NNG_PIPE_EV_ADD_PRE) {
        nng_pipe_close(pipe); /* nng has redialled by itself. */
    }
}

static int64_t upload_time_ns_locked(const tmk_rpc_link *link)
{
    size_t largest = 0;
    for (unsigned i = 0; i < link->exchanges->len; i++) {
        largest = MAX(largest, ((const exchange *)link->exchanges->pdata[i])->request_bytes);
    }
    return (int64_t)largest * (TMK_SECOND / SLOWEST_BYTES_PER_SECOND);
}

/* Gives how long until the next look. */
static int64_t ping_if_quiet_locked(tmk_rpc_link *link)
{
    int64_t patience_ns = link->options.patience_ns;
    int64_t limit_ns = link->asked ? MIN(patience_ns, link->idle_ping_ns) : link->idle_ping_ns;
    int64_t left_ns = limit_ns - (tmk_clock_boot_ns() - link->heard_ns);
    if (left_ns > 0) {
        return MIN(left_ns, patience_ns);
    }
    ping_locked(link);
    return patience_ns + upload_time_ns_locked(link);
}

static void on_watchdog(void *data)
{
    tmk_rpc_link *link = data;
    g_mutex_lock(&link->lock);
    bool mute = !link->up || link->pinged;
    bool stuck_dialing = mute && link->dialer_users > 0;
    link->dialer_users += stuck_dialing;
    nng_dialer dialer = link->dialer;
    if (!mute && !link->ended) {
        tmk_rpc_timer_start(&link->watchdog, tmk_rpc_time_after(ping_if_quiet_locked(link)));
    }
    g_mutex_unlock(&link->lock);
    if (mute) {
        fail_link(link, "it does not answer");
    }
    if (stuck_dialing) {
        nng_dialer_close(dialer); /* nng has no timeout for connecting. */
        leave_dialer(link);
    }
}

static const char *explain_hang_up(const tmk_rpc_link *link)
{
    switch (link->options.url->scheme) {
    case TMK_RPC_TLS:
        return link->options.tls->failure;
    case TMK_RPC_TCP:
        return "what listens there hung up without a greeting; it may want tls+tcp://";
    default:
        return "what listens there hung up without a greeting";
    }
}

static const char *explain_dial(const tmk_rpc_link *link, int result)
{
    switch (result) {
    case NNG_ECONNREFUSED:
    case NNG_ENOENT:
        return "nothing listens there";
    case NNG_EPROTO:
        return "what listens there speaks another protocol";
    case NNG_ETIMEDOUT:
        return "it does not answer";
    case NNG_ECLOSED:
    case NNG_ECONNRESET:
    case NNG_ECONNSHUT:
    case NNG_ECRYPTO:
    case NNG_EPEERAUTH:
        return explain_hang_up(link);
    default:
        return nng_strerror(result);
    }
}

/* Dials one address, unless the link has ended. Gives nng's error number. */
static int dial_address(tmk_rpc_link *link, const char *address)
{
    nng_dialer dialer;
    int result = nng_dialer_create(&dialer, link->socket, address);
    if (result != 0) {
        return result;
    }
    if (link->options.tls != NULL) {
        tmk_rpc_require(nng_dialer_set_ptr(dialer, NNG_OPT_TLS_CONFIG, link->options.tls->config));
    }
    g_mutex_lock(&link->lock);
    link->dialer = dialer;
    bool ended = link->ended;
    g_mutex_unlock(&link->lock);
    result = ended ? NNG_ECANCELED : nng_dialer_start(dialer, 0);
    if (result != 0) {
        nng_dialer_close(dialer);
    }
    return result;
}

/* An address that refuses gives way to the next at once. One that is silent uses up the attempt,
 * and the next attempt starts further on. */
static bool dial_any_address(tmk_rpc_link *link, GError **error)
{
    g_auto(GStrv) addresses = tmk_rpc_url_resolve(link->options.url, error);
    if (addresses == NULL) {
        return false;
    }
    int result =
        tmk_rpc_socket_open_client(&link->socket, link->options.max_message_bytes, on_pipe, link);
    if (result != 0) {
        return tmk_fail(error, TMK_UNAVAILABLE, "cannot start nng: %s", nng_strerror(result));
    }
    unsigned count = g_strv_length(addresses);
    int first_failure = 0;
    for (unsigned i = 0; i < count; i++) {
        result = dial_address(link, addresses[(link->options.attempt + i) % count]);
        if (result == 0) {
            return true;
        }
        first_failure = first_failure ?: result;
    }
    return tmk_fail(error, TMK_UNAVAILABLE, "%s", explain_dial(link, first_failure));
}

static void dial(void *data, G_GNUC_UNUSED void *unused)
{
    tmk_rpc_link *link = data;
    tmk_rpc_timer_start(&link->watchdog, tmk_rpc_time_after(link->options.patience_ns));
    g_autoptr(GError) error = NULL;
    if (!dial_any_address(link, &error)) {
        fail_link(link, error->message);
    }
    g_mutex_lock(&link->lock);
    ping_locked(link);
    g_mutex_unlock(&link->lock);
    leave_dialer(link);
    unref_link(link);
}

static void *start_pools(G_GNUC_UNUSED void *unused)
{
    dialing_threads = g_thread_pool_new(dial, NULL, MAX_DIALING_THREADS, false, NULL);
    closing_threads = g_thread_pool_new(close_socket, NULL, MAX_CLOSING_THREADS, false, NULL);
    return NULL;
}

tmk_rpc_link *tmk_rpc_link_open(const tmk_rpc_link_options *options)
{
    static GOnce once = G_ONCE_INIT;
    g_once(&once, start_pools, NULL);

    tmk_rpc_link *link = g_atomic_rc_box_new0(tmk_rpc_link);
    link->options = *options;
    link->options.tls = options->tls != NULL ? g_atomic_rc_box_acquire(options->tls) : NULL;
    link->watchdog = (tmk_rpc_timer){.owner = link, .fire = on_watchdog, .unref = unref_link};
    link->dialer_users = 1;
    link->exchanges = g_ptr_array_new_with_free_func(g_free);
    link->idle_exchanges = g_ptr_array_new();
    link->idle_ping_ns = IDLE_FACTOR * options->patience_ns;
    g_mutex_init(&link->lock);
    g_mutex_init(&link->closing_dialer);
    g_atomic_rc_box_acquire(link); /* Until the socket is closed. */
    g_thread_pool_push(dialing_threads, g_atomic_rc_box_acquire(link), NULL);
    return link;
}

void tmk_rpc_link_close(tmk_rpc_link *link)
{
    end_link(link);
    unref_link(link);
}
