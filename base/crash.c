/* The steps of a crash, in order. */
#include "base/crash_private.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    HALT_SIGNAL = SIGURG, /* It has no other use, so base/signals.h leaves it unblocked. */
    REPORT_SECONDS = 10,
    MAIL_MS = 10000,
    POLL_MS = 20,
    EXIT_NOT_RUN = 127,
    EXIT_SIGNAL_BASE = 128
};

static _Atomic(tmk_crash_plan *) current;
static atomic_bool crashing;
static timer_t deadline; /* Kills a process whose report is stuck on a lock or a full pipe. */

G_GNUC_NORETURN static void halt(int number G_GNUC_UNUSED)
{
    for (;;) {
        pause();
    }
}

static void set_deadline(int seconds)
{
    timer_settime(deadline, 0, &(struct itimerspec){.it_value.tv_sec = seconds}, NULL);
}

/* The others must not go on with memory that may be damaged, while this one waits. */
static void halt_other_threads(void)
{
    sigaction(HALT_SIGNAL, &(struct sigaction){.sa_handler = halt, .sa_flags = SA_ONSTACK}, NULL);
    int folder = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    static _Alignas(struct dirent64) char entries[4096];
    for (ssize_t size; (size = getdents64(folder, entries, sizeof entries)) > 0;) {
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            pid_t thread = 0;
            for (const char *digit = entry->d_name; g_ascii_isdigit(*digit); digit++) {
                thread = thread * 10 + (*digit - '0');
            }
            if (thread > 0 && thread != gettid()) {
                tgkill(getpid(), thread, HALT_SIGNAL);
            }
            at += entry->d_reclen;
        }
    }
    close(folder);
}

static bool is_told_to_stop(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 &&
           (sigismember(&pending, SIGTERM) || sigismember(&pending, SIGINT));
}

/* _Fork runs no fork handlers, and posix_spawn is not async-signal-safe. */
static pid_t spawn(char **command, char **environment, int input)
{
    pid_t child = _Fork();
    if (child == 0) {
        sigset_t none;
        sigemptyset(&none);
        (void)signal(SIGPIPE, SIG_DFL);
        sigprocmask(SIG_SETMASK, &none, NULL);
        dup2(input, STDIN_FILENO);
        close_range(STDERR_FILENO + 1, ~0U, 0);
        execve(command[0], command, environment);
        _exit(EXIT_NOT_RUN);
    }
    return child;
}

static void send_mail(const tmk_crash_plan *plan)
{
    pid_t child = spawn(plan->mailer, plan->environment, tmk_crash_report_mail(plan));
    int status = -1;
    for (int waited_ms = 0; child > 0 && waitpid(child, &status, WNOHANG) == 0;
         waited_ms += POLL_MS) {
        if (waited_ms >= MAIL_MS) {
            kill(child, SIGKILL);
            break;
        }
        poll(NULL, 0, POLL_MS);
    }
    tmk_crash_report_note(status == 0 ? "the crash was mailed\n"
                                      : "the crash was not mailed; check --sendmail-command\n");
}

static void run_debugger(const tmk_crash_plan *plan)
{
    prctl(PR_SET_PTRACER, getpid()); /* Yama then lets our children attach. */
    pid_t child = spawn(plan->debugger, plan->environment, STDIN_FILENO);
    int status = 0;
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    if (child < 0 || (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_NOT_RUN)) {
        tmk_crash_report_note("cannot run the debugger; check --gdb-command\n");
    }
}

static void freeze(const tmk_crash_plan *plan)
{
    bool at_terminal = tcgetpgrp(STDIN_FILENO) == getpgrp();
    tmk_crash_report_note(at_terminal ? "frozen: press Enter for the debugger, or Ctrl-C to end\n"
                                      : "frozen: attach a debugger, and send TERM to end\n");
    struct pollfd keys = {.fd = at_terminal ? STDIN_FILENO : -1, .events = POLLIN};
    while (!is_told_to_stop()) {
        char line[256];
        if (poll(&keys, 1, 5 * POLL_MS) > 0) {
            if (read(STDIN_FILENO, line, sizeof line) > 0) {
                run_debugger(plan);
            }
            return;
        }
    }
}

/* So that the exit status and the core file tell the truth. */
G_GNUC_NORETURN static void die_of(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    (void)signal(number, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    (void)raise(number);
    _exit(EXIT_SIGNAL_BASE + number); /* A container's first process outlives its own signals. */
}

/* With every signal blocked, so that a fault in here ends the process at once. */
G_GNUC_NORETURN static void handle(const siginfo_t *info, const char *logged)
{
    if (atomic_exchange(&crashing, true)) {
        halt(0);
    }
    const tmk_crash_plan *plan = current;
    set_deadline(REPORT_SECONDS);
    tmk_crash_report_cause(plan, info, logged);
    if (plan->backtrace) {
        tmk_crash_report_backtrace(); /* Before the halt: it needs the loader's lock. */
    }
    tmk_crash_report_close(); /* The halt may need its descriptor. */
    halt_other_threads();
    if (plan->mailer != NULL) {
        set_deadline(REPORT_SECONDS + MAIL_MS / 1000);
        send_mail(plan);
    }
    set_deadline(0);
    if (plan->debug) {
        run_debugger(plan);
    } else if (plan->freeze) {
        freeze(plan);
    }
    die_of(info != NULL ? info->si_signo : SIGABRT);
}

/* Before a call that does not return, the sanitizer would take memory and open a file. */
__attribute__((no_sanitize_address)) static void
on_signal(int number G_GNUC_UNUSED, siginfo_t *info, void *context G_GNUC_UNUSED)
{
    handle(info, NULL);
}

void tmk_crash_of_message(const char *message)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    handle(NULL, message);
}

bool tmk_crash_prepare(GError **error)
{
    struct sigevent end = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    if (timer_create(CLOCK_MONOTONIC, &end, &deadline) != 0) {
        return tmk_fail(error, TMK_RESOURCE_EXHAUSTED, "cannot make a timer: %s; check ulimit -i",
                        g_strerror(errno));
    }
    tmk_crash_give_stacks();
    return tmk_crash_report_prepare(error);
}

tmk_crash_plan *tmk_crash_follow(tmk_crash_plan *plan)
{
    tmk_crash_plan *old = atomic_exchange(&current, plan);
    if (crashing) {
        halt(0); /* The handler may be reading the old one. */
    }
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    for (int number = 1; number < NSIG; number++) {
        if (sigismember(&plan->signals, number) == 1) {
            sigaction(number, &action, NULL);
        } else if (old != NULL && sigismember(&old->signals, number) == 1) {
            (void)signal(number, SIG_DFL);
        }
    }
    return old;
}
