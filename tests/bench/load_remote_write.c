/* The fleet as senders of remote write: a connection for each host, and a request for each second.
 */
#include "base/clock.h"
#include "tests/bench/load.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>

typedef struct {
    simulated_host host;
    int socket;
    GBytes *ready;
} writer;

enum {
    IN_FLIGHT = 8 /* More would only wait in the receiver's memory. */
};

static bool dial(writer *self, uint16_t port, GError **error)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    self->socket = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return (setsockopt(self->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0 &&
            connect(self->socket, (struct sockaddr *)&address, sizeof address) == 0) ||
           tmk_fail(error, TMK_UNAVAILABLE, "cannot connect: %s", g_strerror(errno));
}

static bool send_request(writer *self, GError **error)
{
    g_autoptr(GBytes) body = g_steal_pointer(&self->ready);
    g_autoptr(GString) request = g_string_new(NULL);
    g_string_printf(request,
                    "POST /api/v1/write HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Encoding: snappy\r\n"
                    "Content-Type: application/x-protobuf\r\nContent-Length: %zu\r\n"
                    "X-Prometheus-Remote-Write-Version: 0.1.0\r\n\r\n",
                    g_bytes_get_size(body));
    g_string_append_len(request, g_bytes_get_data(body, NULL), (gssize)g_bytes_get_size(body));
    return send(self->socket, request->str, request->len, MSG_NOSIGNAL) == (ssize_t)request->len ||
           tmk_fail(error, TMK_UNAVAILABLE, "cannot send: %s", g_strerror(errno));
}

/* A success has no body. */
static bool read_answer(load_run *load, const writer *self, uint32_t second, GError **error)
{
    char answer[1024] = "";
    for (size_t size = 0; strstr(answer, "\r\n\r\n") == NULL;) {
        ssize_t got = read(self->socket, answer + size, sizeof answer - 1 - size);
        if (got <= 0) {
            break;
        }
        size += (size_t)got;
    }
    int64_t latency_ns = tmk_clock_wall_ns() - simulated_host_due_ns(&self->host, second);
    g_array_append_val(load->latencies_ns, latency_ns);
    return g_str_has_prefix(answer, "HTTP/1.1 204") ||
           tmk_fail(error, TMK_UNAVAILABLE, "%s was answered: %s", self->host.name, answer);
}

/* A receiver hangs up on a connection that is silent at first, so each is dialled when it is due.
 */
static bool send_second(load_run *load, writer *writers, uint16_t port, uint32_t second,
                        GError **error)
{
    uint32_t hosts = load->plan.host_count;
    for (uint32_t i = 0; i < hosts; i++) {
        writers[i].ready = simulated_host_next_write(&writers[i].host);
    }
    for (uint32_t i = 0; i < hosts + IN_FLIGHT; i++) {
        if (i >= IN_FLIGHT && !read_answer(load, &writers[i - IN_FLIGHT], second, error)) {
            return false;
        }
        if (i < hosts && load->plan.real_time) {
            int64_t left_ns = simulated_host_due_ns(&writers[i].host, second) - tmk_clock_wall_ns();
            g_usleep((gulong)(MAX(left_ns, 0) / TMK_US));
        }
        if (i < hosts && ((second == 0 && !dial(&writers[i], port, error)) ||
                          !send_request(&writers[i], error))) {
            return false;
        }
    }
    return true;
}

bool load_by_remote_write(load_run *load, uint16_t port, GError **error)
{
    g_autofree writer *writers = g_new0(writer, load->plan.host_count);
    bool done = true;
    for (uint32_t i = 0; i < load->plan.host_count; i++) {
        simulated_host_init(&writers[i].host, &load->plan, i);
    }
    load_begin(load);
    for (uint32_t second = 0; done && second < load->plan.seconds; second++) {
        done = send_second(load, writers, port, second, error);
    }
    load->wire_bytes = load_count_wire_bytes();
    for (uint32_t i = 0; i < load->plan.host_count; i++) {
        g_clear_pointer(&writers[i].ready, g_bytes_unref);
        simulated_host_clear(&writers[i].host);
    }
    return done;
}
