/* What arrives on a local socket: a program's packets to the agent, and a worker's channel. */
#include "tests/fuzz/fuzz.h"

#include "collector/worker_channel.h"
#include "sdk/handshake.h"

#include <sys/socket.h>
#include <unistd.h>

static void start(void)
{
    int ends[2];
    g_assert(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    for (int kind = 0; kind < 2; kind++) {
        g_assert(kind == 0 ? tmk_handshake_send_wake(ends[0])
                           : tmk_worker_send(ends[0], (tmk_worker_header){.size = 2}, "ab"));
        char bytes[256];
        fuzz_seed(bytes, (size_t)read(ends[1], bytes, sizeof bytes));
    }
    close(ends[0]);
    close(ends[1]);
}

/* A socket that holds the input, and whose other end is closed. */
static int holding(int type, const uint8_t *data, size_t size)
{
    int ends[2];
    g_assert(socketpair(AF_UNIX, type, 0, ends) == 0);
    g_assert(send(ends[0], data, size, MSG_DONTWAIT) == (ssize_t)size);
    close(ends[0]);
    return ends[1];
}

static void run(const uint8_t *data, size_t size)
{
    int program = holding(SOCK_SEQPACKET, data, size);
    int descriptor;
    g_assert(tmk_handshake_receive(program, &descriptor) != TMK_HANDSHAKE_HELLO && descriptor < 0);
    close(program);

    int worker = holding(SOCK_STREAM, data, size);
    tmk_worker_header header;
    for (GBytes *payload; (payload = tmk_worker_receive(worker, &header)) != NULL;) {
        g_assert(g_bytes_get_size(payload) == header.size && header.size < size);
        g_bytes_unref(payload);
    }
    close(worker);
}

const fuzz_target fuzz_sockets = {.name = "sockets", .start = start, .run = run};
