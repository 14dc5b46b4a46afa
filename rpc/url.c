#include "rpc/url.h"

#include "base/values.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <string.h>
#include <sys/un.h>

static bool refuse(const char *text, const char *cause, GError **error)
{
    g_autofree char *shown = g_strescape(text, NULL);
    return tmk_fail(
        error, TMK_INVALID_ARGUMENT,
        "bad address '%s': %s; write tcp://HOST:PORT, tls+tcp://HOST:PORT or ipc://PATH", shown,
        cause);
}

static char *format_tcp(const tmk_rpc_url *url, const char *host)
{
    return g_strdup_printf(strchr(host, ':') != NULL ? "%s://[%s]:%u" : "%s://%s:%u",
                           url->scheme == TMK_RPC_TLS ? "tls+tcp" : "tcp", host, url->port);
}

/* These two give what is wrong, or NULL. */
static const char *parse_ipc(tmk_rpc_url *url, const char *path)
{
    if (*path == '\0') {
        return "the path is missing";
    }
    if (strlen(path) >= sizeof((struct sockaddr_un){0}.sun_path)) {
        return "a socket's path can have at most 107 bytes";
    }
    url->scheme = TMK_RPC_IPC;
    url->path = g_strdup(path);
    url->text = g_strconcat("ipc://", path, NULL);
    return NULL;
}

static const char *parse_tcp(tmk_rpc_url *url, tmk_rpc_scheme scheme, char *host)
{
    if (g_str_has_suffix(host, "/")) {
        host[strlen(host) - 1] = '\0';
    }
    char *colon = strrchr(host, ':');
    if (colon == NULL || g_str_has_suffix(host, "]")) {
        return "the port is missing";
    }
    *colon = '\0';
    guint64 port;
    if (!g_ascii_string_to_unsigned(colon + 1, 10, 0, UINT16_MAX, &port, NULL)) {
        return "the port must be a number up to 65535";
    }
    if (*host == '[' && colon[-1] == ']') {
        colon[-1] = '\0';
        host++;
    } else if (strchr(host, ':') != NULL) {
        return "an IPv6 address goes in brackets";
    }
    const char *name = *host == '\0' || strcmp(host, "*") == 0 ? "0.0.0.0" : host;
    if (name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".-_:%")] != '\0') {
        return "the host is neither a name nor an IP address";
    }
    url->scheme = scheme;
    url->host = g_strdup(name);
    url->port = (uint16_t)port;
    url->text = format_tcp(url, url->host);
    return NULL;
}

static const char *parse(tmk_rpc_url *url, char *text)
{
    if (*text == '\0') {
        return "it is empty";
    }
    if (*text == '/' || g_str_has_prefix(text, "./")) {
        return parse_ipc(url, text);
    }
    char *separator = strstr(text, "://");
    if (separator == NULL) {
        return parse_tcp(url, TMK_RPC_TCP, text);
    }
    *separator = '\0';
    if (g_ascii_strcasecmp(text, "tcp") == 0) {
        return parse_tcp(url, TMK_RPC_TCP, separator + 3);
    }
    if (g_ascii_strcasecmp(text, "tls+tcp") == 0 || g_ascii_strcasecmp(text, "tls") == 0) {
        return parse_tcp(url, TMK_RPC_TLS, separator + 3);
    }
    if (g_ascii_strcasecmp(text, "ipc") == 0 || g_ascii_strcasecmp(text, "unix") == 0) {
        return parse_ipc(url, separator + 3);
    }
    return "the scheme is not tcp, tls+tcp or ipc";
}

tmk_rpc_url *tmk_rpc_url_parse(const char *text, GError **error)
{
    g_autoptr(tmk_rpc_url) url = g_new0(tmk_rpc_url, 1);
    g_autofree char *trimmed = g_strstrip(g_strdup(text));
    const char *fault = parse(url, trimmed);
    if (fault != NULL) {
        refuse(text, fault, error);
        return NULL;
    }
    return g_steal_pointer(&url);
}

void tmk_rpc_url_free(tmk_rpc_url *url)
{
    if (url != NULL) {
        g_free(url->host);
        g_free(url->path);
        g_free(url->text);
        g_free(url);
    }
}

bool tmk_rpc_check_urls(const char *text, GError **error)
{
    g_auto(GStrv) urls = tmk_parse_list(text);
    for (char **item = urls; *item != NULL; item++) {
        g_autoptr(tmk_rpc_url) url = tmk_rpc_url_parse(*item, error);
        if (url == NULL) {
            return false;
        }
    }
    return *urls != NULL ||
           tmk_fail(error, TMK_INVALID_ARGUMENT, "expected a URL such as tcp://127.0.0.1:7470");
}

bool tmk_rpc_url_is_local(const tmk_rpc_url *url)
{
    if (url->scheme == TMK_RPC_IPC || g_ascii_strcasecmp(url->host, "localhost") == 0) {
        return true;
    }
    struct in_addr v4;
    if (inet_pton(AF_INET, url->host, &v4) == 1) {
        return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    }
    struct in6_addr v6;
    return inet_pton(AF_INET6, url->host, &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6);
}

static void add_addresses(GStrvBuilder *urls, const struct addrinfo *list, int family,
                          const tmk_rpc_url *url)
{
    for (const struct addrinfo *entry = list; entry != NULL; entry = entry->ai_next) {
        char host[NI_MAXHOST];
        if (entry->ai_family == family && getnameinfo(entry->ai_addr, entry->ai_addrlen, host,
                                                      sizeof host, NULL, 0, NI_NUMERICHOST) == 0) {
            g_autofree char *text = format_tcp(url, host);
            g_strv_builder_add(urls, text);
        }
    }
}

char **tmk_rpc_url_resolve(const tmk_rpc_url *url, GError **error)
{
    g_autoptr(GStrvBuilder) urls = g_strv_builder_new();
    if (url->scheme == TMK_RPC_IPC) {
        g_strv_builder_add(urls, url->text);
        return g_strv_builder_end(urls);
    }
    struct addrinfo *list;
    int result =
        getaddrinfo(url->host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &list);
    if (result != 0) {
        g_set_error(error, TMK_ERROR, TMK_UNAVAILABLE, "cannot look up '%s' (%s)", url->host,
                    gai_strerror(result));
        return NULL;
    }
    add_addresses(urls, list, AF_INET, url);
    add_addresses(urls, list, AF_INET6, url);
    freeaddrinfo(list);
    return g_strv_builder_end(urls);
}
