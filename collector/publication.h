/* One Publish call on its way through a transaction.
 *
 * Threads: one at a time. */
#pragma once

#include "rpc/call.h"
#include "storage/store.h"
#include "telemark/v1/ingest.pb-c.h"

/* Batches and layouts in one call. */
enum {
    TMK_PUBLICATION_MAX_ITEMS = 65536
};

typedef struct {
    tmk_rpc_call *call;
    const Telemark__V1__PublishRequest *request;
    bool wants_repeat;
    int64_t received_wall_ns;
    size_t bytes;          /* About how much memory it holds. */
    tmk_receipt *receipts; /* One for each batch. */
} tmk_publication;

/* Takes the call. Release the result by answering or failing it. */
tmk_publication *tmk_publication_new(tmk_rpc_call *call,
                                     const Telemark__V1__PublishRequest *request);

/* Adds its layouts and batches to the open transaction, and fills its receipts. */
bool tmk_publication_add(tmk_publication *publication, tmk_store *store, GError **error);

/* Only once the transaction is committed. */
void tmk_publication_answer(tmk_publication *publication);

/* With a receipt for each batch that says to send it again after a pause. */
void tmk_publication_defer(tmk_publication *publication);

/* With TMK_UNAVAILABLE, which tells the publisher to try again. */
void tmk_publication_fail(tmk_publication *publication, const char *reason);
