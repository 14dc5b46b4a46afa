#include "collector/http/address.h"

#include "base/values.h"

#include <errno.h>
#include <netdb.h>
#include <unistd.h>

bool tmk_http_is_off(const char *text)
{
    bool on = true;
    return tmk_parse_bool(text, &on, NULL) && !on;
}

tmk_rpc_url *tmk_http_parse_address(const char *text, GError **error)
{
    g_autofree char *folded = g_strstrip(g_ascii_strdown(text, -1));
    bool has_tls = g_str_has_prefix(folded, "https://");
    const char *address =
        has_tls || g_str_has_prefix(folded, "http://") ? strchr(folded, '/') + 2 : folded;
    g_autofree char *as_rpc = g_strconcat(has_tls ? "tls+tcp://" : "tcp://", address, NULL);
    tmk_rpc_url *url = tmk_rpc_url_parse(as_rpc, NULL);
    if (url == NULL) {
        g_set_error(error, TMK_ERROR, TMK_INVALID_ARGUMENT,
                    "expected HOST:PORT, such as 127.0.0.1:7471, or https://HOST:PORT, or off, "
                    "not '%s'",
                    text);
    }
    return url;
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

int tmk_http_listen(const tmk_rpc_url *url, const char *text, GError **error)
{
    const char *reason = NULL;
    int listener = open_listener(url, &reason);
    if (listener < 0) {
        g_set_error(error, TMK_ERROR, TMK_UNAVAILABLE,
                    "cannot serve HTTP at %s: %s; give --http another address, or off", text,
                    reason);
    }
    return listener;
}

char *tmk_http_describe(int listener, const tmk_rpc_url *url)
{
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    char port[NI_MAXSERV] = "";
    if (getsockname(listener, (struct sockaddr *)&address, &size) == 0) {
        getnameinfo((struct sockaddr *)&address, size, NULL, 0, port, sizeof port, NI_NUMERICSERV);
    }
    return g_strdup_printf(strchr(url->host, ':') != NULL ? "%s://[%s]:%s" : "%s://%s:%s",
                           url->scheme == TMK_RPC_TLS ? "https" : "http", url->host, port);
}
