#include "collector/publication.h"

#include "base/clock.h"
#include "base/memtrack.h"
#include "sdk/include/telemark.h"

#include <xxhash.h>

enum {
    CALL_OVERHEAD_BYTES = 1024,
    ITEM_OVERHEAD_BYTES = 64
};

static const tmk_memory_owner owner = {.name = "publish queue"};

static size_t measure(const ProtobufCBinaryData *items, size_t count)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        bytes += items[i].len + ITEM_OVERHEAD_BYTES;
    }
    return bytes;
}

tmk_publication *tmk_publication_new(tmk_rpc_call *call,
                                     const Telemark__V1__PublishRequest *request)
{
    tmk_publication *publication = g_new(tmk_publication, 1);
    *publication = (tmk_publication){
        .call = call,
        .request = request,
        .received_wall_ns = tmk_clock_wall_ns(),
        .bytes = CALL_OVERHEAD_BYTES + measure(request->batches, request->n_batches) +
                 measure(request->layouts, request->n_layouts),
        .receipts = g_new0(tmk_receipt, request->n_batches),
    };
    tmk_memtrack_take(&owner, publication->bytes);
    return publication;
}

/* `refusals` maps the hash of each layout that the store would not take to the reason. */
static bool add_layouts(const Telemark__V1__PublishRequest *request, tmk_store *store,
                        GHashTable **refusals, GError **error)
{
    for (size_t i = 0; i < request->n_layouts; i++) {
        ProtobufCBinaryData layout = request->layouts[i];
        g_auto(tmk_receipt) receipt = {0};
        if (!tmk_store_add_layout(store, layout.data, layout.len, &receipt, error)) {
            return false;
        }
        if (receipt.outcome != TMK_REFUSED) {
            continue;
        }
        if (*refusals == NULL) {
            *refusals = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
        }
        uint64_t hash = XXH3_64bits(layout.data, layout.len);
        g_hash_table_insert(*refusals, g_memdup2(&hash, sizeof hash),
                            g_steal_pointer(&receipt.reason));
    }
    return true;
}

/* Asking again for a layout that was just refused would have its batch resent for ever. */
static void pass_on_refusal(tmk_receipt *receipt, GHashTable *refusals)
{
    for (guint i = 0; i < receipt->missing_layouts->len; i++) {
        const char *reason =
            g_hash_table_lookup(refusals, &g_array_index(receipt->missing_layouts, uint64_t, i));
        if (reason != NULL) {
            tmk_receipt_clear(receipt);
            *receipt =
                (tmk_receipt){.outcome = TMK_REFUSED,
                              .reason = g_strconcat("its layout was refused: ", reason, NULL)};
            return;
        }
    }
}

bool tmk_publication_add(tmk_publication *publication, tmk_store *store, GError **error)
{
    const Telemark__V1__PublishRequest *request = publication->request;
    TMK_SPAN("writer", "ingest");
    g_autoptr(GHashTable) refusals = NULL;
    if (!add_layouts(request, store, &refusals, error)) {
        return false;
    }
    tmk_store_begin_call(store, request->sender);
    tmk_store_use_clock(store, request->clock);
    for (size_t i = 0; i < request->n_batches; i++) {
        ProtobufCBinaryData batch = request->batches[i];
        tmk_receipt *receipt = &publication->receipts[i];
        if (!tmk_store_add_batch(store, batch.data, batch.len, receipt, error)) {
            return false;
        }
        if (receipt->outcome == TMK_NEEDS_LAYOUTS && refusals != NULL) {
            pass_on_refusal(receipt, refusals);
        }
    }
    bool ended = tmk_store_end_call(store, request->caught_up, error);
    publication->wants_repeat = tmk_store_wants_repeat(store);
    return ended;
}

/* The request is gone once its call has ended, so the count is passed in. */
static void release(tmk_publication *publication, size_t receipt_count)
{
    for (size_t i = 0; i < receipt_count; i++) {
        tmk_receipt_clear(&publication->receipts[i]);
    }
    tmk_memtrack_give_back(&owner, publication->bytes);
    g_free(publication->receipts);
    g_free(publication);
}

/* The message borrows from the receipt. */
static void describe(tmk_receipt *receipt, Telemark__V1__Receipt *message)
{
    telemark__v1__receipt__init(message);
    message->outcome = (Telemark__V1__Outcome)receipt->outcome;
    if (receipt->missing_layouts != NULL) {
        message->n_missing_layouts = receipt->missing_layouts->len;
        message->missing_layouts = (void *)receipt->missing_layouts->data;
    }
    if (receipt->reason != NULL) {
        g_autofree char *raw = receipt->reason; /* It may quote the batch's own bytes. */
        receipt->reason = g_utf8_make_valid(raw, -1);
        message->reason = receipt->reason;
    }
}

void tmk_publication_answer(tmk_publication *publication)
{
    size_t count = publication->request->n_batches;
    /* A receipt would have the publisher drop the batch, where a failure has it kept. */
    for (size_t i = 0; i < count; i++) {
        if (publication->receipts[i].for_now) {
            tmk_rpc_call_fail(publication->call, TMK_RESOURCE_EXHAUSTED, "%s",
                              publication->receipts[i].reason);
            release(publication, count);
            return;
        }
    }
    g_autofree Telemark__V1__Receipt *messages = g_new(Telemark__V1__Receipt, count);
    g_autofree Telemark__V1__Receipt **pointers = g_new(Telemark__V1__Receipt *, count);
    for (size_t i = 0; i < count; i++) {
        describe(&publication->receipts[i], &messages[i]);
        pointers[i] = &messages[i];
    }
    Telemark__V1__PublishResponse response = TELEMARK__V1__PUBLISH_RESPONSE__INIT;
    response.n_receipts = count;
    response.receipts = pointers;
    response.repeat = publication->wants_repeat;
    response.received_wall = publication->received_wall_ns;
    response.answered_wall = tmk_clock_wall_ns();
    tmk_rpc_call_reply(publication->call, &response.base);
    release(publication, count);
}

void tmk_publication_defer(tmk_publication *publication)
{
    for (size_t i = 0; i < publication->request->n_batches; i++) {
        publication->receipts[i].outcome = TMK_DEFERRED;
    }
    tmk_publication_answer(publication);
}

void tmk_publication_fail(tmk_publication *publication, const char *reason)
{
    size_t count = publication->request->n_batches;
    tmk_rpc_call_fail(publication->call, TMK_UNAVAILABLE, "%s", reason);
    release(publication, count);
}
