/* Who can reach the collector: its options for TLS and tokens, and the refusal of an address that
 * they leave open.
 *
 * Threads: the main one. */
#pragma once

#include "base/controls.h"
#include "rpc/server.h"
#include "rpc/url.h"

extern const tmk_option tmk_exposure_options[];

/* `address` is what the user wrote, and `url` what it means. */
bool tmk_exposure_check(const tmk_options *options, const char *address, const tmk_rpc_url *url,
                        GError **error);

/* Gives the server its certificate, if one of the option "listen" needs it. */
bool tmk_exposure_secure(const tmk_options *options, tmk_rpc_server *server, GError **error);

/* Reads the TLS files again. Its data is that server. */
extern const tmk_live_part tmk_exposure_part;
