/* The forwarders' durable cursors. A forwarder goes in rounds, each of a range of arrival numbers.
 * The range is durable before anything is sent, so after a restart the same round is sent again.
 *
 * The calls belong in a transaction, and a failure of theirs fails its commit. Threads: the
 * store's.
 */
#pragma once

#include "storage/piece.h"
#include "storage/store.h"

typedef struct {
    const char *name;
    const char *destination; /* With another than before, it starts afresh, */
    int64_t history_ns;      /* so far back. */
    bool takes_timeline;
} tmk_forwarder_identity;

typedef struct {
    tmk_range arrival; /* It may be empty. */
    int64_t wall_ns;   /* When its last second ended. */
    bool resumed;      /* Some of it may have been sent already. */
    bool more;         /* Another round could follow at once. */
} tmk_forward_round;

typedef struct {
    int64_t sent, skipped, refused;
    char *last_refusal; /* Or NULL. */
} tmk_forward_counts;

/* Shows every forwarder as off, until it begins a round. */
void tmk_store_reset_forwarders(tmk_store *store);

/* Each of these records a gap if retention has deleted what the forwarder has yet to send. */

tmk_forward_round tmk_store_begin_round(tmk_store *store, const tmk_forwarder_identity *forwarder);

/* `state` is "retrying" or "blocked". */
void tmk_store_stall_round(tmk_store *store, const tmk_forwarder_identity *forwarder,
                           const char *state, const char *problem);

void tmk_store_end_round(tmk_store *store, const tmk_forwarder_identity *forwarder,
                         const tmk_forward_counts *counts);
