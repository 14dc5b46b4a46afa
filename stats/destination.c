#include "stats/destination.h"

#include "base/log.h"
#include "rpc/url.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#define DEFAULT_PORT ":7472"
#define SYNTAX "expected stdout, stderr, file:PATH or udp:HOST[:PORT]"

enum {
    DATAGRAM_BYTES = 1400,
    PART_MARK_BYTES = 32
};

struct tmk_destination {
    char *text;
    char *path;       /* Opened for each report, so that it can be rotated. */
    tmk_rpc_url *url; /* For UDP. */
    int descriptor;
    struct addrinfo *addresses;
    const struct addrinfo *address; /* One of those. */
    int last_failure;
};

void tmk_destination_close(tmk_destination *destination)
{
    if (destination->descriptor > STDERR_FILENO) {
        close(destination->descriptor);
    }
    g_clear_pointer(&destination->addresses, freeaddrinfo);
    g_clear_pointer(&destination->url, tmk_rpc_url_free);
    g_free(destination->path);
    g_free(destination->text);
    g_free(destination);
}

static bool has_prefix(const char *text, const char *prefix)
{
    return g_ascii_strncasecmp(text, prefix, strlen(prefix)) == 0;
}

static tmk_rpc_url *parse_address(const char *address)
{
    address += g_str_has_prefix(address, "//") ? 2 : 0;
    bool has_port = strchr(address, ':') != NULL && !g_str_has_suffix(address, "]");
    g_autofree char *whole = g_strconcat("tcp://", address, has_port ? "" : DEFAULT_PORT, NULL);
    g_autoptr(tmk_rpc_url) url = tmk_rpc_url_parse(whole, NULL);
    bool is_sound = url != NULL && url->port != 0 && *address != ':' && *address != '\0';
    return is_sound ? g_steal_pointer(&url) : NULL;
}

static bool parse(tmk_destination *self, const char *text, GError **error)
{
    bool is_stdout = g_ascii_strcasecmp(text, "stdout") == 0;
    if (is_stdout || g_ascii_strcasecmp(text, "stderr") == 0) {
        self->descriptor = is_stdout ? STDOUT_FILENO : STDERR_FILENO;
        return true;
    }
    if (has_prefix(text, "udp:")) {
        self->url = parse_address(text + strlen("udp:"));
        return self->url != NULL || tmk_fail(error, TMK_INVALID_ARGUMENT, SYNTAX);
    }
    /* A bare word is more likely a slip, such as "stdot" or "tcp:host", than a file. */
    const char *path = strchr("/.", *text) != NULL ? text : "";
    if (has_prefix(text, "file:")) {
        path = text + strlen("file:");
    }
    if (*path == '\0') {
        return tmk_fail(error, TMK_INVALID_ARGUMENT, SYNTAX);
    }
    self->path = tmk_expand_path(path, error);
    return self->path != NULL;
}

bool tmk_destination_check(const char *text, GError **error)
{
    g_autoptr(tmk_destination) self = g_new0(tmk_destination, 1);
    return *text == '\0' || parse(self, text, error);
}

static bool open_socket(tmk_destination *self, GError **error)
{
    g_autofree char *port = g_strdup_printf("%u", self->url->port);
    int failure = getaddrinfo(self->url->host, port, &(struct addrinfo){.ai_socktype = SOCK_DGRAM},
                              &self->addresses);
    if (failure != 0) {
        return tmk_fail(error, TMK_UNAVAILABLE, "cannot find the host '%s': %s", self->url->host,
                        gai_strerror(failure));
    }
    /* IPv4 first, as for RPC: localhost is ::1 too, and a datagram cannot tell who listens. */
    self->address = self->addresses;
    for (const struct addrinfo *next = self->address->ai_next; next != NULL; next = next->ai_next) {
        if (self->address->ai_family != AF_INET && next->ai_family == AF_INET) {
            self->address = next;
        }
    }
    self->descriptor =
        socket(self->address->ai_family, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return self->descriptor >= 0 ||
           tmk_fail(error, TMK_UNAVAILABLE, "cannot open a socket: %s", g_strerror(errno));
}

/* These give 0 or an errno. */
static int write_all(int descriptor, const char *text, size_t size)
{
    while (size > 0) {
        ssize_t written = TEMP_FAILURE_RETRY(write(descriptor, text, size));
        if (written < 0) {
            return errno;
        }
        text += written;
        size -= (size_t)written;
    }
    return 0;
}

static int append(const char *path, const char *text, size_t size)
{
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0640);
    if (file < 0) {
        return errno;
    }
    int failure = write_all(file, text, size);
    close(file);
    return failure;
}

/* As much as fits, up to a line's end or else a space. */
static size_t measure_part(const char *text, size_t room)
{
    if (strlen(text) <= room) {
        return strlen(text);
    }
    const char *end = memrchr(text, '\n', room) ?: memrchr(text, ' ', room);
    return end != NULL ? (size_t)(end - text) + 1 : room;
}

static int send_datagrams(const tmk_destination *self, const char *heading, const char *text)
{
    size_t room = DATAGRAM_BYTES - PART_MARK_BYTES - strlen(heading);
    unsigned count = 0;
    for (const char *at = text; *at != '\0'; at += measure_part(at, room)) {
        count++;
    }
    for (unsigned part = 1; part <= count; part++) {
        size_t size = measure_part(text, room);
        g_autofree char *datagram =
            g_strdup_printf("# %s part %u/%u\n%.*s", heading, part, count, (int)size, text);
        if (sendto(self->descriptor, datagram, strlen(datagram), 0, self->address->ai_addr,
                   self->address->ai_addrlen) < 0) {
            return errno;
        }
        text += size;
    }
    return 0;
}

tmk_destination *tmk_destination_open(const char *text, GError **error)
{
    g_autoptr(tmk_destination) self = g_new0(tmk_destination, 1);
    self->text = g_strdup(text);
    if (!parse(self, text, error) || (self->url != NULL && !open_socket(self, error))) {
        return NULL;
    }
    int failure = self->path != NULL ? append(self->path, "", 0) : 0;
    if (failure != 0) {
        g_set_error(error, TMK_ERROR, (int)tmk_code_from_errno(failure), "cannot write '%s': %s",
                    self->path, g_strerror(failure));
        return NULL;
    }
    return g_steal_pointer(&self);
}

void tmk_destination_send(tmk_destination *destination, const char *heading, const GString *report)
{
    int failure = destination->url != NULL ? send_datagrams(destination, heading, report->str)
                  : destination->path != NULL
                      ? append(destination->path, report->str, report->len)
                      : write_all(destination->descriptor, report->str, report->len);
    if (failure != 0 && failure != destination->last_failure) {
        tmk_log_warn("cannot send a report to %s: %s", destination->text, g_strerror(failure));
    }
    destination->last_failure = failure;
}
