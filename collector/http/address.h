/* Where the HTTP server listens. Any thread may call. */
#pragma once

#include "rpc/url.h"

/* Whether the option's value asks for no server. */
bool tmk_http_is_off(const char *text);

/* Reads HOST:PORT, with http:// or https:// before it or neither. The result's scheme is
 * TMK_RPC_TLS for https. */
tmk_rpc_url *tmk_http_parse_address(const char *text, GError **error);

/* Gives a listening socket, or -1. `text` is for the error's message. */
int tmk_http_listen(const tmk_rpc_url *url, const char *text, GError **error);

/* Such as "http://127.0.0.1:7471", with the port that was chosen for port 0. The caller owns it. */
char *tmk_http_describe(int listener, const tmk_rpc_url *url);
