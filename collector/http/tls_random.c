/* GnuTLS 3.7 makes a generator for each thread that wants random bytes, and frees none until the
 * program ends. Each HTTPS connection has a thread, so each would leak one. GnuTLS calls this
 * function through the dynamic linker, so ours takes its place and asks the kernel. */
#include <errno.h>
#include <gnutls/crypto.h>
#include <sys/random.h>
#include <unistd.h>

/* The build names this symbol so that the linker takes the file from the archive. */
const char tmk_tls_random_guard = 0;

#if GNUTLS_VERSION_NUMBER < 0x030800
__attribute__((visibility("default"))) int gnutls_rnd(gnutls_rnd_level_t level, void *data,
                                                      size_t len)
{
    (void)level;
    for (size_t filled = 0; filled < len;) {
        ssize_t count = TEMP_FAILURE_RETRY(getrandom((char *)data + filled, len - filled, 0));
        if (count < 0) {
            return GNUTLS_E_RANDOM_FAILED;
        }
        filled += (size_t)count;
    }
    return 0;
}
#endif
