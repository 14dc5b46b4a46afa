/* The store's one writer: it journals batches in transactions, compacts the journal, and deletes
 * what is too old.
 *
 * Threads: one at a time. Calls wait for the disk. Time is passed in. */
#pragma once

#include "base/error.h"
#include "schema/message.h"

#include <stdint.h>

typedef struct tmk_store tmk_store;

typedef struct {
    int64_t wall_ns; /* For `hosts.last_seen`. */
    int64_t boot_ns; /* Never goes back; for arrival numbers and the compaction schedule. */
} tmk_store_time;

typedef struct {
    int64_t compact_after_ns;     /* Compact when the journal's oldest batch has waited so long, */
    uint64_t compact_after_bytes; /* or when it holds so much. */

    /* Retention (docs/retention.md). 0 is no limit. */
    int64_t keep_samples_ns, keep_rollups_ns, keep_timeline_ns, keep_captures_ns;
    int64_t max_bytes, max_samples_bytes, max_timeline_bytes, max_captures_bytes;

    int64_t max_hosts, max_host_series, max_host_names; /* docs/limits.md. 0 is no limit. */

    int64_t backlog_hold_ns; /* See backlogs.h. */
} tmk_store_settings;

/* The WAL's part of `max_bytes`. Only a reader that holds on to an old snapshot takes it past that.
 */
int64_t tmk_store_wal_room(const tmk_store_settings *settings);

/* Creates the file if it is missing or empty. Refuses, without changing it, a file that another
 * writer has open (the only cause of TMK_ABORTED), one that is not a store, and a store of a newer
 * format. */
tmk_store *tmk_store_open(const char *path, const tmk_store_settings *settings, tmk_store_time now,
                          GError **error);

/* Between transactions. It takes all but `max_bytes` and `compact_after_bytes`, and never waits. */
void tmk_store_set_limits(tmk_store *store, const tmk_store_settings *settings);

/* Rolls back an open transaction. Nothing that was committed depends on this call. */
void tmk_store_close(tmk_store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_store, tmk_store_close)

/* A transaction is tmk_store_begin, any number of additions, and tmk_store_commit. If one of them
 * returns false the store itself failed: the whole transaction is rolled back, its receipts are
 * void, and the next call is tmk_store_begin. Bad input is no such failure: it gets a receipt. */
bool tmk_store_begin(tmk_store *store, tmk_store_time now, GError **error);

/* Returns once the transaction is durable. */
bool tmk_store_commit(tmk_store *store, GError **error);

typedef enum {
    TMK_STORED = 1,
    TMK_DUPLICATE,
    TMK_NEEDS_LAYOUTS,
    TMK_REFUSED,
    TMK_ALREADY_IMPORTED,
    TMK_DEFERRED
} tmk_outcome;

typedef struct {
    tmk_outcome outcome;     /* The numbers of telemark.v1.Outcome. */
    GArray *missing_layouts; /* With TMK_NEEDS_LAYOUTS: their hashes, as uint64_t. */
    char *reason;            /* With TMK_REFUSED and TMK_DEFERRED. */
    bool for_now;            /* Refused, but sound: a higher limit would let it in. */
} tmk_receipt;

void tmk_receipt_clear(tmk_receipt *receipt);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(tmk_receipt, tmk_receipt_clear)

/* The reading, from anyone, that came with the batches that are added next, or NULL. It is borrowed
 * until this is called again or the transaction ends. */
void tmk_store_use_clock(tmk_store *store, const Telemark__V1__ClockReading *reading);

/* These take a packed Layout or Batch from anyone, and fill a zeroed receipt. */
bool tmk_store_add_layout(tmk_store *store, const uint8_t *data, size_t size, tmk_receipt *receipt,
                          GError **error);
bool tmk_store_add_batch(tmk_store *store, const uint8_t *data, size_t size, tmk_receipt *receipt,
                         GError **error);

/* A batch of TMK_OWN_HOST, which tmk_store_add_batch refuses. It is under no limit on hosts or
 * series, and is left out of the counts and the bounds of the view `store`. */
bool tmk_store_add_own_batch(tmk_store *store, const uint8_t *data, size_t size,
                             tmk_receipt *receipt, GError **error);

/* These go around the batches of one call, with the `sender` and `caught_up` of its request. */
void tmk_store_begin_call(tmk_store *store, uint64_t sender);
bool tmk_store_end_call(tmk_store *store, bool caught_up, GError **error);

/* After those: whether the sender should say again what it says only once. So it is when the store
 * is new to it, or has been restored. */
bool tmk_store_wants_repeat(const tmk_store *store);

/* Call it between transactions, at least once a second. If compaction, retention or other upkeep is
 * due, it does about 20 ms of it, in a transaction of its own. Sets *more if there is more to do
 * right away. */
bool tmk_store_upkeep_step(tmk_store *store, tmk_store_time now, bool *more, GError **error);

typedef enum {
    TMK_FRAME_CHUNK,
    TMK_TIMELINE_CHUNK,
    TMK_CHUNK_KINDS
} tmk_chunk_kind;

typedef struct {
    tmk_chunk_kind kind;
    int64_t id;
} tmk_chunk_id;

/* Has upkeep read the chunk, and list it in `gaps` if it is damaged. */
void tmk_store_suspect(tmk_store *store, tmk_chunk_id chunk);

/* For a clean stop: compacts the whole journal, joins small chunks, gives free pages back to the
 * file system and empties the WAL. After `budget_ns` it leaves the rest for the next start. */
bool tmk_store_tidy(tmk_store *store, int64_t budget_ns, GError **error);
