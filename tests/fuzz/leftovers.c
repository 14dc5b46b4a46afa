/* What an earlier run left behind: the record of its crashes, and a batch in its spool, with the
 * collector's answers when that is sent. */
#include "tests/fuzz/fuzz.h"

#include "agent/uplink/gaps.h"
#include "agent/uplink/outbox.h"
#include "agent/uplink/spool.h"
#include "base/clock.h"
#include "base/crash.h"
#include "schema/crash_events.h"
#include "tests/fuzz/sample.h"

#include <unistd.h>

#define SPOOL "spool.db"

static void start_crashes(void)
{
    FUZZ_SEED_TEXTS("\n" TMK_CRASH_HEADER " 1700000000000000000 7 8 telemark-agent 0.1.0 SEGV\n"
                    "it crashed\na(+0x1)[0x2]\nb\n\n" TMK_CRASH_HEADER " 1 1 1 c 1 ABRT\n\xff");
}

static void run_crashes(const uint8_t *data, size_t size)
{
    fuzz_write("crash", data, (gssize)size);
    g_autoptr(tmk_timeline) block = tmk_crash_events_read("crash", 1700000000 * TMK_SECOND);
    sample_check_block(block);
}

/* The pieces are the batch's summary, and an answer. */
static void start_spool(void)
{
    g_autoptr(GPtrArray) gaps = tmk_gaps_new();
    tmk_gaps_add(gaps, &(tmk_gap){.source = "s", .reason = "", .duration_ns = 5, .count = 2});
    tmk_gaps_add(gaps, &(tmk_gap){.source = "s", .reason = "full", .count = TMK_UNKNOWN_COUNT});
    Telemark__V1__Origin origin = TELEMARK__V1__ORIGIN__INIT;
    Telemark__V1__Batch batch = TELEMARK__V1__BATCH__INIT;
    batch.origin = &origin;
    g_autoptr(GBytes) summary = tmk_gaps_pack(gaps, &batch);
    for (unsigned i = 0; i < telemark__v1__outcome__descriptor.n_values; i++) {
        Telemark__V1__Receipt receipt = TELEMARK__V1__RECEIPT__INIT;
        receipt.outcome = (Telemark__V1__Outcome)telemark__v1__outcome__descriptor.values[i].value;
        receipt.reason = "why";
        receipt.missing_layouts = (uint64_t[]){1};
        receipt.n_missing_layouts = 1;
        Telemark__V1__PublishResponse response = TELEMARK__V1__PUBLISH_RESPONSE__INIT;
        response.receipts = (Telemark__V1__Receipt *[]){&receipt};
        response.n_receipts = 1;
        g_autoptr(GBytes) answer = tmk_message_pack(&response.base);
        g_autoptr(GByteArray) input = g_byte_array_new();
        fuzz_add_piece(input, summary);
        fuzz_add_piece(input, answer);
        fuzz_seed(input->data, input->len);
    }
}

static void leave_spool(GBytes *summary)
{
    unlink(SPOOL);
    g_autoptr(tmk_spool) spool = tmk_spool_open(SPOOL, &(bool){0}, NULL);
    g_autoptr(GBytes) batch = sample_batch(1, true, false);
    g_autoptr(GBytes) hash = g_bytes_new(&(uint64_t){GUINT64_TO_LE(1)}, sizeof(uint64_t));
    tmk_spool_put_layout(spool, 1, batch);
    tmk_spool_put(spool, &(tmk_spool_row){.id = 1, .run_id = 1, .sequence = 1, .layouts = hash},
                  batch, summary);
    g_assert(tmk_spool_commit(spool, NULL));
}

static void run_spool(const uint8_t *data, size_t size)
{
    static Telemark__V1__Origin origin = TELEMARK__V1__ORIGIN__INIT;
    static Telemark__V1__HostInfo host = TELEMARK__V1__HOST_INFO__INIT;
    g_autoptr(GBytes) summary = fuzz_take_piece(&data, &size);
    g_autoptr(GBytes) answer = fuzz_take_piece(&data, &size);
    Telemark__V1__PublishResponse *response =
        tmk_message_unpack(&telemark__v1__publish_response__descriptor,
                           g_bytes_get_data(answer, NULL), g_bytes_get_size(answer), NULL);
    leave_spool(summary);
    g_autoptr(tmk_batcher) batcher = tmk_batcher_new(&origin, &host, 0);
    g_autoptr(tmk_outbox) outbox = tmk_outbox_open(SPOOL, 1 << 20, batcher, 0, NULL);
    for (int64_t now_ns = TMK_MINUTE; now_ns <= 4 * TMK_MINUTE; now_ns += TMK_MINUTE) {
        tmk_shipment *shipment = tmk_outbox_ship(outbox, now_ns);
        if (shipment != NULL) {
            tmk_outbox_settle(outbox, shipment, response, now_ns);
        }
        tmk_outbox_collect(outbox, now_ns);
    }
    tmk_message_free(response);
}

const fuzz_target fuzz_crashes = {.name = "crashes", .start = start_crashes, .run = run_crashes};
const fuzz_target fuzz_spool = {.name = "spool", .start = start_spool, .run = run_spool};
