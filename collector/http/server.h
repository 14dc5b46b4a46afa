/* The HTTP server: the page, the Connect protocol and the rest of routes.h. docs/http.md is the
 * user's view. Each connection has a thread, so a route may wait.
 *
 * Threads: the main one starts, renews and stops it. */
#pragma once

#include "collector/health.h"
#include "rpc/tls.h"

typedef struct tmk_http tmk_http;

typedef struct {
    const char *address;            /* See address.h. */
    const char *const *names;       /* Further names that it goes by. Ends with NULL. */
    const tmk_rpc_tls_files *files; /* For https://. */
    tmk_rpc_dispatcher *dispatcher; /* With all its services. */
    tmk_health *health;
    int64_t idle_timeout_ns; /* It is rounded up to seconds. */
} tmk_http_settings;

/* The dispatcher and the health must outlive the result. */
tmk_http *tmk_http_start(const tmk_http_settings *settings, GError **error);

const char *tmk_http_url(const tmk_http *http);

/* Reads the TLS files for later connections, if it has TLS. On failure nothing changes. */
bool tmk_http_renew(tmk_http *http, const tmk_rpc_tls_files *files, GError **error);

/* Ends the open calls with TMK_UNAVAILABLE, and gives their answers a moment to get out. */
void tmk_http_stop(tmk_http *http);
