/* Puts the collector's earlier crashes, and other events of its own, on the timeline, under its
 * host's name.
 *
 * Threads: the store's. */
#pragma once

#include "schema/timeline.h"
#include "storage/store.h"

/* Added to the store's path, it names the record of base/crash.h. */
#define TMK_CRASH_SUFFIX "-crash"

/* In a transaction of its own. The block has at least one event. */
bool tmk_own_events_store(tmk_store *store, const tmk_timeline *block, tmk_store_time now,
                          GError **error);

/* Between transactions. If the store cannot take them, that is logged and the record stays. */
void tmk_own_crashes_store(tmk_store *store, const char *store_path, tmk_store_time now);
