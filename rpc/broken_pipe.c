/* Before 1.6, nng takes EPIPE while greeting a peer to mean that its own listener has closed, and
 * never accepts again (nng #1518). A health checker that connects and hangs up is enough. This
 * sendmsg takes the place of libc's in the whole program and reports ECONNRESET, which nng
 * survives. */
#include <errno.h>
#include <nng/nng.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The build names this symbol so that the linker takes the file from the archive. */
const char tmk_rpc_broken_pipe_guard = 0;

#if NNG_MINOR_VERSION < 6
__attribute__((visibility("default"))) ssize_t sendmsg(int fd, const struct msghdr *message,
                                                       int flags)
{
    ssize_t result = syscall(SYS_sendmsg, fd, message, flags);
    if (result < 0 && errno == EPIPE) {
        errno = ECONNRESET;
    }
    return result;
}
#endif
