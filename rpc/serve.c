/* The server's side of the protocol. One slot at a time receives. It passes that job on only after
 * its call is listed, so a cancellation cannot overtake its call; then it runs the handler on the
 * same thread, and waits for the call's output. */
#include "rpc/server_private.h"

#include "base/clock.h"
#include "rpc/envelope.h"
#include "rpc/precedent.h"
#include "rpc/socket.h"
#include "rpc/stats.h"
#include "rpc/transport.h"

#include <string.h>

/* Replies that may queue for a connection beyond one for each call and its cancellation. */
enum {
    SPARE_REPLIES = 1024
};

/* What a connection may have open however busy the others keep the server. */
enum {
    ASSURED_CALLS = 8
};

struct tmk_rpc_slot {
    tmk_rpc_server *server;
    nng_ctx context;
    nng_aio *aio;
    tmk_rpc_peer *sending_to; /* NULL unless it is sending. */
};

/* A call as its connection knows it. It lives as long as the call does. */
typedef struct {
    uint64_t id;
    tmk_rpc_peer *peer;
    tmk_rpc_call *call;    /* A reference while it is listed in the peer's calls. */
    tmk_rpc_slot *waiting; /* The request that its next output will answer. */
} served;

static void note_sent_locked(tmk_rpc_server *server)
{
    if (--server->unsent == 0 && server->state != TMK_RPC_SERVING) {
        g_cond_broadcast(&server->changed);
    }
}

static void send_reply(tmk_rpc_peer *peer, tmk_rpc_slot *slot, const tmk_rpc_reply *reply)
{
    tmk_rpc_server *server = peer->server;
    g_mutex_lock(&server->lock);
    if (server->state >= TMK_RPC_STOPPED) {
        g_mutex_unlock(&server->lock);
        return;
    }
    /* The second is for this thread's stay in nng, which may outlast the reply. If the socket
     * closed meanwhile, nng would free the context after it. */
    server->unsent += 2;
    if (peer->unsent++ == 0) {
        peer->sent_ns = tmk_clock_boot_ns();
    }
    bool hoarding = peer->unsent > 2 * (uint64_t)server->options.max_calls + SPARE_REPLIES;
    slot->sending_to = g_atomic_rc_box_acquire(peer);
    g_mutex_unlock(&server->lock);

    nng_aio_set_msg(slot->aio, tmk_rpc_envelope_pack(&reply->base));
    nng_ctx_send(slot->context, slot->aio);
    if (hoarding) {
        nng_pipe_close(peer->pipe);
    }
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->lock);
    note_sent_locked(server);
}

static void send_output(tmk_rpc_peer *peer, tmk_rpc_slot *slot, const tmk_rpc_output *output)
{
    tmk_rpc_reply reply = TMK__RPC__V1__REPLY__INIT;
    g_autofree ProtobufCBinaryData *messages = g_new(ProtobufCBinaryData, output->messages.length);
    for (const GList *link = output->messages.head; link != NULL; link = link->next) {
        messages[reply.n_messages++] = tmk_message_borrow_bytes(link->data);
    }
    g_autofree tmk_rpc_metadatum **trailers =
        tmk_rpc_envelope_export(output->trailers, &reply.n_trailers);
    g_autofree char *reason = NULL;
    if (output->status != NULL) {
        const char *text = output->status->message;
        reason = g_utf8_make_valid(text, (gssize)strnlen(text, TMK_RPC_MAX_REASON_BYTES));
    }
    reply.messages = messages;
    reply.end = output->end;
    reply.code = tmk_error_code(output->status);
    reply.reason = reason;
    reply.trailers = trailers;
    send_reply(peer, slot, &reply);
}

static void send_end(tmk_rpc_peer *peer, tmk_rpc_slot *slot, GError *status)
{
    send_output(peer, slot, &(tmk_rpc_output){.end = true, .status = status});
}

/* Gives whether it was listed: then the caller drops the list's reference. */
static bool unlist_locked(served *entry)
{
    return g_hash_table_lookup(entry->peer->calls, &entry->id) == entry &&
           g_hash_table_remove(entry->peer->calls, &entry->id);
}

static void on_output(void *data)
{
    served *entry = data;
    g_auto(tmk_rpc_output) output = {0};
    g_mutex_lock(&entry->peer->server->lock);
    bool taken = entry->waiting != NULL && tmk_rpc_call_take(entry->call, &output);
    tmk_rpc_slot *slot = taken ? g_steal_pointer(&entry->waiting) : NULL;
    bool unlisted = output.end && unlist_locked(entry);
    g_mutex_unlock(&entry->peer->server->lock);
    if (taken) {
        send_output(entry->peer, slot, &output);
    }
    if (unlisted) {
        tmk_rpc_call_unref(entry->call);
    }
}

static void on_release(void *data)
{
    served *entry = data;
    g_mutex_lock(&entry->peer->server->lock);
    entry->peer->open_calls--;
    entry->peer->server->open_calls--;
    g_mutex_unlock(&entry->peer->server->lock);
    tmk_rpc_peer_unref(entry->peer);
    g_free(entry);
}

void tmk_rpc_serve_abort_calls(tmk_rpc_peer *peer, tmk_code code, const char *reason)
{
    g_mutex_lock(&peer->server->lock);
    g_autoptr(GList) entries = g_hash_table_get_values(peer->calls);
    g_hash_table_remove_all(peer->calls);
    g_mutex_unlock(&peer->server->lock);
    for (const GList *link = entries; link != NULL; link = link->next) {
        tmk_rpc_call *call = ((served *)link->data)->call;
        tmk_rpc_call_abort(call, code, reason);
        tmk_rpc_call_unref(call);
    }
}

static bool may_start_locked(const tmk_rpc_peer *peer, const tmk_rpc_request *request,
                             GError **error)
{
    const tmk_rpc_server_options *limits = &peer->server->options;
    if (peer->server->state != TMK_RPC_SERVING) {
        return tmk_fail(error, TMK_UNAVAILABLE, "the server is shutting down");
    }
    if (peer->surplus) {
        return tmk_fail(error, TMK_RESOURCE_EXHAUSTED,
                        "the server has its limit of %u connections; raise its --max-connections, "
                        "or its limit on open files",
                        limits->max_connections);
    }
    if (peer->server->open_calls >= limits->max_total_calls && peer->open_calls >= ASSURED_CALLS) {
        return tmk_fail(error, TMK_RESOURCE_EXHAUSTED,
                        "the server has its limit of %u calls open; let some end, or raise its "
                        "--max-calls",
                        limits->max_total_calls);
    }
    if (request->message.len > limits->max_message_bytes) {
        return tmk_fail(error, TMK_RESOURCE_EXHAUSTED,
                        "a request of %zu bytes is past the server's limit of %zu; split it",
                        request->message.len, limits->max_message_bytes);
    }
    if (peer->open_calls >= limits->max_calls) {
        return tmk_fail(error, TMK_RESOURCE_EXHAUSTED,
                        "this connection has %u calls open, which is the limit; let some end",
                        peer->open_calls);
    }
    if (protobuf_c_message_get_packed_size(&request->base) - request->message.len >
        TMK_RPC_MAX_METADATA_BYTES) {
        return tmk_fail(error, TMK_RESOURCE_EXHAUSTED,
                        "the call has more than %d bytes of metadata", TMK_RPC_MAX_METADATA_BYTES);
    }
    return !g_hash_table_contains(peer->calls, &request->call_id) ||
           tmk_fail(error, TMK_INVALID_ARGUMENT, "the call's id is in use on this connection");
}

static served *start_locked(tmk_rpc_peer *peer, const tmk_rpc_request *request)
{
    served *entry = g_new0(served, 1);
    entry->id = request->call_id;
    entry->peer = g_atomic_rc_box_acquire(peer);
    tmk_rpc_arrival arrival = {
        .method = request->method,
        .peer = peer->address,
        .metadata = tmk_rpc_envelope_import(request->metadata, request->n_metadata),
        .timeout_ns = request->timeout_ns,
        .max_response_bytes = request->max_response_bytes,
        .ready = on_output,
        .release = on_release,
        .data = entry,
    };
    entry->call = tmk_rpc_call_new(peer->server->dispatcher, &arrival);
    g_hash_table_insert(peer->calls, &entry->id, entry);
    peer->open_calls++;
    peer->server->open_calls++;
    return entry;
}

/* The first half of a request: finds or makes the call that it is about, if any, and gives it with
 * a reference. */
static served *admit_locked(tmk_rpc_peer *peer, tmk_rpc_slot *slot, const tmk_rpc_request *request,
                            GError **error)
{
    served *entry = g_hash_table_lookup(peer->calls, &request->call_id);
    switch (request->kind) {
    case TMK__RPC__V1__KIND__KIND_HELLO:
        return NULL;
    case TMK__RPC__V1__KIND__KIND_CANCEL:
        return entry != NULL && unlist_locked(entry) ? entry : NULL;
    case TMK__RPC__V1__KIND__KIND_START:
        if (!may_start_locked(peer, request, error)) {
            tmk_rpc_count_refusal();
            return NULL;
        }
        entry = start_locked(peer, request);
        break;
    case TMK__RPC__V1__KIND__KIND_NEXT:
        if (peer->server->state != TMK_RPC_SERVING) {
            g_set_error(error, TMK_ERROR, TMK_UNAVAILABLE, "the server is shutting down");
            return NULL;
        }
        if (entry == NULL || entry->waiting != NULL) {
            g_set_error(error, TMK_ERROR, TMK_FAILED_PRECONDITION,
                        "that call is not open, or a request waits for it already");
            return NULL;
        }
        break;
    default:
        g_set_error(error, TMK_ERROR, TMK_UNIMPLEMENTED, "unknown kind of request, %d",
                    (int)request->kind);
        return NULL;
    }
    entry->waiting = slot;
    tmk_rpc_call_ref(entry->call);
    return entry;
}

/* The second half, without the lock. */
static void carry_out(tmk_rpc_peer *peer, tmk_rpc_slot *slot, const tmk_rpc_request *request,
                      served *entry)
{
    tmk_rpc_reply reply = TMK__RPC__V1__REPLY__INIT;
    if (entry == NULL) {
        reply.max_request_bytes = peer->server->options.max_message_bytes;
        reply.silence_ns = peer->server->options.silence_ns;
        send_reply(peer, slot, &reply);
        return;
    }
    if (request->kind == TMK__RPC__V1__KIND__KIND_START) {
        tmk_rpc_dispatch(entry->call, request->message.data, request->message.len);
    } else if (request->kind == TMK__RPC__V1__KIND__KIND_NEXT) {
        on_output(entry);
    } else {
        tmk_rpc_call_abort(entry->call, TMK_CANCELLED, "the client cancelled the call");
        send_reply(peer, slot, &reply);
    }
    tmk_rpc_call_unref(entry->call);
}

static void on_received(tmk_rpc_slot *slot, nng_msg *message)
{
    tmk_rpc_server *server = slot->server;
    nng_pipe pipe = nng_msg_get_pipe(message);
    g_autoptr(GError) error = NULL;
    g_autoptr(tmk_rpc_request) request =
        tmk_rpc_envelope_unpack(&tmk__rpc__v1__request__descriptor, message, &error);

    g_autoptr(tmk_rpc_peer) peer = NULL;
    g_autoptr(GBytes) expanded = NULL;
    served *entry = NULL;
    bool is_lost = false;
    g_mutex_lock(&server->lock);
    tmk_rpc_peer *sender = g_hash_table_lookup(server->peers, &pipe.id);
    if (sender != NULL) {
        peer = g_atomic_rc_box_acquire(sender);
        peer->heard_ns = tmk_clock_boot_ns();
        is_lost = request != NULL &&
                  !tmk_rpc_precedent_expand(&peer->precedent, request, &expanded, &error);
        entry = request != NULL && !is_lost ? admit_locked(peer, slot, request, &error) : NULL;
    } else {
        g_ptr_array_add(server->idle_slots, slot);
    }
    tmk_rpc_serve_receive_locked(server);
    g_mutex_unlock(&server->lock);

    if (peer != NULL && error != NULL) {
        send_end(peer, slot, error);
    } else if (peer != NULL && request != NULL) {
        carry_out(peer, slot, request, entry);
    }
    if (is_lost) {
        nng_pipe_close(pipe);
    }
}

static void on_sent(tmk_rpc_slot *slot)
{
    if (nng_aio_result(slot->aio) != 0) {
        nng_msg_free(nng_aio_get_msg(slot->aio));
    }
    tmk_rpc_server *server = slot->server;
    g_autoptr(tmk_rpc_peer) peer = g_steal_pointer(&slot->sending_to);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->lock);
    peer->unsent--;
    peer->sent_ns = tmk_clock_boot_ns();
    g_ptr_array_add(server->idle_slots, slot);
    note_sent_locked(server);
}

/* Receiving fails only when the server closes. */
static void on_slot(void *data)
{
    tmk_rpc_slot *slot = data;
    if (slot->sending_to != NULL) {
        on_sent(slot);
    } else if (nng_aio_result(slot->aio) == 0) {
        on_received(slot, nng_aio_get_msg(slot->aio));
    }
}

static tmk_rpc_slot *take_slot_locked(tmk_rpc_server *server)
{
    if (server->idle_slots->len > 0) {
        return g_ptr_array_steal_index(server->idle_slots, server->idle_slots->len - 1);
    }
    tmk_rpc_slot *slot = g_new0(tmk_rpc_slot, 1);
    slot->server = server;
    tmk_rpc_require(nng_ctx_open(&slot->context, server->socket));
    tmk_rpc_require(nng_aio_alloc(&slot->aio, on_slot, slot));
    g_ptr_array_add(server->slots, slot);
    return slot;
}

void tmk_rpc_serve_receive_locked(tmk_rpc_server *server)
{
    if (server->state < TMK_RPC_STOPPED) {
        tmk_rpc_slot *slot = take_slot_locked(server);
        nng_ctx_recv(slot->context, slot->aio);
    }
}

void tmk_rpc_serve_free_slots(tmk_rpc_server *server)
{
    for (unsigned i = 0; i < server->slots->len; i++) {
        tmk_rpc_slot *slot = server->slots->pdata[i];
        nng_aio_stop(slot->aio);
        nng_aio_free(slot->aio);
        nng_ctx_close(slot->context);
        g_free(slot);
    }
}
