#include "query/cli/interrupt.h"

#include <signal.h>
#include <stdatomic.h>

static atomic_bool interrupted;
static tmk_engine *_Atomic running_engine;

static void note_signal(int signal_number G_GNUC_UNUSED)
{
    interrupted = true;
    tmk_engine *engine = running_engine;
    if (engine != NULL) {
        tmk_engine_interrupt(engine);
    }
}

void tmk_interrupt_catch(int signal_number)
{
    sigaction(signal_number, &(struct sigaction){.sa_handler = note_signal}, NULL);
}

void tmk_interrupt_catch_all(void)
{
    tmk_interrupt_catch(SIGINT);
    tmk_interrupt_catch(SIGTERM);
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN) {
        tmk_interrupt_catch(SIGHUP);
    }
}

bool tmk_interrupt_is_set(void)
{
    return interrupted;
}

void tmk_interrupt_clear(void)
{
    interrupted = false;
}

bool tmk_interrupt_check(GError **error)
{
    return !interrupted || tmk_fail(error, TMK_CANCELLED, "cancelled");
}

void tmk_interrupt_forward_to(tmk_engine *engine)
{
    running_engine = engine;
}
