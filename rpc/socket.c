#include "rpc/socket.h"

#include "rpc/call.h"
#include "rpc/envelope.h"

#include <nng/protocol/reqrep0/rep.h>
#include <nng/protocol/reqrep0/req.h>
#include <pthread.h>

enum {
    DAY_MS = 24 * 60 * 60 * 1000
};

void tmk_rpc_require(int result)
{
    if (result != 0) {
        g_error("nng failed: %s", nng_strerror(result));
    }
}

int tmk_rpc_nng_minor_version(void)
{
    return (int)g_ascii_strtoll(nng_version() + strlen("1."), NULL, 10);
}

/* Left alone, nng starts several threads for every core. */
static void cap_threads(void)
{
#if NNG_MINOR_VERSION >= 7
    nng_init_set_parameter(NNG_INIT_MAX_TASK_THREADS, 4);
    nng_init_set_parameter(NNG_INIT_MAX_EXPIRE_THREADS, 1);
    nng_init_set_parameter(NNG_INIT_MAX_POLLER_THREADS, 1);
    nng_init_set_parameter(NNG_INIT_NUM_RESOLVER_THREADS, 1);
#endif
}

void tmk_rpc_prepare_nng(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, cap_threads);
}

static int open_socket(nng_socket *socket, int (*open_protocol)(nng_socket *),
                       size_t max_message_bytes, nng_pipe_cb on_pipe, void *data)
{
    tmk_rpc_prepare_nng();
    int result = open_protocol(socket);
    if (result != 0) {
        return result;
    }
    tmk_rpc_require(nng_socket_set_size(*socket, NNG_OPT_RECVMAXSZ,
                                        max_message_bytes + TMK_RPC_ENVELOPE_BYTES));
    tmk_rpc_require(nng_pipe_notify(*socket, NNG_PIPE_EV_ADD_PRE, on_pipe, data));
    tmk_rpc_require(nng_pipe_notify(*socket, NNG_PIPE_EV_REM_POST, on_pipe, data));
    return 0;
}

int tmk_rpc_socket_open_server(nng_socket *socket, size_t max_message_bytes, nng_pipe_cb on_pipe,
                               void *data)
{
    return open_socket(socket, nng_rep0_open, max_message_bytes, on_pipe, data);
}

int tmk_rpc_socket_open_client(nng_socket *socket, size_t max_message_bytes, nng_pipe_cb on_pipe,
                               void *data)
{
    /* A reply holds one message, or as many as fit in the window. */
    int result = open_socket(socket, nng_req0_open, MAX(max_message_bytes, TMK_RPC_WINDOW_BYTES),
                             on_pipe, data);
    if (result == 0) {
        /* nng would resend every request after a minute, and redial without our jitter. */
        tmk_rpc_require(nng_socket_set_ms(*socket, NNG_OPT_REQ_RESENDTIME, NNG_DURATION_INFINITE));
        tmk_rpc_require(nng_socket_set_ms(*socket, NNG_OPT_RECONNMINT, DAY_MS));
    }
    return result;
}
