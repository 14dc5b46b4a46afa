/* What a transport uses to bring calls to a dispatcher and to carry their results away. It makes a
 * call, dispatches it, and takes output as fast as its client accepts it: that is the flow control.
 *
 * Threads: any. Nothing here waits. */
#pragma once

#include "rpc/dispatcher.h"

typedef struct {
    const char *method;        /* "package.Service/Method". Copied. */
    const char *peer;          /* Must stay valid until `release`. */
    GPtrArray *metadata;       /* See rpc/metadata.h. The call takes it. */
    int64_t timeout_ns;        /* 0: none. */
    size_t max_response_bytes; /* Of one message. 0: no limit. */
    /* There may be output to take. It runs on any thread, perhaps under a handler's locks, so it
     * must not block or abort a call. */
    void (*ready)(void *data);
    /* The handler and the transport have both let go of the call. */
    GDestroyNotify release;
    void *data;
} tmk_rpc_arrival;

typedef struct {
    GQueue messages; /* Of GBytes: one, or as many as fit in the window. */
    bool end;        /* The call is over, after `messages`, with what follows. */
    GError *status;
    GPtrArray *trailers;
} tmk_rpc_output;

void tmk_rpc_output_clear(tmk_rpc_output *output);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(tmk_rpc_output, tmk_rpc_output_clear)

/* Runs no callback. The caller gets a reference, and must dispatch the call. */
tmk_rpc_call *tmk_rpc_call_new(tmk_rpc_dispatcher *dispatcher, const tmk_rpc_arrival *arrival);
tmk_rpc_call *tmk_rpc_call_ref(tmk_rpc_call *call);
void tmk_rpc_call_unref(void *call);

/* Runs the interceptors and the handler, on this thread. Every failure comes back as output. */
void tmk_rpc_dispatch(tmk_rpc_call *call, const uint8_t *request, size_t size);

/* The same for a request that takes work to get at, which a caller whom the interceptors refuse
 * must not cause. `read` gives it packed, or fails the call. */
typedef GBytes *(*tmk_rpc_request_reader)(void *data, GError **error);
void tmk_rpc_dispatch_unread(tmk_rpc_call *call, tmk_rpc_request_reader read, void *data);

/* Fills `output`, which must be zeroed. Gives false if there is nothing yet, or any more. */
bool tmk_rpc_call_take(tmk_rpc_call *call, tmk_rpc_output *output);

/* Cancels the call, and runs its cancel callback on this thread. Hold no lock. */
void tmk_rpc_call_abort(tmk_rpc_call *call, tmk_code code, const char *reason);

tmk_rpc_dispatcher *tmk_rpc_dispatcher_ref(tmk_rpc_dispatcher *dispatcher);

/* One packed FileDescriptorSet of everything that it serves, for rpc/catalog.h. */
GBytes *tmk_rpc_dispatcher_files(const tmk_rpc_dispatcher *dispatcher);
