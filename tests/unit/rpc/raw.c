#include "tests/unit/rpc/raw.h"

#include "rpc/url.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/un.h>

typedef struct __attribute__((packed)) {
    uint64_t size; /* Of all that follows. */
    uint32_t id;
    uint8_t version;
} header;

static const size_t COUNTED_BYTES = sizeof(header) - sizeof(uint64_t);

static int new_socket(int family)
{
    int fd = socket(family, SOCK_STREAM, 0);
    struct timeval patience = {.tv_sec = LONG_NS / TMK_SECOND};
    assert_int_equal(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience), 0);
    return fd;
}

static struct sockaddr_in address_of(const char *host, uint16_t port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {inet_addr(host)}};
}

int raw_listen(const char *host, uint16_t *port)
{
    int fd = new_socket(AF_INET);
    struct sockaddr_in address = address_of(host, *port);
    socklen_t size = sizeof address;
    assert_int_equal(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)), 0);
    assert_int_equal(bind(fd, (struct sockaddr *)&address, size), 0);
    assert_int_equal(listen(fd, 128), 0);
    assert_int_equal(getsockname(fd, (struct sockaddr *)&address, &size), 0);
    *port = ntohs(address.sin_port);
    return fd;
}

int raw_connect(const char *url)
{
    g_autoptr(tmk_rpc_url) parsed = tmk_rpc_url_parse(url, NULL);
    int fd = new_socket(parsed->scheme == TMK_RPC_TCP ? AF_INET : AF_UNIX);
    if (parsed->scheme == TMK_RPC_TCP) {
        struct sockaddr_in address = address_of(parsed->host, parsed->port);
        assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    } else {
        struct sockaddr_un address = {.sun_family = AF_UNIX};
        g_strlcpy(address.sun_path, parsed->path, sizeof address.sun_path);
        assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    }
    return fd;
}

/* There each message starts with a byte of 1. */
static bool is_ipc(int fd)
{
    int family = 0;
    getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family});
    return family == AF_UNIX;
}

void raw_greet(int fd, bool as_server)
{
    assert_true(is_ipc(fd) ||
                setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0);
    uint8_t greeting[8] = {0, 'S', 'P', 0, 0, as_server ? 0x31 : 0x30, 0, 0};
    assert_int_equal(send(fd, greeting, sizeof greeting, MSG_NOSIGNAL), sizeof greeting);
    assert_int_equal(recv(fd, greeting, sizeof greeting, MSG_WAITALL), sizeof greeting);
}

bool raw_send(int fd, uint32_t id, uint8_t version, const ProtobufCMessage *envelope)
{
    g_autoptr(GBytes) packed = tmk_message_pack(envelope);
    ProtobufCBinaryData body = tmk_message_borrow_bytes(packed);
    header head = {GUINT64_TO_BE(COUNTED_BYTES + body.len), htonl(id | 1U << 31), version};
    return (!is_ipc(fd) || send(fd, "\1", 1, MSG_NOSIGNAL) == 1) &&
           send(fd, &head, sizeof head, MSG_NOSIGNAL) == sizeof head &&
           (body.len == 0 || send(fd, body.data, body.len, MSG_NOSIGNAL) == (ssize_t)body.len);
}

void *raw_receive(int fd, uint32_t *id, const ProtobufCMessageDescriptor *type)
{
    header head;
    if ((is_ipc(fd) && recv(fd, &head, 1, 0) != 1) ||
        recv(fd, &head, sizeof head, MSG_WAITALL) != sizeof head) {
        return NULL;
    }
    *id = ntohl(head.id);
    assert_int_equal(head.version, TMK_RPC_VERSION);
    size_t size = GUINT64_FROM_BE(head.size) - COUNTED_BYTES;
    g_autofree uint8_t *body = g_malloc(size + 1);
    assert_true(size == 0 || recv(fd, body, size, MSG_WAITALL) == (ssize_t)size);
    return tmk_message_unpack(type, body, size, NULL);
}

tmk_rpc_request raw_start(uint64_t call_id, const char *method, GBytes *message)
{
    tmk_rpc_request request = TMK__RPC__V1__REQUEST__INIT;
    request.kind = TMK__RPC__V1__KIND__KIND_START;
    request.call_id = call_id;
    request.method = (char *)method;
    request.message = tmk_message_borrow_bytes(message);
    return request;
}
