/* Puts the collector's earlier crashes on the timeline, under its host's name.
 *
 * Threads: the store's. */
#pragma once

#include "storage/store.h"

/* Added to the store's path, it names the record of base/crash.h. */
#define TMK_CRASH_SUFFIX "-crash"

/* Between transactions. If the store cannot take them, that is logged and the record stays. */
void tmk_own_crashes_store(tmk_store *store, const char *store_path, tmk_store_time now);
