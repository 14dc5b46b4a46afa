/* Rounds of compaction. A host's `compacted` moves in the transaction that writes its chunks, so
 * readers see every row once.
 *
 * Failures go to the connection's sticky error. */
#pragma once

#include "storage/writer.h"

/* Whether a round should start. */
bool tmk_compaction_is_due(const tmk_store *store, tmk_store_time now);
void tmk_compaction_start(tmk_store *store);

/* In a transaction, during a round. `join_all` is as in compactor.h. */
void tmk_compaction_step(tmk_store *store, bool join_all);
