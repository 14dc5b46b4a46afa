/* When a pipe closes in the middle of a message, nng goes on to read or write the rest with an aio
 * that it has just closed. That runs no callback, so the pipe is never finished. Before 1.9, nng's
 * one clean-up thread waits for it for ever: no connection is released or reported lost again.
 * (1.6 mends only reading from plain TCP.)
 *
 * nng calls these two functions through the dynamic linker, so ours take their place and supply
 * the missing callback. They are weak so that a static nng still links. */
#include "rpc/socket.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>

/* The build names this symbol so that the linker takes the file from the archive. */
const char tmk_rpc_lost_callback_guard = 0;

#if NNG_MINOR_VERSION < 9
static void (*real_recv)(nng_stream *stream, nng_aio *aio);
static void (*real_send)(nng_stream *stream, nng_aio *aio);
static bool is_needed; /* A later nng no longer waits, so the pipe could be gone. */
static pthread_once_t once = PTHREAD_ONCE_INIT;

static void find_real_functions(void)
{
    real_recv = dlsym(RTLD_NEXT, "nng_stream_recv");
    real_send = dlsym(RTLD_NEXT, "nng_stream_send");
    is_needed = tmk_rpc_nng_minor_version() < 9;
}

/* The transport holds its lock, so the aio is still there. One that was refused reads
 * NNG_ECANCELED; one that began and was then closed reads NNG_ECLOSED. */
static void finish_if_refused(nng_aio *aio)
{
    if (is_needed && nng_aio_result(aio) == NNG_ECANCELED) {
        nng_aio_finish(aio, NNG_ECLOSED);
    }
}

__attribute__((weak, visibility("default"))) void nng_stream_recv(nng_stream *stream, nng_aio *aio)
{
    pthread_once(&once, find_real_functions);
    real_recv(stream, aio);
    finish_if_refused(aio);
}

__attribute__((weak, visibility("default"))) void nng_stream_send(nng_stream *stream, nng_aio *aio)
{
    pthread_once(&once, find_real_functions);
    real_send(stream, aio);
    finish_if_refused(aio);
}
#endif
