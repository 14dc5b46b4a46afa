#include "query/cli/daemon.h"

#include "base/clock.h"
#include "query/cli/interrupt.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define STOP_PATIENCE_NS TMK_MINUTE
#define STOP_POLL_NS (20 * TMK_MS)

/* Runs in the child, just before exec. */
static void detach(void *parent_pid)
{
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != GPOINTER_TO_INT(parent_pid)) {
        _exit(1);
    }
}

bool tmk_daemon_start(tmk_daemon *daemon, const char *const *arguments, GError **error)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", error);
    if (self == NULL) {
        return false;
    }
    g_autofree char *folder = g_path_get_dirname(self);
    g_autofree char *path = g_build_filename(folder, daemon->name, NULL);
    if (!g_file_test(path, G_FILE_TEST_IS_EXECUTABLE)) {
        return tmk_fail(error, TMK_NOT_FOUND,
                        "there is no program '%s'; install it beside telemark", path);
    }
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, path);
    g_strv_builder_addv(builder, (const char **)arguments);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    return g_spawn_async(NULL, argv, NULL, G_SPAWN_DO_NOT_REAP_CHILD, detach,
                         GINT_TO_POINTER(getpid()), &daemon->pid, error);
}

static bool is_running(tmk_daemon *daemon)
{
    if (daemon->pid != 0 && waitpid(daemon->pid, &daemon->wait_status, WNOHANG) != 0) {
        daemon->pid = 0;
    }
    return daemon->pid != 0;
}

static bool fail_with_its_end(const tmk_daemon *daemon, GError **error)
{
    if (WIFSIGNALED(daemon->wait_status)) {
        return tmk_fail(error, TMK_ABORTED, "%s ended by a signal (%s)", daemon->name,
                        g_strsignal(WTERMSIG(daemon->wait_status)));
    }
    return tmk_fail(error, TMK_ABORTED, "%s exited with status %d", daemon->name,
                    WEXITSTATUS(daemon->wait_status));
}

bool tmk_daemon_check(tmk_daemon *daemon, GError **error)
{
    return is_running(daemon) || fail_with_its_end(daemon, error);
}

bool tmk_daemon_stop(tmk_daemon *daemon, GError **error)
{
    if (!is_running(daemon)) {
        return true;
    }
    kill(daemon->pid, SIGTERM);
    int64_t deadline_ns = tmk_clock_boot_ns() + STOP_PATIENCE_NS;
    while (is_running(daemon)) {
        if (tmk_interrupt_is_set() || tmk_clock_boot_ns() > deadline_ns) {
            kill(daemon->pid, SIGKILL);
        }
        usleep(STOP_POLL_NS / TMK_US);
    }
    return daemon->wait_status == 0 || fail_with_its_end(daemon, error);
}
