/* Which batches the store holds: hosts, their runs, and each run's ranges of sequence numbers.
 *
 * Failures go to the connection's sticky error. Threads: the connection's. */
#pragma once

#include "schema/message.h"
#include "storage/db.h"
#include "storage/piece.h"

/* A batch's place in the ledger. */
typedef struct {
    int64_t host, run; /* 0 until the first batch of each is recorded. */
    bool host_is_seen; /* Not while all that it has is an unfinished import. */
    bool held;
    int64_t range_before; /* The start of the range that ends just before it, or 0. */
    int64_t began; /* For the caller to set if the run is new: its start, in the store's time. */
} tmk_ledger_place;

/* The last of the run's ranges that starts at or before `sequence`. */
tmk_range tmk_ledger_range_at(tmk_db *db, int64_t run, int64_t sequence);

tmk_ledger_place tmk_ledger_find(tmk_db *db, const Telemark__V1__Batch *batch);

/* Whether the batch was stored before its agent gave it another host name. */
bool tmk_ledger_holds_renamed(tmk_db *db, const Telemark__V1__Batch *batch);

/* Adds the host and the run, unless the place has them. */
void tmk_ledger_add_run(tmk_db *db, const Telemark__V1__Origin *origin, tmk_ledger_place *place,
                        int64_t wall_ns);

/* Records a batch that is not held, and completes its place. */
void tmk_ledger_record(tmk_db *db, const Telemark__V1__Batch *batch, tmk_ledger_place *place,
                       int64_t shift_ns, int64_t wall_ns);

/* Makes the host one that users see. */
void tmk_ledger_show_host(tmk_db *db, const tmk_ledger_place *place, int64_t wall_ns);

/* The frames or records of those `lost` batches that are not held after all. */
int64_t tmk_ledger_count_lost(tmk_db *db, const Telemark__V1__Origin *origin,
                              const Telemark__V1__LostBatches *lost);
