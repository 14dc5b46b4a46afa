#include "base/supervisor.h"

#include "base/log.h"

#include <errno.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* Times are monotonic, as the manager's are: a suspend is no silence. */
static struct {
    GMutex lock;
    int64_t timeout_us; /* 0: there is no watchdog. */
    int64_t fed_us;
    GHashTable *pulsed; /* By a thread's name: whether it has since then. */
    bool warned;
} watchdog;

static bool send_datagram(const char *path, const char *message)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strlen(path);
    if (length > sizeof address.sun_path) {
        errno = ENAMETOOLONG;
        return false;
    }
    size_t skip = *path == '@'; /* An abstract name starts with a NUL. */
    memcpy(address.sun_path + skip, path + skip, length - skip);
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0) {
        return false;
    }
    bool sent = sendto(fd, message, strlen(message), MSG_NOSIGNAL, (struct sockaddr *)&address,
                       (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length)) >= 0;
    int cause = errno;
    close(fd);
    errno = cause;
    return sent;
}

static void notify(const char *message)
{
    const char *path = g_getenv("NOTIFY_SOCKET");
    if (path != NULL && *path != '\0' && !send_datagram(path, message)) {
        tmk_log_warn("cannot send %s to the service manager at '%s' (NOTIFY_SOCKET): %s", message,
                     path, g_strerror(errno));
    }
}

static int64_t number_in(const char *variable, int64_t otherwise)
{
    const char *text = g_getenv(variable);
    gint64 number;
    return text != NULL && g_ascii_string_to_signed(text, 10, 0, INT64_MAX, &number, NULL)
               ? number
               : otherwise;
}

void tmk_supervisor_ready(void)
{
    bool is_ours = number_in("WATCHDOG_PID", getpid()) == getpid();
    g_mutex_lock(&watchdog.lock);
    watchdog.timeout_us = is_ours ? number_in("WATCHDOG_USEC", 0) : 0;
    watchdog.fed_us = g_get_monotonic_time();
    g_mutex_unlock(&watchdog.lock);
    notify("READY=1");
}

void tmk_supervisor_stopping(void)
{
    notify("STOPPING=1");
}

void tmk_supervisor_pulse(const char *thread)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&watchdog.lock);
    if (watchdog.pulsed == NULL) {
        watchdog.pulsed = g_hash_table_new(g_str_hash, g_str_equal);
    }
    g_hash_table_insert(watchdog.pulsed, (void *)thread, GINT_TO_POINTER(true));
}

/* Gives a thread that has not pulsed. If there is none, all must pulse afresh. */
static const char *call_roll(void)
{
    if (watchdog.pulsed == NULL) {
        return NULL;
    }
    GHashTableIter threads;
    void *name, *has_pulsed;
    g_hash_table_iter_init(&threads, watchdog.pulsed);
    while (g_hash_table_iter_next(&threads, &name, &has_pulsed)) {
        if (has_pulsed == NULL) {
            return name;
        }
    }
    g_hash_table_iter_init(&threads, watchdog.pulsed);
    while (g_hash_table_iter_next(&threads, NULL, NULL)) {
        g_hash_table_iter_replace(&threads, NULL);
    }
    return NULL;
}

void tmk_supervisor_tick(void)
{
    g_mutex_lock(&watchdog.lock);
    int64_t now_us = g_get_monotonic_time();
    int64_t hungry_us = now_us - watchdog.fed_us;
    bool is_due = watchdog.timeout_us != 0 && hungry_us >= watchdog.timeout_us / 8;
    const char *stuck = is_due ? call_roll() : NULL;
    bool warns = stuck != NULL && !watchdog.warned && hungry_us > watchdog.timeout_us / 2;
    bool feeds = is_due && stuck == NULL;
    watchdog.warned = warns || (watchdog.warned && !feeds);
    watchdog.fed_us = feeds ? now_us : watchdog.fed_us;
    g_mutex_unlock(&watchdog.lock);

    if (feeds) {
        notify("WATCHDOG=1");
    } else if (warns) {
        tmk_log_error("the thread '%s' is stuck; unless it goes on, the service manager's watchdog "
                      "ends this process",
                      stuck);
    }
}
