/* Where a server is: tcp://HOST:PORT, tls+tcp://HOST:PORT or ipc://PATH. HOST:PORT alone means tcp,
 * and a path that starts with / or ./ means ipc. An IPv6 address goes in brackets. To a server, an
 * empty host or * means every IPv4 address. Any thread may call. */
#pragma once

#include "base/error.h"

#include <stdint.h>

typedef enum {
    TMK_RPC_TCP,
    TMK_RPC_TLS,
    TMK_RPC_IPC,
} tmk_rpc_scheme;

typedef struct {
    tmk_rpc_scheme scheme;
    char *host; /* Unless it is ipc. Without brackets. */
    uint16_t port;
    char *path; /* For ipc. */
    char *text; /* The URL in full. */
} tmk_rpc_url;

/* Fails with TMK_INVALID_ARGUMENT. Looks no name up. */
tmk_rpc_url *tmk_rpc_url_parse(const char *text, GError **error);
void tmk_rpc_url_free(tmk_rpc_url *url);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_rpc_url, tmk_rpc_url_free)

/* An option's check: one URL, or several with commas. */
bool tmk_rpc_check_urls(const char *text, GError **error);

/* Whether only this host can reach it: ipc, "localhost" or a loopback address. */
bool tmk_rpc_url_is_local(const tmk_rpc_url *url);

/* Looks the host up, which may block, and gives one numeric URL for each of its addresses, IPv4
 * first. Fails with TMK_UNAVAILABLE. Release the result with g_strfreev. */
char **tmk_rpc_url_resolve(const tmk_rpc_url *url, GError **error);
