#include "collector/worker_channel.h"

#include "schema/limits.h"

#include <errno.h>
#include <sys/socket.h>

static bool send_all(int channel, const uint8_t *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = send(channel, data + done, size - done, MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR) {
            return false;
        }
        done += (size_t)MAX(count, 0);
    }
    return true;
}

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
    return send_all(channel, (const uint8_t *)&header, sizeof header) &&
           send_all(channel, payload, header.size);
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
