#include "query/cli/import/destination.h"

#include "base/clock.h"
#include "base/log.h"
#include "query/cli/interrupt.h"

#define CONNECT_NS (5 * TMK_SECOND)
#define PATIENCE_NS TMK_MINUTE
#define HURRY_NS (2 * TMK_SECOND)
#define POLL_NS (100 * TMK_MS)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Telemark__V1__PublishResponse, tmk_message_free)

bool tmk_import_collector_open(tmk_import_collector *collector, tmk_target *target, GError **error)
{
    *collector = (tmk_import_collector){.client = tmk_target_client(target, NULL)};
    /* An empty Publish needs the same token as the real ones, and stores nothing. */
    Telemark__V1__PublishRequest empty = TELEMARK__V1__PUBLISH_REQUEST__INIT;
    g_autoptr(Telemark__V1__PublishResponse) response = tmk_target_call(
        target, &telemark__v1__ingest__descriptor, "Publish", &empty.base, CONNECT_NS, error);
    return response != NULL;
}

static Telemark__V1__PublishResponse *call(tmk_rpc_client *client,
                                           const Telemark__V1__PublishRequest *request, bool hurry,
                                           GError **error)
{
    g_autoptr(tmk_rpc_stream) stream =
        tmk_rpc_stream_open(client, &telemark__v1__ingest__descriptor, "Publish", &request->base,
                            &(tmk_rpc_options){.timeout_ns = hurry ? HURRY_NS : PATIENCE_NS});
    while (!tmk_rpc_stream_wait(stream, POLL_NS)) {
        if (!hurry && !tmk_interrupt_check(error)) {
            return NULL;
        }
    }
    GError *cause = NULL;
    Telemark__V1__PublishResponse *response = tmk_rpc_stream_next(stream, &cause);
    if (cause != NULL) {
        g_propagate_error(error, cause);
    } else if (response == NULL || response->n_receipts != request->n_batches) {
        g_clear_pointer(&response, tmk_message_free);
        g_set_error(error, TMK_ERROR, TMK_INTERNAL, "the collector gave no receipt");
    }
    return response;
}

static bool read_receipt(const Telemark__V1__Receipt *receipt, Telemark__V1__Outcome *outcome,
                         GError **error)
{
    *outcome = receipt->outcome;
    return receipt->outcome != TELEMARK__V1__OUTCOME__OUTCOME_REFUSED ||
           tmk_fail(error, TMK_INVALID_ARGUMENT, "the collector refused it: %s", receipt->reason);
}

/* The patience runs on from one file to the next, so that a dead collector is waited for once. */
static bool is_worth_retrying(tmk_import_collector *collector, const GError *cause)
{
    tmk_code code = tmk_error_code(cause);
    if (code != TMK_UNAVAILABLE && code != TMK_RESOURCE_EXHAUSTED) {
        return false;
    }
    if (collector->failing_since_ns == 0) {
        collector->failing_since_ns = tmk_clock_boot_ns();
        tmk_log_warn("%s; trying again for a minute", cause->message);
    }
    return tmk_clock_boot_ns() - collector->failing_since_ns < PATIENCE_NS;
}

bool tmk_import_collector_publish(const Telemark__V1__PublishRequest *request, bool hurry,
                                  Telemark__V1__Outcome *outcome, void *collector, GError **error)
{
    tmk_import_collector *self = collector;
    while (hurry || tmk_interrupt_check(error)) {
        g_autoptr(GError) cause = NULL;
        g_autoptr(Telemark__V1__PublishResponse) response =
            call(self->client, request, hurry, &cause);
        if (response != NULL) {
            self->failing_since_ns = 0;
            return response->n_receipts == 0 || read_receipt(response->receipts[0], outcome, error);
        }
        if (hurry || !is_worth_retrying(self, cause)) {
            g_propagate_error(error, g_steal_pointer(&cause));
            break;
        }
        g_usleep(POLL_NS / TMK_US);
    }
    return false;
}
