#include "query/cli/run_child.h"

#include "base/clock.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128
};

static const int passed_on[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};

static bool spawn(const char *const *argv, const sigset_t *mask, tmk_run_child *child,
                  GError **error)
{
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    child->start_ns = tmk_clock_boot_ns();
    int number = posix_spawnp(&child->pid, argv[0], NULL, &attributes, (char **)argv, environ);
    posix_spawnattr_destroy(&attributes);
    if (number == 0) {
        return true;
    }
    child->status = number == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    return tmk_fail(error, tmk_code_from_errno(number), "cannot run '%s': %s; %s", argv[0],
                    g_strerror(number),
                    number == ENOENT ? "check its name and PATH"
                                     : "it must be an executable program, or a script with #!");
}

/* What is typed at the terminal has reached the command already, as one of our process group. */
static bool was_typed(const siginfo_t *info)
{
    return info->si_code == SI_KERNEL && (info->si_signo == SIGINT || info->si_signo == SIGQUIT);
}

static void wait_for(tmk_run_child *child, const sigset_t *signals)
{
    int status = 0;
    while (wait4(child->pid, &status, WNOHANG, &child->usage) == 0) {
        siginfo_t info;
        int number = sigwaitinfo(signals, &info);
        if (number > 0 && number != SIGCHLD && !was_typed(&info)) {
            kill(child->pid, number);
        }
    }
    child->end_ns = tmk_clock_boot_ns();
    child->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    child->status = child->signal != 0 ? EXIT_SIGNAL_BASE + child->signal : WEXITSTATUS(status);
}

bool tmk_run_child_run(const char *const *argv, tmk_run_child *child, GError **error)
{
    *child = (tmk_run_child){0};
    sigset_t signals;
    sigset_t before;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    for (size_t i = 0; i < G_N_ELEMENTS(passed_on); i++) {
        sigaddset(&signals, passed_on[i]);
    }
    /* If it was left ignored, the kernel would throw the exit status away. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigprocmask(SIG_BLOCK, &signals, &before);
    bool started = spawn(argv, &before, child, error);
    if (started) {
        wait_for(child, &signals);
    }
    /* One that the whole process group got may still be pending. It must not cost the span. */
    while (sigtimedwait(&signals, NULL, &(struct timespec){0}) > 0) {
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return started;
}
