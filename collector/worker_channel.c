#include "collector/worker_channel.h"

#include "schema/limits.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

static bool receive_all(int channel, uint8_t *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = recv(channel, data + done, size - done, MSG_WAITALL);
        if (count == 0 || (count < 0 && errno != EINTR)) {
            return false;
        }
        done += (size_t)MAX(count, 0);
    }
    return true;
}

bool tmk_worker_send(int channel, tmk_worker_header header, const void *payload)
{
    struct iovec parts[] = {{&header, sizeof header}, {(void *)payload, header.size}};
    while (parts[0].iov_len + parts[1].iov_len > 0) {
        ssize_t count =
            sendmsg(channel, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR) {
            return false;
        }
        for (struct iovec *part = parts; count > 0; part++) {
            size_t done = MIN((size_t)count, part->iov_len);
            *part = (struct iovec){(char *)part->iov_base + done, part->iov_len - done};
            count -= (ssize_t)done;
        }
    }
    return true;
}

GBytes *tmk_worker_receive(int channel, tmk_worker_header *header)
{
    if (!receive_all(channel, (uint8_t *)header, sizeof *header) ||
        header->size > TMK_MAX_MESSAGE_BYTES) {
        return NULL;
    }
    g_autofree uint8_t *payload = g_malloc(header->size + 1);
    if (!receive_all(channel, payload, header->size)) {
        return NULL;
    }
    return g_bytes_new_take(g_steal_pointer(&payload), header->size);
}

bool tmk_worker_reply(const ProtobufCMessage *response, GError **error)
{
    g_autoptr(GBytes) packed = tmk_message_pack(response);
    tmk_worker_header header = {.kind = TMK_WORKER_PART, .size = g_bytes_get_size(packed)};
    return tmk_worker_send(STDIN_FILENO, header, g_bytes_get_data(packed, NULL)) ||
           tmk_fail(error, TMK_UNAVAILABLE, "the collector hung up");
}
