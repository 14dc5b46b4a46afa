/* An import goes in whole or not at all, in transactions no larger than an agent's. Its batches
 * pass the journal by and become chunks at once, which readers ignore while the run is in
 * tmk_imports. Its last batch deletes that row.
 *
 * Failures go to the connection's sticky error. */
#pragma once

#include "storage/batch_check.h"

static inline bool tmk_is_import(const Telemark__V1__Batch *batch)
{
    return batch->origin->kind == TELEMARK__V1__ORIGIN_KIND__ORIGIN_KIND_IMPORT;
}

/* Whether some run has finished importing the same file for the same host. */
bool tmk_import_is_repeat(tmk_db *db, const Telemark__V1__Batch *batch,
                          const tmk_ledger_place *place);

/* The rules that only an import's batches must keep. */
bool tmk_import_check(const tmk_checked_batch *checked, const tmk_ledger_place *place,
                      GError **fault);

/* These follow tmk_ledger_record. */
void tmk_import_stage(const tmk_checked_batch *checked, const tmk_ledger_place *place);
void tmk_import_finish(tmk_store *store, const tmk_ledger_place *place);

/* The run of an import that was given up, or has been silent for ten minutes; or 0. */
int64_t tmk_import_find_abandoned(tmk_db *db, int64_t arrival);

/* Deletes a few of its chunks or, once they are gone, the run. */
void tmk_import_delete_some(tmk_db *db, int64_t run);
