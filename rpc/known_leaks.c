/* What LeakSanitizer passes over: two leaks inside nng that cannot be mended from outside. Only
 * sanitized programs link this.
 *
 * A listener that closes just as a connection is greeted is never freed. Ours close when the
 * program ends. No leak of ours can hide here, since nng lists every listener that is still open.
 *
 * Before 1.6, a message that is sent at the instant when its connection closes is never freed, and
 * nng does not say so. A leak of ours would hide among sent messages, which is why tests/nng/run
 * repeats the tests on a later nng. */
#include "rpc/socket.h"

#define LISTENERS "leak:nng_listener_create\n"
#define SENT_MESSAGES "leak:tmk_rpc_envelope_pack\n"

/* The build names this symbol so that the linker takes the file from the archive. */
const char tmk_rpc_known_leaks_guard = 0;

const char *tmk_rpc_known_leaks(void) __asm__("__lsan_default_suppressions");
__attribute__((visibility("default"))) const char *tmk_rpc_known_leaks(void)
{
    return tmk_rpc_nng_minor_version() < 6 ? LISTENERS SENT_MESSAGES : LISTENERS;
}

const char *tmk_rpc_leak_options(void) __asm__("__lsan_default_options");
__attribute__((visibility("default"))) const char *tmk_rpc_leak_options(void)
{
    return "print_suppressions=0"; /* Tests read a program's stderr. */
}
