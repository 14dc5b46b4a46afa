#include "collector/relay.h"

#include "base/values.h"

#include <stdatomic.h>

#define BUFFER_KEY "result-buffer"

enum {
    BUFFER_BYTES = 16 << 20,
    BUFFERS = 32
};

/* The process's, because a call keeps its buffer until it is read, and so may outlive the pool. */
static atomic_int buffers_lent;

static void give_back(void *count)
{
    atomic_fetch_sub((atomic_int *)count, 1);
}

static void borrow_buffer(tmk_rpc_call *call)
{
    if (atomic_fetch_add(&buffers_lent, 1) >= BUFFERS) {
        give_back(&buffers_lent);
        return;
    }
    tmk_rpc_call_set_data(call, BUFFER_KEY, &buffers_lent, give_back);
    tmk_rpc_call_widen_window(call, BUFFER_BYTES);
}

bool tmk_relay_send(tmk_rpc_call *call, GBytes *part, int64_t patience_ns, GError **error)
{
    if (!tmk_rpc_call_wait_for_room(call, 0) && tmk_rpc_call_data(call, BUFFER_KEY) == NULL) {
        borrow_buffer(call);
    }
    if (!tmk_rpc_call_wait_for_room(call, patience_ns)) {
        g_autofree char *patience = tmk_print_duration(patience_ns);
        return tmk_fail(error, TMK_DEADLINE_EXCEEDED,
                        "the result is cut short: it is too large to keep, and was left unread for "
                        "%s; send it to a file, or raise the collector's --query-stall",
                        patience);
    }
    return tmk_rpc_call_send_packed(call, part, error);
}
