/* telemark health: can the collector store, as an exit status. */
#include "query/cli/command.h"

#include "base/clock.h"
#include "grpc/health/v1/health.pb-c.h"
#include "query/cli/output.h"
#include "query/cli/terminal.h"

#define TIMEOUT_NS (5 * TMK_SECOND)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Grpc__Health__V1__HealthCheckResponse, tmk_message_free)

static bool health(const tmk_options *options, tmk_target *target, GError **error)
{

    Grpc__Health__V1__HealthCheckRequest request = GRPC__HEALTH__V1__HEALTH_CHECK_REQUEST__INIT;
    g_autoptr(Grpc__Health__V1__HealthCheckResponse) answer = tmk_target_call(
        target, &grpc__health__v1__health__descriptor, "Check", &request.base, TIMEOUT_NS, error);
    if (answer == NULL) {
        return false;
    }
    if (answer->status == GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__SERVING) {
        g_autoptr(GString) text =
            g_string_new(tmk_format_of(options) == TMK_FORMAT_JSON ? "\"ok\"\n" : "ok\n");
        return tmk_stdout_write(text, error);
    }
    g_autoptr(Telemark__V1__StatusResponse) status =
        tmk_ask_status(tmk_target_client(target, NULL), TIMEOUT_NS, NULL);
    return tmk_fail(error, TMK_UNAVAILABLE, "%s",
                    status != NULL && *status->problem != '\0'
                        ? status->problem
                        : "the collector cannot store; its log says why");
}

static int run(const tmk_options *options)
{
    return tmk_command_run_on_target(options, health);
}

const tmk_command tmk_command_health = {
    .name = "health",
    .summary = "Exit with 0 if the collector can store, or else say why not",
    .description = "It runs no query, so it suits a container's health check.",
    .run = run,
};
