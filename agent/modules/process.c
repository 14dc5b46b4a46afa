#include "agent/modules/process.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define CLOSING_NS (300 * TMK_MS)

/* What it prints goes to stderr, so that it cannot spoil the output of --once. A session of its own
 * keeps the terminal's signals from it, and lets its children be killed with it. */
static int spawn(pid_t *pid, const char *const *argv, int socket)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, socket, TMK_MODULE_SOCKET);
    posix_spawn_file_actions_addclosefrom_np(&files, TMK_MODULE_SOCKET + 1);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    g_auto(GStrv) environment = g_environ_unsetenv(g_get_environ(), "TELEMARK_TOKEN");
    int number =
        posix_spawn(pid, "/proc/self/exe", &files, &attributes, (char *const *)argv, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return number;
}

bool tmk_module_process_start(tmk_module_process *process, const char *path, const char *root,
                              GError **error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        return tmk_fail(error, TMK_RESOURCE_EXHAUSTED,
                        "cannot make a socket for it: %s; raise the limit on open files",
                        g_strerror(errno));
    }
    const char *const argv[] = {"telemark-agent", TMK_MODULE_PROCESS_FLAG, path, root, NULL};
    pid_t pid;
    int number = spawn(&pid, argv, ends[1]);
    close(ends[1]);
    if (number != 0) {
        close(ends[0]);
        return tmk_fail(error, TMK_RESOURCE_EXHAUSTED,
                        "cannot start a process for it: %s; check the limits on tasks and memory",
                        g_strerror(number));
    }
    *process = (tmk_module_process){pid, ends[0]};
    return true;
}

/* It is not reaped, so its number cannot yet become another's. */
static bool wait_a_moment(pid_t pid, siginfo_t *end)
{
    int64_t deadline_ns = tmk_clock_boot_ns() + CLOSING_NS;
    while (waitid(P_PID, (id_t)pid, end, WEXITED | WNOHANG | WNOWAIT) == 0 && end->si_pid == 0) {
        if (tmk_clock_boot_ns() > deadline_ns) {
            return false;
        }
        g_usleep(2000);
    }
    return true;
}

char *tmk_module_process_stop(tmk_module_process *process, bool patient)
{
    if (process->pid == 0) {
        return NULL;
    }
    pid_t pid = process->pid;
    close(process->socket);
    *process = (tmk_module_process){0};
    siginfo_t end = {0};
    bool by_itself = wait_a_moment(pid, &end);
    kill(-pid, SIGKILL);
    if (by_itself || patient || wait_a_moment(pid, &end)) {
        while (waitpid(pid, NULL, 0) < 0 && errno == EINTR) {
        }
    }
    if (!by_itself) {
        return NULL;
    }
    return end.si_code == CLD_EXITED ? g_strdup_printf("exited with status %d", end.si_status)
                                     : g_strdup_printf("died of signal %d (%s)", end.si_status,
                                                       g_strsignal(end.si_status));
}
