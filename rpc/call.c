#include "rpc/call_private.h"

#include "base/log.h"
#include "base/protobuf.h"
#include "rpc/metadata.h"

/* Each message is charged for its framing too, so that even empty ones fill the window. */
enum {
    FRAMING_BYTES = 16
};

static void clear_messages(GQueue *messages)
{
    g_queue_clear_full(messages, (GDestroyNotify)g_bytes_unref);
}

static void clear_call(void *data)
{
    tmk_rpc_call *call = data;
    g_datalist_clear(&call->data);
    clear_messages(&call->messages);
    g_clear_pointer(&call->trailers, g_ptr_array_unref);
    g_clear_pointer(&call->arrival.metadata, g_ptr_array_unref);
    g_clear_error(&call->status);
    g_clear_error(&call->cancelled);
    g_free((char *)call->arrival.method);
    tmk_message_free(call->request);
    g_mutex_clear(&call->lock);
    g_cond_clear(&call->changed);
    call->arrival.release(call->arrival.data);
    tmk_rpc_dispatcher_free(call->dispatcher);
}

tmk_rpc_call *tmk_rpc_call_ref(tmk_rpc_call *call)
{
    return g_atomic_rc_box_acquire(call);
}

void tmk_rpc_call_unref(void *call)
{
    g_atomic_rc_box_release_full(call, clear_call);
}

static void mark_cancelled(tmk_rpc_call *call, tmk_code code, const char *reason)
{
    g_mutex_lock(&call->lock);
    if (call->cancelled == NULL && !call->delivered) {
        call->cancelled = g_error_new_literal(TMK_ERROR, (int)code, reason);
        clear_messages(&call->messages);
        g_cond_broadcast(&call->changed);
    }
    if (call->finished) {
        tmk_rpc_timer_stop(&call->timer);
    }
    g_mutex_unlock(&call->lock);
    call->arrival.ready(call->arrival.data);
}

static void notify_handler(tmk_rpc_call *call)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&call->lock);
    tmk_rpc_cancel_callback callback = call->on_cancel;
    if (callback == NULL || call->cancelled == NULL) {
        return;
    }
    call->on_cancel = NULL;
    call->notifier = g_thread_self();
    g_mutex_unlock(&call->lock);
    callback(call, call->cancelled, call->on_cancel_data);
    g_mutex_lock(&call->lock);
    call->notifier = NULL;
    g_cond_broadcast(&call->changed);
}

void tmk_rpc_call_abort(tmk_rpc_call *call, tmk_code code, const char *reason)
{
    mark_cancelled(call, code, reason);
    notify_handler(call);
}

void tmk_rpc_call_cancel(tmk_rpc_call *call, const GError *reason)
{
    mark_cancelled(call, tmk_error_code(reason), reason->message);
    tmk_rpc_timer_start(&call->timer, 0);
}

/* If the timer was started for a cancellation, that came first and stays the reason. */
static void on_timer(void *call)
{
    tmk_rpc_call_abort(call, TMK_DEADLINE_EXCEEDED, "the call's deadline passed");
}

tmk_rpc_call *tmk_rpc_call_new(tmk_rpc_dispatcher *dispatcher, const tmk_rpc_arrival *arrival)
{
    tmk_rpc_call *call = g_atomic_rc_box_new0(tmk_rpc_call);
    call->dispatcher = tmk_rpc_dispatcher_ref(dispatcher);
    call->arrival = *arrival;
    call->arrival.method = g_strdup(arrival->method);
    call->deadline_ns =
        arrival->timeout_ns != 0 ? tmk_rpc_time_after(arrival->timeout_ns) : TMK_RPC_NO_DEADLINE;
    call->timer = (tmk_rpc_timer){.owner = call, .fire = on_timer, .unref = tmk_rpc_call_unref};
    call->window_limit_bytes = TMK_RPC_WINDOW_BYTES;
    g_mutex_init(&call->lock);
    g_cond_init(&call->changed);
    return call;
}

const char *tmk_rpc_call_method(const tmk_rpc_call *call)
{
    return call->arrival.method;
}

const char *tmk_rpc_call_peer(const tmk_rpc_call *call)
{
    return call->arrival.peer;
}

const char *tmk_rpc_call_metadata(const tmk_rpc_call *call, const char *key)
{
    return tmk_rpc_metadata_find(call->arrival.metadata, key);
}

int64_t tmk_rpc_call_deadline_ns(const tmk_rpc_call *call)
{
    return call->deadline_ns;
}

void tmk_rpc_call_add_trailer(tmk_rpc_call *call, const char *key, const char *value)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&call->lock);
    tmk_rpc_metadata_add(&call->trailers, key, value);
}

void tmk_rpc_call_set_data(tmk_rpc_call *call, const char *key, void *data, GDestroyNotify release)
{
    g_datalist_set_data_full(&call->data, key, data, release);
}

void *tmk_rpc_call_data(tmk_rpc_call *call, const char *key)
{
    return g_datalist_get_data(&call->data, key);
}

static bool check_locked(const tmk_rpc_call *call, GError **error)
{
    return call->cancelled == NULL ||
           tmk_fail(error, call->cancelled->code, "%s", call->cancelled->message);
}

bool tmk_rpc_call_check(tmk_rpc_call *call, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&call->lock);
    return check_locked(call, error);
}

bool tmk_rpc_call_on_cancel(tmk_rpc_call *call, tmk_rpc_cancel_callback callback, void *data)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&call->lock);
    if (call->cancelled != NULL) {
        return false;
    }
    call->on_cancel = callback;
    call->on_cancel_data = data;
    return true;
}

static void cancel_if_too_large(tmk_rpc_call *call, GBytes *message)
{
    size_t limit = call->arrival.max_response_bytes;
    if (limit != 0 && g_bytes_get_size(message) > limit) {
        g_autoptr(GError) reason =
            g_error_new(TMK_ERROR, TMK_RESOURCE_EXHAUSTED,
                        "a response of %zu bytes is past the client's limit of %zu; ask for less",
                        g_bytes_get_size(message), limit);
        tmk_rpc_call_cancel(call, reason);
    }
}

static void push_locked(tmk_rpc_call *call, GBytes *message)
{
    tmk_log_payload(g_bytes_get_data(message, NULL), g_bytes_get_size(message), "answered %s to %s",
                    call->arrival.method, call->arrival.peer);
    g_queue_push_tail(&call->messages, g_bytes_ref(message));
    call->window_bytes += g_bytes_get_size(message) + FRAMING_BYTES;
}

static bool must_wait_locked(const tmk_rpc_call *call)
{
    return call->cancelled == NULL && call->window_bytes >= call->window_limit_bytes;
}

void tmk_rpc_call_widen_window(tmk_rpc_call *call, size_t bytes)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&call->lock);
    call->window_limit_bytes = bytes;
    g_cond_broadcast(&call->changed);
}

bool tmk_rpc_call_wait_for_room(tmk_rpc_call *call, int64_t timeout_ns)
{
    int64_t due_ns = tmk_rpc_time_after(timeout_ns);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&call->lock);
    while (must_wait_locked(call) && tmk_rpc_wait_until(&call->changed, &call->lock, due_ns)) {
    }
    return !must_wait_locked(call);
}

static bool push_in_window(tmk_rpc_call *call, GBytes *message, bool wait, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&call->lock);
    while (must_wait_locked(call)) {
        if (!wait) {
            return tmk_fail(error, TMK_RESOURCE_EXHAUSTED, "%s is not reading its stream",
                            call->arrival.peer);
        }
        g_cond_wait(&call->changed, &call->lock);
    }
    if (!check_locked(call, error)) {
        return false;
    }
    push_locked(call, message);
    return true;
}

static bool send_message(tmk_rpc_call *call, GBytes *message, bool wait, GError **error)
{
    cancel_if_too_large(call, message);
    if (!push_in_window(call, message, wait, error)) {
        return false;
    }
    call->arrival.ready(call->arrival.data);
    return true;
}

bool tmk_rpc_call_send_packed(tmk_rpc_call *call, GBytes *message, GError **error)
{
    return send_message(call, message, true, error);
}

bool tmk_rpc_call_send(tmk_rpc_call *call, const ProtobufCMessage *message, GError **error)
{
    g_autoptr(GBytes) packed = tmk_message_pack(message);
    return send_message(call, packed, true, error);
}

bool tmk_rpc_call_try_send(tmk_rpc_call *call, const ProtobufCMessage *message, GError **error)
{
    g_autoptr(GBytes) packed = tmk_message_pack(message);
    return send_message(call, packed, false, error);
}

/* Gives the reason if the call was cancelled. */
static const GError *silence_cancel_callback(tmk_rpc_call *call)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&call->lock);
    call->on_cancel = NULL;
    while (call->notifier != NULL && call->notifier != g_thread_self()) {
        g_cond_wait(&call->changed, &call->lock);
    }
    return call->cancelled;
}

static void end_call(tmk_rpc_call *call, GBytes *last_message, const GError *status)
{
    const GError *cancelled = silence_cancel_callback(call);
    tmk_rpc_dispatcher_run_after(call, cancelled != NULL ? cancelled : status);

    g_mutex_lock(&call->lock);
    g_assert(!call->finished);
    call->finished = true;
    if (call->cancelled != NULL) {
        tmk_rpc_timer_stop(&call->timer);
    } else if (status != NULL) {
        call->status = g_error_copy(status);
    } else if (last_message != NULL) {
        push_locked(call, last_message);
    }
    g_mutex_unlock(&call->lock);

    call->arrival.ready(call->arrival.data);
    tmk_rpc_call_unref(call);
}

void tmk_rpc_call_reply(tmk_rpc_call *call, const ProtobufCMessage *message)
{
    g_autoptr(GBytes) packed = tmk_message_pack(message);
    cancel_if_too_large(call, packed);
    end_call(call, packed, NULL);
}

void tmk_rpc_call_finish(tmk_rpc_call *call, const GError *status)
{
    end_call(call, NULL, status);
}

void tmk_rpc_call_fail(tmk_rpc_call *call, tmk_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autoptr(GError) status = g_error_new_valist(TMK_ERROR, (int)code, format, arguments);
    va_end(arguments);
    end_call(call, NULL, status);
}

static void take_messages_locked(tmk_rpc_call *call, GQueue *taken)
{
    size_t taken_bytes = 0;
    while (call->messages.head != NULL) {
        size_t bytes = g_bytes_get_size(call->messages.head->data) + FRAMING_BYTES;
        if (taken_bytes > 0 && taken_bytes + bytes > TMK_RPC_WINDOW_BYTES) {
            break;
        }
        g_queue_push_tail_link(taken, g_queue_pop_head_link(&call->messages));
        taken_bytes += bytes;
    }
    if (call->window_bytes >= call->window_limit_bytes) {
        g_cond_broadcast(&call->changed);
    }
    call->window_bytes -= taken_bytes;
}

bool tmk_rpc_call_take(tmk_rpc_call *call, tmk_rpc_output *output)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&call->lock);
    if (call->delivered) {
        return false;
    }
    take_messages_locked(call, &output->messages);
    if (call->messages.length == 0 && (call->finished || call->cancelled != NULL)) {
        call->delivered = true;
        output->end = true;
        output->status = call->cancelled != NULL ? g_error_copy(call->cancelled)
                                                 : g_steal_pointer(&call->status);
        output->trailers = g_steal_pointer(&call->trailers);
        if (call->finished) {
            tmk_rpc_timer_stop(&call->timer);
        }
    }
    return output->end || output->messages.length > 0;
}

void tmk_rpc_output_clear(tmk_rpc_output *output)
{
    clear_messages(&output->messages);
    g_clear_error(&output->status);
    g_clear_pointer(&output->trailers, g_ptr_array_unref);
}
