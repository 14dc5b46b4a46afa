/* What leaves the store, and when. Age is counted in arrival numbers, so that no clock, a host's or
 * the collector's, can make data old. docs/retention.md has the rules.
 *
 * Failures go to the connection's sticky error. */
#pragma once

#include "storage/compactor.h"
#include "storage/writer.h"

/* The rows of tmk_kept. */
typedef enum {
    TMK_KEPT_SAMPLES,
    TMK_KEPT_ROLLUPS,
    TMK_KEPT_TIMELINE,
    TMK_KEPT_GAPS,
    TMK_KEPT_CAPTURES,
    TMK_KEPT_KINDS
} tmk_kept;

/* Keeps the journal and the WAL to their shares of the size limit. */
void tmk_retention_configure(tmk_store *store);

/* The arrival number up to which that kind is gone, or due to go. */
int64_t tmk_retention_horizon(const tmk_store *store, tmk_kept kind);

/* For writing a host's chunks of that kind: none holds so long a time that it outstays its age. */
tmk_compaction tmk_retention_job(const tmk_store *store, int64_t host, tmk_kept kind);

bool tmk_retention_is_due(const tmk_store *store, int64_t arrival);

/* In a transaction: deletes a little of what is due, rolls up what must be first, or shrinks the
 * file. */
void tmk_retention_step(tmk_store *store);

/* After those transactions: the file itself shrinks only at a checkpoint. */
void tmk_retention_finish(tmk_store *store);
