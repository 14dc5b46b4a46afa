#include "collector/http.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <unistd.h>

enum {
    MAX_CONNECTIONS = 256,
    IDLE_TIMEOUT_SECONDS = 15
};

struct tmk_http {
    struct MHD_Daemon *daemon;
    char *url;
};

tmk_rpc_url *tmk_http_parse_address(const char *text, GError **error)
{
    g_autofree char *folded = g_strstrip(g_ascii_strdown(text, -1));
    const char *address = g_str_has_prefix(folded, "http://") ? folded + strlen("http://") : folded;
    g_autofree char *as_tcp = g_strconcat("tcp://", address, NULL);
    tmk_rpc_url *url = tmk_rpc_url_parse(as_tcp, NULL);
    if (url == NULL) {
        g_set_error(error, TMK_ERROR, TMK_INVALID_ARGUMENT,
                    "expected HOST:PORT, such as 127.0.0.1:7471, or off, not '%s'", text);
    }
    return url;
}

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, const char *line)
{
    char *body = g_strconcat(line, "\n", NULL);
    struct MHD_Response *response =
        MHD_create_response_from_buffer_with_free_callback(strlen(body), body, g_free);
    if (response == NULL) {
        g_free(body);
        return MHD_NO;
    }
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "text/plain; charset=utf-8");
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED) {
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    }
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result handle(void *health, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version G_GNUC_UNUSED,
                              const char *body G_GNUC_UNUSED, size_t *body_size G_GNUC_UNUSED,
                              void **state G_GNUC_UNUSED)
{
    if (!g_str_equal(path, "/healthz")) {
        return respond(connection, MHD_HTTP_NOT_FOUND, "not found; try /healthz");
    }
    if (!g_str_equal(method, MHD_HTTP_METHOD_GET) && !g_str_equal(method, MHD_HTTP_METHOD_HEAD)) {
        return respond(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "use GET");
    }
    g_autofree char *problem = tmk_health_problem(health);
    return problem == NULL ? respond(connection, MHD_HTTP_OK, "ok")
                           : respond(connection, MHD_HTTP_SERVICE_UNAVAILABLE, problem);
}

/* Gives the socket, or -1 with errno set. */
static int listen_at(const struct addrinfo *address)
{
    int listener = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener >= 0 &&
        (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
         bind(listener, address->ai_addr, address->ai_addrlen) != 0 ||
         listen(listener, SOMAXCONN) != 0)) {
        int number = errno;
        close(listener);
        errno = number;
        return -1;
    }
    return listener;
}

/* The socket is ours rather than the library's, which would not say why it failed. */
static int open_listener(const tmk_rpc_url *url, const char **reason)
{
    g_autofree char *port = g_strdup_printf("%u", url->port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found = NULL;
    int code = getaddrinfo(url->host, port, &hints, &found);
    if (code != 0) {
        *reason = gai_strerror(code);
        return -1;
    }
    const struct addrinfo *chosen = found;
    while (chosen->ai_family != AF_INET && chosen->ai_next != NULL) {
        chosen = chosen->ai_next;
    }
    int listener = listen_at(chosen);
    *reason = g_strerror(errno);
    freeaddrinfo(found);
    return listener;
}

static char *describe(int listener, const char *host)
{
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    char port[NI_MAXSERV] = "";
    if (getsockname(listener, (struct sockaddr *)&address, &size) == 0) {
        getnameinfo((struct sockaddr *)&address, size, NULL, 0, port, sizeof port, NI_NUMERICSERV);
    }
    return g_strdup_printf(strchr(host, ':') != NULL ? "http://[%s]:%s" : "http://%s:%s", host,
                           port);
}

tmk_http *tmk_http_start(const char *address, tmk_health *health, GError **error)
{
    g_autoptr(tmk_rpc_url) url = tmk_http_parse_address(address, error);
    if (url == NULL) {
        return NULL;
    }
    const char *reason = NULL;
    int listener = open_listener(url, &reason);
    if (listener < 0) {
        g_set_error(error, TMK_ERROR, TMK_UNAVAILABLE,
                    "cannot serve HTTP at %s: %s; give --http another address, or off", address,
                    reason);
        return NULL;
    }
    struct MHD_Daemon *daemon = MHD_start_daemon(
        MHD_USE_EPOLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, handle, health,
        MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_TIMEOUT_SECONDS, MHD_OPTION_END);
    if (daemon == NULL) {
        g_set_error(error, TMK_ERROR, TMK_RESOURCE_EXHAUSTED,
                    "cannot start the HTTP server; check the limits on threads and open files");
        return NULL;
    }
    tmk_http *http = g_new(tmk_http, 1);
    *http = (tmk_http){.daemon = daemon, .url = describe(listener, url->host)};
    return http;
}

const char *tmk_http_url(const tmk_http *http)
{
    return http->url;
}

void tmk_http_stop(tmk_http *http)
{
    MHD_stop_daemon(http->daemon);
    g_free(http->url);
    g_free(http);
}
