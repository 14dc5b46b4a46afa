/* What the dispatcher and its calls know of each other. */
#pragma once

#include "rpc/timer.h"
#include "rpc/transport.h"

struct tmk_rpc_call {
    /* Fixed once the handler has started. */
    tmk_rpc_dispatcher *dispatcher;
    tmk_rpc_arrival arrival;
    int64_t deadline_ns;
    int64_t began_ns;
    void *request;
    unsigned interceptors_passed;
    GData *data;
    tmk_rpc_timer timer; /* For the deadline, and to tell the handler of a cancellation. */

    GMutex lock;
    GCond changed;
    GQueue messages;
    size_t window_bytes; /* What `messages` take of the window. */
    size_t window_limit_bytes;
    GPtrArray *trailers;
    bool finished; /* By the handler, with `status`. */
    GError *status;
    GError *cancelled; /* Set at most once. It overrides `status`. */
    bool delivered;    /* The transport has taken the end. */
    tmk_rpc_cancel_callback on_cancel;
    void *on_cancel_data;
    GThread *notifier; /* The thread that is in `on_cancel`. */
};

void tmk_rpc_dispatcher_run_after(tmk_rpc_call *call, const GError *status);
