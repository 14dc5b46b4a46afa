/* Resolves flows into execution links. A flow is stored as points, each a key, a time, a span and a
 * role, because the hosts that it crosses know nothing of each other. docs/sql.md has the rule.
 *
 * Failures go to the connection's sticky error. */
#pragma once

#include "storage/timeline_chunk.h"

/* The links of all the store's flows: from the id of the host of a link's head, to a
 * tmk_timeline_set of links. The caller owns the table. */
GHashTable *tmk_flows_resolve(tmk_db *db);
