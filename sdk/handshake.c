#include "sdk/handshake.h"

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MAGIC = 0x534b4d54, /* "TMKS" */
    HELLO = 1,
    WAKE = 2,
    RULES = 3,
};

/* Later versions may send more after it. */
typedef struct {
    uint32_t magic, type;
} packet;

typedef struct {
    packet head;
    char text[TMK_HANDSHAKE_RULES_BYTES]; /* Sent up to its NUL. */
} rules_packet;

/* Room for exactly one descriptor: the kernel closes any more. */
typedef union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
} control;

void tmk_handshake_default_path(char path[TMK_SOCKET_PATH_BYTES])
{
    const char *runtime = secure_getenv("XDG_RUNTIME_DIR");
    if (geteuid() == 0) {
        snprintf(path, TMK_SOCKET_PATH_BYTES, "%s", TMK_SYSTEM_SOCKET);
    } else if (runtime == NULL || runtime[0] != '/' ||
               snprintf(path, TMK_SOCKET_PATH_BYTES, "%s/telemark/agent.sock", runtime) >=
                   TMK_SOCKET_PATH_BYTES) {
        snprintf(path, TMK_SOCKET_PATH_BYTES, "/tmp/telemark-%u/agent.sock", geteuid());
    }
}

static tmk_handshake_message classify(const packet *got, ssize_t size, int descriptor)
{
    if (size == 0) {
        return TMK_HANDSHAKE_CLOSED;
    }
    if (size < (ssize_t)sizeof *got || got->magic != MAGIC) {
        return TMK_HANDSHAKE_INVALID;
    }
    if (got->type == HELLO) {
        return descriptor >= 0 ? TMK_HANDSHAKE_HELLO : TMK_HANDSHAKE_INVALID;
    }
    return got->type == WAKE ? TMK_HANDSHAKE_WAKE : TMK_HANDSHAKE_OTHER;
}

tmk_handshake_message tmk_handshake_receive(int connection, int *descriptor)
{
    packet got = {0};
    control rights = {0};
    struct iovec part = {&got, sizeof got};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    *descriptor = -1;
    ssize_t size = recvmsg(connection, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (size < 0) {
        return errno == EAGAIN || errno == EINTR ? TMK_HANDSHAKE_NOTHING : TMK_HANDSHAKE_CLOSED;
    }
    if (rights.header.cmsg_level == SOL_SOCKET && rights.header.cmsg_type == SCM_RIGHTS &&
        rights.header.cmsg_len == CMSG_LEN(sizeof(int))) {
        memcpy(descriptor, CMSG_DATA(&rights.header), sizeof(int));
    }
    tmk_handshake_message kind = classify(&got, size, *descriptor);
    if (kind != TMK_HANDSHAKE_HELLO && *descriptor >= 0) {
        close(*descriptor);
        *descriptor = -1;
    }
    return kind;
}

bool tmk_handshake_send_hello(int connection, int descriptor)
{
    packet hello = {MAGIC, HELLO};
    control rights;
    memset(&rights, 0, sizeof rights);
    rights.header.cmsg_len = CMSG_LEN(sizeof(int));
    rights.header.cmsg_level = SOL_SOCKET;
    rights.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&rights.header), &descriptor, sizeof(int));
    struct iovec part = {&hello, sizeof hello};
    struct msghdr message = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights};
    return sendmsg(connection, &message, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

bool tmk_handshake_send_wake(int connection)
{
    packet wake = {MAGIC, WAKE};
    return send(connection, &wake, sizeof wake, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

bool tmk_handshake_send_rules(int connection, const char *rules)
{
    rules_packet message = {.head = {MAGIC, RULES}};
    size_t length = strnlen(rules, sizeof message.text - 1);
    memcpy(message.text, rules, length);
    return send(connection, &message, sizeof(packet) + length + 1, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

tmk_handshake_message tmk_handshake_receive_rules(int connection,
                                                  char rules[TMK_HANDSHAKE_RULES_BYTES])
{
    rules_packet got;
    ssize_t size = recv(connection, &got, sizeof got, MSG_DONTWAIT);
    if (size <= 0) {
        return size < 0 && errno == EAGAIN ? TMK_HANDSHAKE_NOTHING : TMK_HANDSHAKE_CLOSED;
    }
    if ((size_t)size <= sizeof(packet) || got.head.magic != MAGIC || got.head.type != RULES ||
        memchr(got.text, '\0', (size_t)size - sizeof(packet)) == NULL) {
        return TMK_HANDSHAKE_OTHER;
    }
    memcpy(rules, got.text, (size_t)size - sizeof(packet));
    return TMK_HANDSHAKE_RULES;
}
