#include "base/signals.h"

#include "base/log.h"
#include "base/values.h"

#include <errno.h>
#include <glib-unix.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define SPARE_SIGNALS "USR1, USR2, WINCH, ALRM, a real-time signal or none"

typedef struct {
    const char *use;
    tmk_hook handler;
    void *data;
} claim;

static claim claims[NSIG];
static int descriptor = -1;
static guint watch;

static bool is_spare(int number)
{
    return number == SIGUSR1 || number == SIGUSR2 || number == SIGWINCH || number == SIGALRM ||
           (number >= SIGRTMIN && number <= SIGRTMAX);
}

static bool is_taken(int number)
{
    return number == SIGTERM || number == SIGINT || number == SIGHUP || is_spare(number);
}

bool tmk_check_spare_signal(const char *text, GError **error)
{
    int number;
    return tmk_parse_signal(text, &number, error) &&
           (number == 0 || is_spare(number) ||
            tmk_fail(error, TMK_INVALID_ARGUMENT,
                     "expected a signal that has no other use: " SPARE_SIGNALS));
}

static gboolean dispatch(int source, GIOCondition condition G_GNUC_UNUSED, void *data G_GNUC_UNUSED)
{
    struct signalfd_siginfo info;
    if (read(source, &info, sizeof info) != sizeof info) {
        return G_SOURCE_CONTINUE;
    }
    const claim *owner = &claims[info.ssi_signo];
    if (owner->handler != NULL) {
        owner->handler(owner->data);
    } else if (info.ssi_signo != SIGWINCH) { /* A terminal sends that whenever it is resized. */
        g_autofree char *name = tmk_print_signal((int)info.ssi_signo);
        tmk_log_warn("the signal %s has no use here, and is ignored", name);
    }
    return G_SOURCE_CONTINUE;
}

bool tmk_signals_open(GError **error)
{
    /* A closed log, or a limit on a file's size, is then a failed write and no more. */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    (void)signal(SIGCHLD, SIG_DFL); /* If it was ignored, a child's exit status would be lost. */
    sigset_t taken;
    sigemptyset(&taken);
    for (int number = 1; number < NSIG; number++) {
        if (is_taken(number)) {
            sigaddset(&taken, number);
        }
    }
    pthread_sigmask(SIG_BLOCK, &taken, NULL);
    descriptor = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
    if (descriptor < 0) {
        return tmk_fail(error, TMK_RESOURCE_EXHAUSTED, "cannot watch for signals: %s",
                        g_strerror(errno));
    }
    watch = g_unix_fd_add(descriptor, G_IO_IN, dispatch, NULL);
    return true;
}

void tmk_signals_close(void)
{
    if (descriptor >= 0) {
        g_source_remove(watch);
        close(descriptor);
        descriptor = -1;
    }
    memset(claims, 0, sizeof claims);
}

bool tmk_signals_claim(int number, const char *use, tmk_hook handler, void *data, GError **error)
{
    if (number == 0) {
        return true;
    }
    g_autofree char *name = tmk_print_signal(number);
    if (!is_taken(number)) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "the signal %s cannot be used for %s; choose " SPARE_SIGNALS, name, use);
    }
    if (claims[number].use != NULL) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "the signal %s is wanted both for %s and for %s; give one of them another, "
                        "out of " SPARE_SIGNALS,
                        name, claims[number].use, use);
    }
    claims[number] = (claim){use, handler, data};
    return true;
}
