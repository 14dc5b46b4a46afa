/* A request to the HTTP server, on loopback: paths, query strings, headers, content codings and
 * Connect's envelope. The input is a byte of flags, the path and the headers' values in parts, a
 * NUL and the body. Its framing is always right, so the server never waits for more. */
#include "tests/fuzz/fuzz.h"

#include "collector/http/server.h"
#include "tests/fuzz/echo.h"
#include "tests/fuzz/sample.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

enum {
    GET = 1,
    GZIP = 2,
    ENVELOPE = 4,
    GZIP_WINDOW = 16 + MAX_WBITS
};

static const char *const headers[] = {
    "Content-Type",
    "Content-Encoding",
    "Connect-Content-Encoding",
    "Accept",
    "Connect-Timeout-Ms",
    "Connect-Protocol-Version",
    "Host",
    "Origin",
    "Sec-Fetch-Site",
    "Sec-Fetch-Dest",
};

static struct sockaddr_in address = {.sin_family = AF_INET};
static tmk_http *server;

static void seed(uint8_t flags, const char *head, const void *body, size_t size)
{
    g_autoptr(GString) input = g_string_new_len(head, (gssize)strlen(head) + 1);
    g_string_append_len(input, body, (gssize)size);
    fuzz_seed_after(flags, input->str, input->len);
}

static void add_seeds(void)
{
    static const struct {
        uint8_t flags;
        const char *head, *body;
    } seeds[] = {
        {GET, "/\f\f\f\f\f\f\flocalhost:1\f\fcross-site\fdocument", ""},
        {GET, "/healthz\f\f\f\f\f\f\f[::1]:1\fhttp://[::1]:1\fsame-origin", ""},
        {GET, "/main.js\f\f\f\f\f\f\fproxy.test.\fhttps://proxy.test.", ""},
        {GET, "/metrics?host=web-*,[a,b]%2C&counters=cpu.*&host=%C3%A9", ""},
        {0, "/query\f\f\f\ftext/csv;q=0.5, application/*;q=0.1\f60000", "\xef\xbb\xbfSELECT\n1"},
        {GZIP, "/query\f\fgzip", "SELECT 1!"},
        {GZIP | ENVELOPE, "/telemark.v1.Query/Sql\fapplication/connect+json\f\fgzip\f\f\f1",
         "{\"sql\":\"!\",\"parameters\":[{\"real\":\"NaN\"},{\"blob\":\"YQ==\"}]}"},
        {ENVELOPE, "/telemark.v1.Query/Sql\fapplication/connect+proto", "\x0a\x01?"},
        {0, "/grpc.health.v1.Health/Check\fApplication/JSON; charset=utf-8", "{\"service\":\"\"}"},
        {GZIP, "/v1/traces\fapplication/json\fgzip", sample_otlp},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(seeds); i++) {
        seed(seeds[i].flags, seeds[i].head, seeds[i].body, strlen(seeds[i].body));
    }
    g_autoptr(GBytes) request = sample_request(1, false, false);
    seed(0, "/telemark.v1.Ingest/Publish\fapplication/proto\fidentity",
         g_bytes_get_data(request, NULL), g_bytes_get_size(request));
    g_autoptr(GBytes) traces = sample_otlp_packed();
    seed(0, "/v1/traces\fapplication/x-protobuf", g_bytes_get_data(traces, NULL),
         g_bytes_get_size(traces));
}

static void start(void)
{
    tmk_rpc_dispatcher *dispatcher = echo_dispatcher_new();
    server = tmk_http_start(&(tmk_http_settings){.address = "127.0.0.1:0",
                                                 .names = (const char *[]){"proxy.test", NULL},
                                                 .dispatcher = dispatcher,
                                                 .health = tmk_health_new(dispatcher)},
                            NULL);
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    address.sin_port = htons((uint16_t)strtol(strrchr(tmk_http_url(server), ':') + 1, NULL, 10));
    add_seeds();
}

static GString *gzip(const uint8_t *data, size_t size)
{
    z_stream stream = {.next_in = data, .avail_in = (unsigned)size};
    g_assert(deflateInit2(&stream, 1, Z_DEFLATED, GZIP_WINDOW, 1, Z_DEFAULT_STRATEGY) == Z_OK);
    GString *out = g_string_sized_new(deflateBound(&stream, size));
    stream.next_out = (uint8_t *)out->str;
    stream.avail_out = (unsigned)out->allocated_len - 1;
    g_assert(deflate(&stream, Z_FINISH) == Z_STREAM_END && deflateEnd(&stream) == Z_OK);
    return g_string_set_size(out, stream.total_out);
}

static GString *make_body(uint8_t flags, const uint8_t *data, size_t size)
{
    GString *body =
        flags & GZIP ? gzip(data, size) : g_string_new_len((const char *)data, (gssize)size);
    if (flags & ENVELOPE) {
        g_string_prepend_len(body, (const char *)&(uint32_t){htonl((uint32_t)body->len)}, 4);
        g_string_prepend_c(body, (flags & GZIP) != 0);
    }
    return body;
}

static GString *make_request(const uint8_t *data, size_t size)
{
    uint8_t flags = fuzz_take_byte(&data, &size);
    size_t head_size = MIN(strnlen((const char *)data, size) + 1, size);
    g_auto(GStrv) parts = fuzz_parts(data, size, 1 + G_N_ELEMENTS(headers));
    g_autoptr(GString) body = make_body(flags, data + head_size, size - head_size);
    GString *request = g_string_new(flags & GET ? "GET " : "POST ");
    g_string_append_printf(request, "%s HTTP/1.1\r\n", g_strdelimit(parts[0], " \r\n", '_'));
    for (size_t i = 0; i < G_N_ELEMENTS(headers); i++) {
        if (*parts[1 + i] != '\0') {
            g_string_append_printf(request, "%s: %s\r\n", headers[i],
                                   g_strdelimit(parts[1 + i], "\r\n", ' '));
        }
    }
    g_string_append_printf(request, "Connection: close\r\nContent-Length: %zu\r\n\r\n", body->len);
    return g_string_append_len(request, body->str, (gssize)body->len);
}

static void run(const uint8_t *data, size_t size)
{
    g_autoptr(GString) request = make_request(data, size);
    if (strstr(request->str, "/Orders") != NULL || strstr(request->str, "/Watch") != NULL) {
        return; /* These streams have no end. */
    }
    int client = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    g_assert(connect(client, (struct sockaddr *)&address, sizeof address) == 0);
    (void)send(client, request->str, request->len, MSG_NOSIGNAL);
    g_autoptr(GString) answer = g_string_new(NULL);
    char part[16384];
    for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(client, part, sizeof part))) > 0;) {
        g_string_append_len(answer, part, got);
    }
    g_assert(!g_str_has_prefix(answer->str, "HTTP/1.1 500"));
    fuzz_reset(client);
}

const fuzz_target fuzz_http = {.name = "http", .start = start, .run = run, .weight = 2};
