#include "collector/methods/method.h"

#include "collector/permissions.h"
#include "schema/message.h"

enum {
    LATEST_REVISION = 0
};

/* The whole call fails, so that an agent with the wrong token keeps its batches. One that cannot be
 * unpacked, or has no origin, is the store's to refuse. */
static bool check_host(const char *host, const void *message, GError **error)
{
    const Telemark__V1__PublishRequest *request = message;
    for (size_t i = 0; i < request->n_batches; i++) {
        g_autoptr(Telemark__V1__Batch) batch =
            tmk_message_unpack(&telemark__v1__batch__descriptor, request->batches[i].data,
                               request->batches[i].len, NULL);
        if (batch != NULL && batch->origin != NULL &&
            !tmk_permit_host(host, batch->origin->host, error)) {
            return false;
        }
    }
    return true;
}

static void serve(const tmk_services *services, tmk_rpc_call *call, const void *message)
{
    const Telemark__V1__PublishRequest *request = message;
    if (request->revision > LATEST_REVISION) {
        tmk_rpc_call_fail(call, TMK_FAILED_PRECONDITION,
                          "these batches are of revision %u and this collector reads up to %d; "
                          "upgrade the collector",
                          request->revision, LATEST_REVISION);
        return;
    }
    tmk_writer_publish(services->writer, call, request);
}

const tmk_method tmk_method_publish = {
    .service = &telemark__v1__ingest__descriptor,
    .name = "Publish",
    .roles = TMK_FOR_PUBLISH,
    .check_host = check_host,
    .serve = serve,
};
