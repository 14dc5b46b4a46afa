/* Counts calls and connections in the tree of base/stats.h. Any thread may call. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* A call that was served or made. `method` must be one of ours, not whatever a peer sent. */
void tmk_rpc_count_start(const char *method);
void tmk_rpc_count_end(const char *method, tmk_code code, int64_t duration_ns);

/* Of a server: `change` is 1 or -1. */
void tmk_rpc_count_connection(int change);

/* A call that a server's limits kept from starting. */
void tmk_rpc_count_refusal(void);
