#include "agent/modules/channel.h"

#include "base/clock.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#define MAX_BODY_BYTES (32 << 20)

typedef struct {
    uint32_t kind;
    uint32_t size;
} header;

static const char *const types[] = {
    [TMK_MODULE_MESSAGE_READ] = "()",
    [TMK_MODULE_MESSAGE_LOG] = "s",
    [TMK_MODULE_MESSAGE_FAILED] = "(is)",
    [TMK_MODULE_MESSAGE_OPENED] = "(ssa(sssub))",
    [TMK_MODULE_MESSAGE_READING] = "(sa(st)a(uut))",
};

bool tmk_module_send(int socket, tmk_module_message kind, GVariant *body)
{
    g_autoptr(GVariant) owned = g_variant_ref_sink(body);
    header head = {kind, (uint32_t)g_variant_get_size(owned)};
    size_t size = sizeof head + head.size;
    g_autofree char *bytes = g_malloc(size);
    memcpy(bytes, &head, sizeof head);
    g_variant_store(owned, bytes + sizeof head);
    for (size_t done = 0; done < size;) {
        ssize_t sent = send(socket, bytes + done, size - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR) {
            return false;
        }
        done += (size_t)MAX(sent, 0);
    }
    return true;
}

static bool receive_all(int socket, int64_t deadline_ns, void *data, size_t size, GError **error)
{
    for (size_t done = 0; done < size;) {
        int64_t left_ns = deadline_ns - tmk_clock_boot_ns();
        if (left_ns <= 0) {
            return tmk_fail(error, TMK_DEADLINE_EXCEEDED, "it has not answered");
        }
        struct pollfd wanted = {.fd = socket, .events = POLLIN};
        if (poll(&wanted, 1, (int)MIN(left_ns / TMK_MS + 1, INT_MAX)) <= 0) {
            continue;
        }
        ssize_t got = recv(socket, (char *)data + done, size - done, MSG_DONTWAIT);
        if (got == 0 || (got < 0 && errno != EAGAIN)) {
            return tmk_fail(error, TMK_UNAVAILABLE, "it has hung up");
        }
        done += (size_t)MAX(got, 0);
    }
    return true;
}

GVariant *tmk_module_receive(int socket, int64_t deadline_ns, tmk_module_message *kind,
                             GError **error)
{
    header head = {0};
    if (!receive_all(socket, deadline_ns, &head, sizeof head, error)) {
        return NULL;
    }
    if (head.kind >= G_N_ELEMENTS(types) || head.size > MAX_BODY_BYTES) {
        tmk_fail(error, TMK_DATA_LOSS, "it wrote to a descriptor that is not its own");
        return NULL;
    }
    g_autofree void *data = g_malloc(head.size);
    if (!receive_all(socket, deadline_ns, data, head.size, error)) {
        return NULL;
    }
    *kind = (tmk_module_message)head.kind;
    g_autoptr(GBytes) bytes = g_bytes_new_take(g_steal_pointer(&data), head.size);
    return g_variant_ref_sink(
        g_variant_new_from_bytes(G_VARIANT_TYPE(types[head.kind]), bytes, FALSE));
}
