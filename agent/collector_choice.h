/* Which of several collectors a host keeps to. Each gets a score from its URL and the host's name,
 * and the highest wins. So the list's order does not matter, and when a collector is added or
 * removed only its own hosts move. The scores are promised: docs/scaling.md has the formula. */
#pragma once

#include "access/credentials.h"

/* Borrowed from `urls`, which has passed tmk_rpc_check_urls. */
const char *tmk_choose_collector(const char *const *urls, const char *host);

/* tmk_credentials_connect, to the one for the agent's --host. */
tmk_rpc_client *tmk_connect_to_own_collector(const tmk_options *options, GError **error);
