/* The outbox decides what is sent next, and what is given up. Each batch is spooled before it is
 * sent and removed on its receipt. Live batches go first; the backlog follows, oldest first, one
 * call at a time, at the pace that the collector allows; a goodbye comes last. Whatever it gives up
 * becomes a gap. It knows nothing of the network.
 *
 * Threads: one at a time. Calls wait for the disk. Time is passed in, on the boot clock. */
#pragma once

#include "agent/uplink/batcher.h"
#include "telemark/v1/ingest.pb-c.h"

typedef struct tmk_outbox tmk_outbox;

/* One call's worth of batches. */
typedef struct tmk_shipment tmk_shipment;

/* Borrows the batcher. Fails only for a spool of a newer format. The caller owns the result. */
tmk_outbox *tmk_outbox_open(const char *spool_path, size_t limit_bytes, tmk_batcher *batcher,
                            int64_t now_ns, GError **error);

/* Shipments that are still out are freed, and their batches stay in the spool. */
void tmk_outbox_close(tmk_outbox *outbox);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_outbox, tmk_outbox_close)

/* Spools what the batcher has sealed, and drops the oldest batches if that passes the limit. */
void tmk_outbox_collect(tmk_outbox *outbox, int64_t now_ns);

/* NULL if there is nothing to send, or enough is on its way. After a failure only one shipment is
 * out at a time, until one succeeds. */
tmk_shipment *tmk_outbox_ship(tmk_outbox *outbox, int64_t now_ns);

/* When a backlog that the collector has deferred may next be shipped. It may be in the past. */
int64_t tmk_outbox_backlog_due_ns(const tmk_outbox *outbox);

/* Borrowed until the shipment is settled. */
const Telemark__V1__PublishRequest *tmk_shipment_request(const tmk_shipment *shipment);

/* Ends a shipment. `response` is NULL if the call failed. False if the shipment failed, which a
 * response that makes no sense, or defers live batches, also causes. What was delivered leaves the
 * spool with the next tmk_outbox_collect, in the transaction of the next batch. */
bool tmk_outbox_settle(tmk_outbox *outbox, tmk_shipment *shipment,
                       const Telemark__V1__PublishResponse *response, int64_t now_ns);

/* Call it before that if the token may not publish the shipment. A backlog then goes under the
 * host's present name, or it would never pass. */
void tmk_outbox_note_denial(tmk_outbox *outbox, const tmk_shipment *shipment);

/* A call that was no shipment has failed. */
void tmk_outbox_note_outage(tmk_outbox *outbox);

/* A mark stands for all that has been collected so far. It is passed once none of that is held. */
int64_t tmk_outbox_mark(const tmk_outbox *outbox);
bool tmk_outbox_has_passed(const tmk_outbox *outbox, int64_t mark);

size_t tmk_outbox_batch_count(const tmk_outbox *outbox);
