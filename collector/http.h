/* The HTTP server. It answers GET /healthz, on a thread of its own. */
#pragma once

#include "collector/health.h"
#include "rpc/url.h"

typedef struct tmk_http tmk_http;

/* Reads HOST:PORT, with or without http:// before it. */
tmk_rpc_url *tmk_http_parse_address(const char *text, GError **error);

/* `health` must outlive the result. */
tmk_http *tmk_http_start(const char *address, tmk_health *health, GError **error);

/* Such as "http://127.0.0.1:7471", with the port that was chosen for port 0. */
const char *tmk_http_url(const tmk_http *http);

void tmk_http_stop(tmk_http *http);
