#include "query/cli/publish.h"

#include "base/clock.h"
#include "schema/clock_reading.h"
#include "schema/id.h"
#include "schema/message.h"
#include "telemark/v1/ingest.pb-c.h"

#define DEADLINE_NS (5 * TMK_SECOND)
#define RETRY_PAUSE_NS (100 * TMK_MS)

enum {
    ID_BYTES = 16,
    PROBES = 3
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Telemark__V1__PublishResponse, tmk_message_free)

static uint64_t random_bits(void)
{
    return (uint64_t)g_random_int() << 32 | g_random_int();
}

int64_t tmk_publish_new_id(void)
{
    return tmk_id(random_bits(), 0);
}

/* Lets the collector put the batch on the clock that it has measured for this boot. */
static bool read_boot_id(uint8_t id[ID_BYTES])
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents("/proc/sys/kernel/random/boot_id", &text, NULL, NULL)) {
        return false;
    }
    int digits = 0;
    for (const char *at = text; *at != '\0' && digits < 2 * ID_BYTES; at++) {
        if (g_ascii_isxdigit(*at)) {
            id[digits / 2] = (uint8_t)(id[digits / 2] << 4 | g_ascii_xdigit_value(*at));
            digits++;
        }
    }
    return digits == 2 * ID_BYTES;
}

static GBytes *pack_batch(const char *host, const tmk_timeline *block, uint64_t *boot)
{
    uint64_t agent_id[] = {random_bits(), random_bits()};
    uint8_t boot_id[ID_BYTES] = {0};
    Telemark__V1__Origin origin = TELEMARK__V1__ORIGIN__INIT;
    origin.agent_id = (ProtobufCBinaryData){sizeof agent_id, (uint8_t *)agent_id};
    origin.run_id = random_bits();
    origin.host = (char *)host;
    origin.boot_id = (ProtobufCBinaryData){read_boot_id(boot_id) ? ID_BYTES : 0, boot_id};
    origin.started_wall = tmk_clock_wall_ns();
    origin.started = tmk_clock_boot_ns();
    *boot = tmk_boot_of(&origin);
    origin.kind = TELEMARK__V1__ORIGIN_KIND__ORIGIN_KIND_TOOL;

    g_autoptr(GBytes) encoded = tmk_timeline_encode(block);
    ProtobufCBinaryData timeline = tmk_message_borrow_bytes(encoded);
    Telemark__V1__Batch batch = TELEMARK__V1__BATCH__INIT;
    batch.origin = &origin;
    batch.sequence = 1;
    batch.wall_offset = tmk_clock_wall_offset_ns();
    batch.sealed = tmk_clock_boot_ns();
    batch.n_timeline = 1;
    batch.timeline = &timeline;
    batch.last = true;
    return tmk_message_pack(&batch.base);
}

static Telemark__V1__PublishResponse *call(tmk_rpc_client *client,
                                           const Telemark__V1__PublishRequest *request,
                                           int64_t deadline_ns, GError **error)
{
    tmk_rpc_options options = {.timeout_ns = MAX(deadline_ns - tmk_clock_boot_ns(), TMK_MS)};
    return tmk_rpc_unary(client, &telemark__v1__ingest__descriptor, "Publish", &request->base,
                         &options, error);
}

/* Leaves the best of a few readings in `best`, if it is better. */
static bool ask_time(tmk_rpc_client *client, int64_t deadline_ns, Telemark__V1__ClockReading *best,
                     GError **error)
{
    const Telemark__V1__PublishRequest empty = TELEMARK__V1__PUBLISH_REQUEST__INIT;
    for (int i = 0; i < PROBES; i++) {
        tmk_round_trip trip = {.wall_offset_ns = tmk_clock_wall_offset_ns()};
        trip.sent_ns = tmk_clock_boot_ns();
        g_autoptr(Telemark__V1__PublishResponse) response =
            call(client, &empty, deadline_ns, error);
        trip.returned_ns = tmk_clock_boot_ns();
        if (response == NULL) {
            return false;
        }
        trip.received_wall_ns = response->received_wall;
        trip.answered_wall_ns = response->answered_wall;
        Telemark__V1__ClockReading reading;
        if (tmk_clock_reading_of(&trip, &reading) && reading.error < best->error) {
            *best = reading;
        }
    }
    return true;
}

static bool send_once(tmk_rpc_client *client, GBytes *batch, uint64_t boot, int64_t deadline_ns,
                      GError **error)
{
    Telemark__V1__ClockReading reading = {.error = INT64_MAX};
    if (!ask_time(client, deadline_ns, &reading, error)) {
        return false;
    }
    reading.boot = boot;
    ProtobufCBinaryData bytes = tmk_message_borrow_bytes(batch);
    Telemark__V1__PublishRequest request = TELEMARK__V1__PUBLISH_REQUEST__INIT;
    request.n_batches = 1;
    request.batches = &bytes;
    request.clock = reading.error < INT64_MAX ? &reading : NULL;
    g_autoptr(Telemark__V1__PublishResponse) response = call(client, &request, deadline_ns, error);
    if (response == NULL) {
        return false;
    }
    if (response->n_receipts != 1) {
        return tmk_fail(error, TMK_INTERNAL, "the collector gave no receipt");
    }
    const Telemark__V1__Receipt *receipt = response->receipts[0];
    return receipt->outcome == TELEMARK__V1__OUTCOME__OUTCOME_STORED ||
           receipt->outcome == TELEMARK__V1__OUTCOME__OUTCOME_DUPLICATE ||
           tmk_fail(error, TMK_INVALID_ARGUMENT, "the collector refused it: %s", receipt->reason);
}

static bool send_with_retries(tmk_rpc_client *client, GBytes *batch, uint64_t boot, GError **error)
{
    int64_t deadline_ns = tmk_clock_boot_ns() + DEADLINE_NS;
    for (;;) {
        g_autoptr(GError) cause = NULL;
        if (send_once(client, batch, boot, deadline_ns, &cause)) {
            return true;
        }
        tmk_code code = tmk_error_code(cause);
        bool may_pass = code == TMK_UNAVAILABLE || code == TMK_RESOURCE_EXHAUSTED;
        if (!may_pass || tmk_clock_boot_ns() + 2 * RETRY_PAUSE_NS > deadline_ns) {
            bool unsure = code == TMK_UNAVAILABLE || code == TMK_DEADLINE_EXCEEDED;
            return tmk_fail(error, (int)code, "%s%s",
                            unsure ? "the collector did not confirm that it stored this: " : "",
                            cause->message);
        }
        g_usleep(RETRY_PAUSE_NS / TMK_US);
    }
}

bool tmk_publish(tmk_target *target, const char *host, const tmk_timeline *block, GError **error)
{
    tmk_rpc_client *client = tmk_target_client(target, error);
    if (client == NULL) {
        return false;
    }
    if (!tmk_rpc_client_wait(client, TMK_SECOND, error)) {
        tmk_target_explain(target, error);
        return false;
    }
    uint64_t boot = 0;
    g_autoptr(GBytes) batch = pack_batch(*host != '\0' ? host : g_get_host_name(), block, &boot);
    return send_with_retries(client, batch, boot, error);
}
