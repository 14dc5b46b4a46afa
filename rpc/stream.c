/* A client's call. Unary or not, it is a stream of messages and then a status. It asks the server
 * for more only while it holds less than a window of them. */
#include "rpc/client_private.h"

#include "base/clock.h"
#include "base/log.h"
#include "rpc/call.h"
#include "rpc/metadata.h"

/* What a message that waits to be read costs besides its bytes. */
enum {
    OVERHEAD_BYTES = 64
};

/* A g_atomic_rc_box, held by its user (or its callback), its timer and the client's list. */
struct tmk_rpc_stream {
    tmk_rpc_client *client;
    uint64_t id;
    char *method;
    GPtrArray *metadata;
    const ProtobufCMessageDescriptor *response_type;
    int64_t deadline_ns;
    bool wait_for_connection;
    tmk_rpc_timer timer; /* For the deadline, and to run the callback. */

    GCond changed;
    GList position;  /* In the client's calls. */
    GBytes *request; /* NULL once it is sent. */
    bool asking;     /* A request for it is on its way or waits at the server. */
    GQueue messages;
    size_t held_bytes;
    bool over;
    GError *status;
    GPtrArray *trailers;
    tmk_rpc_callback callback; /* NULL once it is being run. */
    void *data;
};

static void drop_messages(tmk_rpc_stream *stream)
{
    g_queue_clear_full(&stream->messages, (GDestroyNotify)g_bytes_unref);
}

static void clear_stream(void *data)
{
    tmk_rpc_stream *stream = data;
    drop_messages(stream);
    g_clear_pointer(&stream->request, g_bytes_unref);
    g_clear_pointer(&stream->metadata, g_ptr_array_unref);
    g_clear_pointer(&stream->trailers, g_ptr_array_unref);
    g_clear_error(&stream->status);
    g_free(stream->method);
    g_cond_clear(&stream->changed);
    tmk_rpc_client_unref(stream->client);
}

static void unref_stream(void *stream)
{
    g_atomic_rc_box_release_full(stream, clear_stream);
}

static void send_about(tmk_rpc_link *link, uint64_t call_id, Tmk__Rpc__V1__Kind kind)
{
    tmk_rpc_request request = TMK__RPC__V1__REQUEST__INIT;
    request.kind = kind;
    request.call_id = call_id;
    tmk_rpc_link_send(link, &request);
}

/* Takes `status`. Whoever calls it sees to the callback. */
static void end_locked(tmk_rpc_stream *stream, GError *status)
{
    stream->over = true;
    stream->status = status;
    tmk_rpc_timer_stop(&stream->timer);
    g_cond_broadcast(&stream->changed);
    g_queue_unlink(&stream->client->calls, &stream->position);
    g_hash_table_remove(stream->client->calls_by_id, &stream->id);
    unref_stream(stream);
}

static void fail_locked(tmk_rpc_stream *stream, GError *status)
{
    end_locked(stream, status);
    if (stream->callback != NULL) {
        tmk_rpc_timer_start(&stream->timer, 0);
    }
}

static bool check_size_locked(const tmk_rpc_stream *stream, const tmk_rpc_request *request,
                              GError **error)
{
    const tmk_rpc_client *client = stream->client;
    if (request->message.len > client->max_request_bytes) {
        return tmk_fail(error, TMK_RESOURCE_EXHAUSTED,
                        "a request of %zu bytes is past the limit of %zu at %s; split it",
                        request->message.len, client->max_request_bytes, client->url->text);
    }
    size_t size = protobuf_c_message_get_packed_size(&request->base) - request->message.len;
    return size <= TMK_RPC_MAX_METADATA_BYTES ||
           tmk_fail(error, TMK_RESOURCE_EXHAUSTED,
                    "the call's metadata takes %zu bytes, and the limit is %d", size,
                    TMK_RPC_MAX_METADATA_BYTES);
}

static bool send_start_locked(tmk_rpc_stream *stream, GError **error)
{
    tmk_rpc_request request = TMK__RPC__V1__REQUEST__INIT;
    g_autofree tmk_rpc_metadatum **metadata =
        tmk_rpc_envelope_export(stream->metadata, &request.n_metadata);
    request.kind = TMK__RPC__V1__KIND__KIND_START;
    request.call_id = stream->id;
    request.method = stream->method;
    request.message = tmk_message_borrow_bytes(stream->request);
    request.metadata = metadata;
    request.max_response_bytes = stream->client->options.max_message_bytes;
    if (stream->deadline_ns != TMK_RPC_NO_DEADLINE) {
        request.timeout_ns = MAX(stream->deadline_ns - tmk_clock_boot_ns(), 1);
    }
    if (!check_size_locked(stream, &request, error)) {
        return false;
    }
    tmk_log_payload(request.message.data, request.message.len, "sent %s", stream->method);
    tmk_rpc_link_send(stream->client->link, &request);
    g_clear_pointer(&stream->request, g_bytes_unref);
    stream->asking = true;
    return true;
}

static bool advance_locked(tmk_rpc_stream *stream, GError **error)
{
    const tmk_rpc_client *client = stream->client;
    bool sent = stream->request == NULL;
    if (client->connected) {
        return sent || send_start_locked(stream, error);
    }
    if (sent && !client->cancelled) {
        return tmk_fail(error, TMK_UNAVAILABLE, "lost %s during the call: %s", client->url->text,
                        client->failure);
    }
    bool may_wait = !client->cancelled && (stream->wait_for_connection || client->failure == NULL);
    return may_wait || tmk_rpc_client_explain_locked(client, error);
}

static void review_locked(tmk_rpc_stream *stream)
{
    GError *error = NULL;
    if (!advance_locked(stream, &error)) {
        fail_locked(stream, error);
    }
}

void tmk_rpc_stream_review_all_locked(tmk_rpc_client *client)
{
    for (GList *next = client->calls.head; next != NULL;) {
        tmk_rpc_stream *stream = next->data;
        next = next->next;
        review_locked(stream);
    }
}

static void ask_for_more_locked(tmk_rpc_stream *stream)
{
    if (!stream->over && !stream->asking && stream->held_bytes < TMK_RPC_WINDOW_BYTES) {
        stream->asking = true;
        send_about(stream->client->link, stream->id, TMK__RPC__V1__KIND__KIND_NEXT);
    }
}

static void cancel_locked(tmk_rpc_stream *stream, tmk_code code, const char *reason)
{
    if (stream->request == NULL) {
        send_about(stream->client->link, stream->id, TMK__RPC__V1__KIND__KIND_CANCEL);
    }
    fail_locked(stream, g_error_new_literal(TMK_ERROR, (int)code, reason));
}

/* Consumes a reference. */
static void run_callback(tmk_rpc_stream *stream, tmk_rpc_callback callback)
{
    g_autoptr(GError) error = NULL;
    void *response = tmk_rpc_stream_single(stream, &error);
    callback(response, error, stream->data);

    tmk_rpc_client *client = stream->client;
    g_mutex_lock(&client->lock);
    if (--client->callbacks_owed == 0 && client->cancelled) {
        g_cond_broadcast(&client->changed);
    }
    g_mutex_unlock(&client->lock);
    unref_stream(stream);
}

static void unlock_and_call_back(tmk_rpc_stream *stream)
{
    tmk_rpc_callback callback = stream->over ? stream->callback : NULL;
    if (callback != NULL) {
        stream->callback = NULL;
    }
    g_mutex_unlock(&stream->client->lock);
    if (callback != NULL) {
        run_callback(stream, callback);
    }
}

static void expire_locked(tmk_rpc_stream *stream)
{
    const tmk_rpc_client *client = stream->client;
    GError *status = NULL;
    if (stream->request != NULL) {
        tmk_rpc_client_explain_locked(client, &status);
        status->code = TMK_DEADLINE_EXCEEDED;
    } else {
        status = g_error_new(TMK_ERROR, TMK_DEADLINE_EXCEEDED,
                             "the deadline passed before %s had answered", client->url->text);
        /* Otherwise the server's own deadline answers the waiting request, and ends the call. */
        if (!stream->asking) {
            send_about(client->link, stream->id, TMK__RPC__V1__KIND__KIND_CANCEL);
        }
    }
    drop_messages(stream);
    end_locked(stream, status);
}

static void on_timer(void *data)
{
    tmk_rpc_stream *stream = data;
    g_mutex_lock(&stream->client->lock);
    if (!stream->over) {
        expire_locked(stream);
    }
    unlock_and_call_back(stream);
}

static GError *status_of(const tmk_rpc_reply *reply)
{
    if (reply->code == TMK_OK) {
        return NULL;
    }
    int code = reply->code <= TMK_UNAUTHENTICATED ? (int)reply->code : TMK_UNKNOWN;
    return g_error_new_literal(TMK_ERROR, code, reply->reason);
}

static void accept_locked(tmk_rpc_stream *stream, const tmk_rpc_reply *reply)
{
    stream->asking = false;
    for (size_t i = 0; i < reply->n_messages; i++) {
        const ProtobufCBinaryData *message = &reply->messages[i];
        tmk_log_payload(message->data, message->len, "got an answer to %s", stream->method);
        g_queue_push_tail(&stream->messages, g_bytes_new(message->data, message->len));
        stream->held_bytes += message->len + OVERHEAD_BYTES;
    }
    if (reply->end) {
        stream->trailers = tmk_rpc_envelope_import(reply->trailers, reply->n_trailers);
        end_locked(stream, status_of(reply));
    } else if (stream->callback != NULL) {
        cancel_locked(stream, TMK_INTERNAL, "the server answered a unary call with a stream");
    } else {
        g_cond_broadcast(&stream->changed);
        ask_for_more_locked(stream);
    }
}

void tmk_rpc_stream_on_reply(tmk_rpc_link *link, uint64_t call_id, const tmk_rpc_reply *reply,
                             void *data)
{
    tmk_rpc_client *client = data;
    g_mutex_lock(&client->lock);
    tmk_rpc_stream *stream = g_hash_table_lookup(client->calls_by_id, &call_id);
    if (stream != NULL) {
        accept_locked(stream, reply);
        unlock_and_call_back(stream);
        return;
    }
    if (!reply->end) {
        send_about(link, call_id, TMK__RPC__V1__KIND__KIND_CANCEL);
    }
    g_mutex_unlock(&client->lock);
}

static tmk_rpc_stream *new_stream(tmk_rpc_client *client, const tmk_rpc_stream_spec *spec)
{
    tmk_rpc_options options = spec->options != NULL ? *spec->options : (tmk_rpc_options){0};
    tmk_rpc_stream *stream = g_atomic_rc_box_new0(tmk_rpc_stream);
    stream->client = g_atomic_rc_box_acquire(client);
    stream->method = g_strdup(spec->method);
    stream->request = g_bytes_ref(spec->request);
    stream->response_type = spec->response_type;
    stream->callback = spec->callback;
    stream->data = spec->data;
    stream->wait_for_connection = options.wait_for_connection;
    stream->deadline_ns =
        options.timeout_ns != 0 ? tmk_rpc_time_after(options.timeout_ns) : TMK_RPC_NO_DEADLINE;
    stream->timer = (tmk_rpc_timer){.owner = stream, .fire = on_timer, .unref = unref_stream};
    g_cond_init(&stream->changed);
    g_mutex_lock(&client->lock);
    for (unsigned i = 0; client->metadata != NULL && i < client->metadata->len; i += 2) {
        tmk_rpc_metadata_add(&stream->metadata, client->metadata->pdata[i],
                             client->metadata->pdata[i + 1]);
    }
    g_mutex_unlock(&client->lock);
    tmk_rpc_metadata_add_all(&stream->metadata, options.metadata);
    return stream;
}

tmk_rpc_stream *tmk_rpc_stream_start(tmk_rpc_client *client, const tmk_rpc_stream_spec *spec)
{
    tmk_rpc_stream *stream = new_stream(client, spec);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&client->lock);
    stream->id = ++client->last_call_id;
    stream->position.data = g_atomic_rc_box_acquire(stream);
    g_queue_push_tail_link(&client->calls, &stream->position);
    g_hash_table_insert(client->calls_by_id, &stream->id, stream);
    client->callbacks_owed += spec->callback != NULL;
    if (stream->deadline_ns != TMK_RPC_NO_DEADLINE) {
        tmk_rpc_timer_start(&stream->timer, stream->deadline_ns);
    }
    review_locked(stream);
    return spec->callback != NULL ? NULL : stream;
}

static bool wait_locked(tmk_rpc_stream *stream, int64_t due_ns)
{
    while (!stream->over && stream->messages.length == 0) {
        if (!tmk_rpc_wait_until(&stream->changed, &stream->client->lock, due_ns)) {
            return false;
        }
    }
    return true;
}

bool tmk_rpc_stream_wait(tmk_rpc_stream *stream, int64_t timeout_ns)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&stream->client->lock);
    return wait_locked(stream, tmk_rpc_time_after(timeout_ns));
}

GBytes *tmk_rpc_stream_next_packed(tmk_rpc_stream *stream, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&stream->client->lock);
    wait_locked(stream, INT64_MAX);
    GBytes *message = g_queue_pop_head(&stream->messages);
    if (message != NULL) {
        stream->held_bytes -= g_bytes_get_size(message) + OVERHEAD_BYTES;
        ask_for_more_locked(stream);
    } else if (stream->status != NULL) {
        g_propagate_error(error, g_error_copy(stream->status));
    }
    return message;
}

static void *unpack(const tmk_rpc_stream *stream, GBytes *message, GError **error)
{
    ProtobufCBinaryData bytes = tmk_message_borrow_bytes(message);
    return tmk_message_unpack(stream->response_type, bytes.data, bytes.len, error);
}

void *tmk_rpc_stream_next(tmk_rpc_stream *stream, GError **error)
{
    g_autoptr(GBytes) message = tmk_rpc_stream_next_packed(stream, error);
    return message != NULL ? unpack(stream, message, error) : NULL;
}

void *tmk_rpc_stream_single(tmk_rpc_stream *stream, GError **error)
{
    GError *status = NULL;
    g_autoptr(GBytes) message = tmk_rpc_stream_next_packed(stream, &status);
    g_autoptr(GBytes) extra = message != NULL ? tmk_rpc_stream_next_packed(stream, &status) : NULL;
    if (status != NULL) {
        g_propagate_error(error, status);
        return NULL;
    }
    if (message == NULL || extra != NULL) {
        g_set_error(error, TMK_ERROR, TMK_INTERNAL, "%s did not answer with exactly one message",
                    stream->method);
        return NULL;
    }
    return unpack(stream, message, error);
}

const char *tmk_rpc_stream_trailer(tmk_rpc_stream *stream, const char *key)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&stream->client->lock);
    return tmk_rpc_metadata_find(stream->trailers, key);
}

void tmk_rpc_stream_cancel(tmk_rpc_stream *stream)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&stream->client->lock);
    if (!stream->over) {
        cancel_locked(stream, TMK_CANCELLED, "cancelled");
    } else if (stream->messages.length > 0) {
        g_clear_error(&stream->status);
        stream->status = g_error_new_literal(TMK_ERROR, TMK_CANCELLED, "cancelled");
    }
    drop_messages(stream);
}

void tmk_rpc_stream_free(tmk_rpc_stream *stream)
{
    if (stream != NULL) {
        tmk_rpc_stream_cancel(stream);
        unref_stream(stream);
    }
}
