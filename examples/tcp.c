#include "tcp.h"

#include <err.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 60000,
    RETRY_MS = 100
};

static const int on = 1;

/* Gives 0, or getaddrinfo's error. */
static int resolve(const char *address, struct sockaddr_in *result)
{
    char host[256];
    unsigned long port = 0;
    char *end = NULL;
    int length = 0;
    if (sscanf(address, "%255[^:]:%n", host, &length) == 1 && length > 0) {
        port = strtoul(address + length, &end, 10);
    }
    if (port < 1 || port > UINT16_MAX || *end != '\0') {
        errx(2, "'%s' is not HOST:PORT, such as 127.0.0.1:7001", address);
    }
    struct addrinfo *found;
    int failure = getaddrinfo(host, NULL, &(struct addrinfo){.ai_family = AF_INET}, &found);
    if (failure == 0) {
        memcpy(result, found->ai_addr, sizeof *result);
        result->sin_port = htons((uint16_t)port);
        freeaddrinfo(found);
    }
    return failure;
}

int tcp_accept(const char *address)
{
    struct sockaddr_in here;
    int failure = resolve(address, &here);
    if (failure != 0) {
        errx(1, "cannot listen on %s: %s", address, gai_strerror(failure));
    }
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        bind(listener, (struct sockaddr *)&here, sizeof here) != 0 || listen(listener, 1) != 0) {
        err(1, "cannot listen on %s", address);
    }
    int peer = accept(listener, NULL, NULL);
    if (peer < 0) {
        err(1, "cannot accept on %s", address);
    }
    close(listener);
    return peer;
}

int tcp_connect(const char *address)
{
    for (int waited_ms = 0;; waited_ms += RETRY_MS) {
        struct sockaddr_in there;
        int failure = resolve(address, &there);
        int peer = socket(AF_INET, SOCK_STREAM, 0);
        if (failure == 0 && connect(peer, (struct sockaddr *)&there, sizeof there) == 0) {
            setsockopt(peer, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
            return peer;
        }
        if (waited_ms >= PATIENCE_MS) {
            errx(1, "cannot reach %s: %s; start the next stage there with --listen", address,
                 failure != 0 ? gai_strerror(failure) : strerror(errno));
        }
        close(peer);
        usleep(RETRY_MS * 1000);
    }
}
