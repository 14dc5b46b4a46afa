/* telemark-collector: the process around collector.h, or one of its query workers. */
#include "base/log.h"
#include "collector/collector.h"
#include "collector/exposure.h"
#include "collector/worker_channel.h"
#include "collector/worker_main.h"

#include <errno.h>
#include <glib-unix.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

static const tmk_program program = {
    .name = "telemark-collector",
    .summary = "Stores what Telemark's agents publish in one SQLite file, and answers SQL on it.",
    .tables = {tmk_collector_options, tmk_exposure_options},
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

/* Before any thread starts. Gives a descriptor that is readable once we are told to stop. The
 * signals stay blocked, so that a second one does not cut the stop short. */
static int take_over_signals(GError **error)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* A limit on the file's size is then a failed write. */
    signal(SIGCHLD, SIG_DFL); /* If it was ignored, a worker's exit status would be lost. */
    sigset_t stopping;
    sigemptyset(&stopping);
    sigaddset(&stopping, SIGTERM);
    sigaddset(&stopping, SIGINT);
    sigprocmask(SIG_BLOCK, &stopping, NULL);
    int descriptor = signalfd(-1, &stopping, SFD_CLOEXEC);
    if (descriptor < 0) {
        g_set_error(error, TMK_ERROR, TMK_RESOURCE_EXHAUSTED, "cannot watch for signals: %s",
                    g_strerror(errno));
    }
    return descriptor;
}

static gboolean on_signal(int descriptor G_GNUC_UNUSED, GIOCondition condition G_GNUC_UNUSED,
                          void *loop)
{
    g_main_loop_quit(loop);
    return G_SOURCE_REMOVE;
}

static bool serve(const tmk_options *options, GError **error)
{
    g_unsetenv("TELEMARK_TOKEN"); /* A client's, which the query workers must not inherit. */
    raise_descriptor_limit();
    int signals = take_over_signals(error);
    tmk_collector *collector = signals >= 0 ? tmk_collector_start(options, error) : NULL;
    if (collector == NULL) {
        return false;
    }
    g_autoptr(GMainLoop) loop = g_main_loop_new(NULL, FALSE);
    g_unix_fd_add(signals, G_IO_IN, on_signal, loop);
    g_main_loop_run(loop);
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
    return serve(options, &error) ? TMK_EXIT_OK : tmk_log_failure(error);
}
