/* The requests of one connection to an RPC server, in pieces: calls that start, go on, are
 * cancelled and are left open, and messages that are compressed against the last. */
#include "tests/fuzz/fuzz.h"

#include "rpc/precedent.h"
#include "rpc/server.h"
#include "tests/fuzz/echo.h"
#include "tests/fuzz/sample.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define LAST_ID 0xffffffffU

enum {
    MAX_REQUESTS = 16
};

/* What nng puts before a message on ipc. */
typedef struct __attribute__((packed)) {
    uint8_t type;
    uint64_t size; /* With the id. */
    uint32_t id;
} header;

static struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "rpc.sock"};
static tmk_rpc_server *server;

static void add_request(GByteArray *input, GBytes **kept, Tmk__Rpc__V1__Kind kind, uint64_t id,
                        const char *method, GBytes *message)
{
    tmk_rpc_request request = TMK__RPC__V1__REQUEST__INIT;
    request.kind = kind;
    request.call_id = id;
    request.method = (char *)method;
    request.timeout_ns = id == 1 ? 1000000 : 0;
    request.max_response_bytes = id == 1 ? 1000 : 0;
    request.message = message != NULL ? tmk_message_borrow_bytes(message) : request.message;
    g_autoptr(GBytes) frame = tmk_rpc_precedent_compress(kept, &request);
    g_autoptr(GBytes) packed = tmk_message_pack(&request.base);
    fuzz_add_piece(input, packed);
}

static void start(void)
{
    server =
        tmk_rpc_server_new(echo_dispatcher_new(), &(tmk_rpc_server_options){.max_calls = 4}, NULL);
    g_assert(tmk_rpc_server_listen(server, "ipc://./rpc.sock", NULL) != NULL);

    g_autoptr(GByteArray) input = g_byte_array_new();
    g_autoptr(GBytes) kept = NULL;
    g_autoptr(GBytes) batch = sample_request(1, true, true);
    g_autoptr(GBytes) sql = g_bytes_new_static("\x0a\x01!", 3);
    add_request(input, &kept, TMK__RPC__V1__KIND__KIND_HELLO, 0, "", NULL);
    add_request(input, &kept, TMK__RPC__V1__KIND__KIND_START, 1, "telemark.v1.Query/Sql", sql);
    for (uint64_t id = 2; id < 4; id++) {
        add_request(input, &kept, TMK__RPC__V1__KIND__KIND_START, id, "telemark.v1.Ingest/Orders",
                    NULL);
        add_request(input, &kept, TMK__RPC__V1__KIND__KIND_NEXT, id, "", NULL);
        add_request(input, &kept, TMK__RPC__V1__KIND__KIND_START, id + 2,
                    "telemark.v1.Ingest/Publish", batch);
        add_request(input, &kept, TMK__RPC__V1__KIND__KIND_CANCEL, 2, "", NULL);
        fuzz_seed(input->data, input->len);
    }
}

static void send_request(int client, uint32_t id, const void *data, size_t size)
{
    header head = {1, GUINT64_TO_BE(sizeof id + 1 + size), GUINT32_TO_BE(id | 1U << 31)};
    struct iovec parts[] = {
        {&head, sizeof head}, {&(uint8_t){TMK_RPC_VERSION}, 1}, {(void *)data, size}};
    (void)sendmsg(client, &(struct msghdr){.msg_iov = parts, .msg_iovlen = G_N_ELEMENTS(parts)},
                  MSG_NOSIGNAL);
}

static bool receive(int client, void *data, size_t size)
{
    return TEMP_FAILURE_RETRY(recv(client, data, size, MSG_WAITALL)) == (ssize_t)size;
}

/* Until the last request is answered, or the server hangs up. */
static void read_replies(int client)
{
    for (header head = {0}; head.id != LAST_ID && receive(client, &head, sizeof head);) {
        size_t size = GUINT64_FROM_BE(head.size) - sizeof head.id;
        g_autofree uint8_t *body = g_malloc(size);
        if (!receive(client, body, size)) {
            return;
        }
        tmk_rpc_reply *reply =
            tmk_message_unpack(&tmk__rpc__v1__reply__descriptor, body + 1, size - 1, NULL);
        g_assert(reply != NULL && (reply->code == TMK_OK || *reply->reason != '\0'));
        tmk_message_free(reply);
    }
}

static void run(const uint8_t *data, size_t size)
{
    int client = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    uint8_t greeting[8] = {0, 'S', 'P', 0, 0, 0x30, 0, 0};
    g_assert(connect(client, (struct sockaddr *)&address, sizeof address) == 0 &&
             write(client, greeting, sizeof greeting) == sizeof greeting);
    (void)receive(client, greeting, sizeof greeting);
    for (uint32_t id = 1; id <= MAX_REQUESTS && size > 0; id++) {
        g_autoptr(GBytes) piece = fuzz_take_piece(&data, &size);
        send_request(client, id, g_bytes_get_data(piece, NULL), g_bytes_get_size(piece));
    }
    send_request(client, LAST_ID, (uint8_t[]){1 << 3, TMK__RPC__V1__KIND__KIND_HELLO}, 2);
    read_replies(client);
    close(client);
}

const fuzz_target fuzz_calls = {.name = "calls", .start = start, .run = run, .weight = 2};
