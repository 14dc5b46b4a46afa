/* telemark-collector: the process around collector.h, or one of its query workers. */
#include "base/clock.h"
#include "base/controls.h"
#include "base/crash.h"
#include "base/log.h"
#include "base/supervisor.h"
#include "base/tuning_pipe.h"
#include "collector/collector.h"
#include "collector/exposure.h"
#include "collector/forward/forwarders.h"
#include "collector/own_events.h"
#include "collector/settings.h"
#include "collector/worker_channel.h"
#include "collector/worker_main.h"
#include "stats/monitor.h"

#include <sys/resource.h>

static const tmk_program program = {
    .name = "telemark-collector",
    .summary = "Stores what Telemark's agents publish in one SQLite file, and answers SQL on it",
    .tables = {tmk_collector_options, tmk_exposure_options, tmk_forward_options,
               tmk_control_options, tmk_crash_options, tmk_monitor_options},
};

/* Each agent takes a descriptor, and the usual soft limit is 1,024. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static void wait_for_a_stop(tmk_controls *controls)
{
    for (int64_t reminded_ns = tmk_clock_boot_ns(); tmk_controls_wait(controls, TMK_SECOND);) {
        tmk_supervisor_tick();
        if (tmk_clock_boot_ns() - reminded_ns >= 24 * TMK_HOUR) {
            reminded_ns = tmk_clock_boot_ns();
            g_autoptr(tmk_options) options = tmk_controls_options(controls);
            tmk_exposure_remind(options);
        }
    }
}

static bool serve(const tmk_options *options, tmk_controls *controls, GError **error)
{
    /* The query workers must not inherit these. */
    g_unsetenv("TELEMARK_TOKEN");
    g_unsetenv("TELEMARK_REMOTE_WRITE_AUTH");
    g_unsetenv("TELEMARK_CLICKHOUSE_AUTH");
    raise_descriptor_limit();
    g_autofree char *record =
        g_strconcat(tmk_options_text(options, "store"), TMK_CRASH_SUFFIX, NULL);
    if (!tmk_crash_watch(controls, program.name, "", record, error)) {
        return false;
    }
    tmk_collector *collector = tmk_collector_start(options, controls, error);
    if (collector == NULL) {
        return false;
    }
    tmk_tuning_pipe *pipe = tmk_tuning_pipe_open(controls);
    tmk_supervisor_ready();
    wait_for_a_stop(controls);
    g_clear_pointer(&pipe, tmk_tuning_pipe_close);
    tmk_supervisor_stopping();
    tmk_log_info("stopping");
    if (!tmk_collector_stop(collector, error)) {
        g_prefix_error(error, "what was acknowledged is stored, but tidying failed: ");
        return false;
    }
    tmk_log_info("stopped");
    return true;
}

int main(int argc, char **argv)
{
    if (argc == 5 && g_str_equal(argv[1], TMK_WORKER_FLAG)) {
        return tmk_worker_main(argv[2], g_ascii_strtoll(argv[3], NULL, 10),
                               g_ascii_strtoll(argv[4], NULL, 10));
    }
    int status = TMK_EXIT_OK;
    g_autoptr(tmk_options) options = tmk_program_start(&program, argv, &status);
    if (options == NULL) {
        return status;
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(tmk_controls) controls = tmk_controls_new(options, &error);
    if (controls == NULL) {
        return tmk_usage_error(options, "%s", error->message);
    }
    g_autoptr(tmk_monitor) monitor = tmk_monitor_start(options, controls, &error);
    if (monitor == NULL) {
        return tmk_usage_error(options, "%s", error->message);
    }
    bool served = serve(options, controls, &error);
    tmk_monitor_finish(monitor);
    return served ? TMK_EXIT_OK : tmk_log_failure(error);
}
