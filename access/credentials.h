/* How the agent and the CLI reach a collector: their options for TLS and the token.
 *
 * Threads: any. */
#pragma once

#include "base/controls.h"
#include "rpc/client.h"

extern const tmk_option tmk_credential_options[];

/* A client of the collector at `url`, with the options' credentials. `settings` may be NULL. Fails
 * for what the user must mend, and rather than let a token cross a network in clear. */
tmk_rpc_client *tmk_credentials_connect(const tmk_options *options, const char *url,
                                        const tmk_rpc_client_options *settings, GError **error);

/* Reads the token and the TLS files again. Its data is that client. */
extern const tmk_live_part tmk_credentials_part;
