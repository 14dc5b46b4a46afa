/* One call as its handler sees it, whichever transport brought it.
 *
 * The handler owns the call and must end it exactly once, with tmk_rpc_call_reply, _finish or
 * _fail, even if it was cancelled. It may do so at any later time and from any thread; an open
 * call costs no thread. The call and its request are valid until then.
 *
 * Threads: any. Only tmk_rpc_call_send, _send_packed and _wait_for_room wait for the client. */
#pragma once

#include "base/error.h"

#include <protobuf-c/protobuf-c.h>
#include <stdint.h>

typedef struct tmk_rpc_call tmk_rpc_call;

#define TMK_RPC_NO_DEADLINE INT64_MAX

/* How much of a stream may wait for its client before sending stops. */
enum {
    TMK_RPC_WINDOW_BYTES = 256 << 10
};

/* Such as "telemark.v1.Query/Sql". */
const char *tmk_rpc_call_method(const tmk_rpc_call *call);

/* The client's address, such as "tcp://10.0.0.7:51234". No two connections share one. */
const char *tmk_rpc_call_peer(const tmk_rpc_call *call);

/* What the client sent under `key`, in any letter case, or NULL. */
const char *tmk_rpc_call_metadata(const tmk_rpc_call *call, const char *key);

/* On tmk_clock_boot_ns, or TMK_RPC_NO_DEADLINE. The call is cancelled when it passes. */
int64_t tmk_rpc_call_deadline_ns(const tmk_rpc_call *call);

/* Adds metadata that reaches the client with the call's status. */
void tmk_rpc_call_add_trailer(tmk_rpc_call *call, const char *key, const char *value);

/* Lets an interceptor leave something for the handler, such as who is calling. */
void tmk_rpc_call_set_data(tmk_rpc_call *call, const char *key, void *data, GDestroyNotify release);
void *tmk_rpc_call_data(tmk_rpc_call *call, const char *key);

/* Sends one message of a stream, waiting while the window is full. Fails once the call is
 * cancelled, which a message too large for the client also causes. */
bool tmk_rpc_call_send(tmk_rpc_call *call, const ProtobufCMessage *message, GError **error);

/* The same for a message that is packed already. Takes a reference, not a copy. */
bool tmk_rpc_call_send_packed(tmk_rpc_call *call, GBytes *message, GError **error);

/* Lets up to `bytes` of this stream wait for the client, in place of TMK_RPC_WINDOW_BYTES. */
void tmk_rpc_call_widen_window(tmk_rpc_call *call, size_t bytes);

/* Waits until sending would not have to. Gives false if that takes longer than `timeout_ns`. */
bool tmk_rpc_call_wait_for_room(tmk_rpc_call *call, int64_t timeout_ns);

/* Never waits: fails with TMK_RESOURCE_EXHAUSTED, and leaves the call open, if the window is full.
 * It never runs the cancel callback, so it may be called under that callback's lock. */
bool tmk_rpc_call_try_send(tmk_rpc_call *call, const ProtobufCMessage *message, GError **error);

/* Ends the call with one last message, which is packed before this returns. Never waits. */
void tmk_rpc_call_reply(tmk_rpc_call *call, const ProtobufCMessage *message);

/* Ends the call with `status`, which is copied. NULL ends a stream successfully. */
void tmk_rpc_call_finish(tmk_rpc_call *call, const GError *status);

void tmk_rpc_call_fail(tmk_rpc_call *call, tmk_code code, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Fails with the reason once nobody waits for the call: the client cancelled it or is gone, its
 * deadline passed, or the server is closing. */
bool tmk_rpc_call_check(tmk_rpc_call *call, GError **error);

/* Runs at most once, on one of the library's threads, and must not block. It may end the call. */
typedef void (*tmk_rpc_cancel_callback)(tmk_rpc_call *call, const GError *reason, void *data);

/* Gives false, and never runs `callback`, if the call is cancelled already. Ending the call waits
 * for a callback that is running on another thread, so `data` may be freed straight afterwards;
 * for the same reason, do not end it while holding a lock that the callback takes. */
bool tmk_rpc_call_on_cancel(tmk_rpc_call *call, tmk_rpc_cancel_callback callback, void *data);

/* Cancels from the server's side: the client gets `reason`, and the cancel callback runs soon, on
 * another thread. The handler must still end the call. */
void tmk_rpc_call_cancel(tmk_rpc_call *call, const GError *reason);
