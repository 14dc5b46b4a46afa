#include "sdk/connection.h"

#include "sdk/categories.h"
#include "sdk/clock.h"
#include "sdk/descriptor.h"
#include "sdk/handshake.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>

enum {
    RETRY_NS = 250 * 1000 * 1000,
    WAKE_PAUSE_NS = 10 * 1000 * 1000,
    CHECK_MS = 1000 /* How soon it notices that the program closed the socket. */
};

_Static_assert((int)TMK_HANDSHAKE_RULES_BYTES <= (int)SDK_RULES_BYTES, "the rules must fit");

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t stop_asked = PTHREAD_COND_INITIALIZER;

static struct {
    char path[TMK_SOCKET_PATH_BYTES];
    bool path_is_default, running, up, has_rules;
    sdk_descriptor buffer, socket;
    pthread_t thread;
    int64_t next_wake_ns;
} connection;

static bool peer_is_us_or_root(int socket)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == 0 || peer.uid == geteuid());
}

static bool offer_at(const char *path, bool check_peer)
{
    int candidate = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (candidate < 0) {
        return false;
    }
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    sdk_copy_text(address.sun_path, path, sizeof address.sun_path);
    if (connect(candidate, (struct sockaddr *)&address, sizeof address) != 0 ||
        (check_peer && !peer_is_us_or_root(candidate)) ||
        !tmk_handshake_send_hello(candidate, connection.buffer.number)) {
        close(candidate);
        return false;
    }
    connection.socket = sdk_descriptor_keep(candidate);
    SDK_STORE(connection.up, true);
    return true;
}

static void offer(void)
{
    if (connection.socket.held || !sdk_descriptor_is_ours(&connection.buffer)) {
        return;
    }
    /* A user's default may be under /tmp, where anybody could be listening. */
    bool has_fallback =
        connection.path_is_default && strcmp(connection.path, TMK_SYSTEM_SOCKET) != 0;
    if (!offer_at(connection.path, has_fallback) && has_fallback) {
        offer_at(TMK_SYSTEM_SOCKET, false);
    }
}

static void hang_up(void)
{
    SDK_STORE(connection.up, false);
    sdk_descriptor_close(&connection.socket);
    if (connection.has_rules) { /* Nobody would be left to undo them. */
        tmk_sdk_categories_overrule("");
        connection.has_rules = false;
    }
}

/* Waits, without the lock, for the agent to speak or go. */
static bool stays_connected(void)
{
    struct pollfd watched = {.fd = connection.socket.number, .events = POLLIN};
    pthread_mutex_unlock(&lock);
    poll(&watched, 1, CHECK_MS);
    pthread_mutex_lock(&lock);
    if (!sdk_descriptor_is_ours(&connection.socket)) {
        return false;
    }
    char rules[TMK_HANDSHAKE_RULES_BYTES];
    tmk_handshake_message message = tmk_handshake_receive_rules(watched.fd, rules);
    if (message == TMK_HANDSHAKE_RULES) {
        tmk_sdk_categories_overrule(rules);
        connection.has_rules = true;
    }
    return message != TMK_HANDSHAKE_CLOSED;
}

static void *keep_connected(void *unused)
{
    pthread_setname_np(pthread_self(), "telemark");
    pthread_mutex_lock(&lock);
    while (connection.running) {
        if (connection.socket.held && stays_connected()) {
            continue;
        }
        hang_up();
        if (connection.running) {
            int64_t until = sdk_read_clock(CLOCK_MONOTONIC) + RETRY_NS;
            struct timespec deadline = {until / 1000000000, until % 1000000000};
            pthread_cond_clockwait(&stop_asked, &lock, CLOCK_MONOTONIC, &deadline);
            offer(); /* Also when stopping: an agent that has just come gets the buffer. */
        }
    }
    pthread_mutex_unlock(&lock);
    return unused;
}

/* The program's signals must go to its own threads. */
static int start_thread(void)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&connection.thread, NULL, keep_connected, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return -failure;
}

static void close_all(void)
{
    connection.running = false;
    hang_up();
    sdk_descriptor_close(&connection.buffer);
}

int tmk_sdk_connection_start(const char *path, int buffer)
{
    pthread_mutex_lock(&lock);
    connection.path_is_default = path[0] == '\0';
    if (connection.path_is_default) {
        tmk_handshake_default_path(connection.path);
    } else {
        sdk_copy_text(connection.path, path, sizeof connection.path);
    }
    connection.buffer = sdk_descriptor_keep(buffer);
    connection.running = true;
    int failure = start_thread();
    if (failure == 0) {
        offer();
    } else {
        close_all();
    }
    pthread_mutex_unlock(&lock);
    return failure;
}

void tmk_sdk_connection_stop(void)
{
    pthread_mutex_lock(&lock);
    if (connection.running) {
        connection.running = false;
        if (sdk_descriptor_is_ours(&connection.socket)) {
            shutdown(connection.socket.number, SHUT_RDWR);
        }
        pthread_cond_signal(&stop_asked);
        pthread_mutex_unlock(&lock);
        pthread_join(connection.thread, NULL);
        pthread_mutex_lock(&lock);
        close_all();
    }
    pthread_mutex_unlock(&lock);
}

bool tmk_sdk_connection_is_up(void)
{
    return SDK_LOAD(connection.up);
}

void tmk_sdk_connection_wake(void)
{
    pthread_mutex_lock(&lock);
    if (sdk_descriptor_is_ours(&connection.socket)) {
        tmk_handshake_send_wake(connection.socket.number);
    }
    pthread_mutex_unlock(&lock);
}

void tmk_sdk_connection_try_wake(void)
{
    int64_t now_ns = sdk_read_clock(CLOCK_MONOTONIC);
    if (now_ns < SDK_LOAD(connection.next_wake_ns) || pthread_mutex_trylock(&lock) != 0) {
        return;
    }
    int kept_errno = errno;
    int cancellation; /* Sending is a point of cancellation, and the lock is held. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    SDK_STORE(connection.next_wake_ns, now_ns + WAKE_PAUSE_NS);
    if (sdk_descriptor_is_ours(&connection.socket)) {
        tmk_handshake_send_wake(connection.socket.number);
    }
    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(cancellation, NULL);
    errno = kept_errno;
}

void tmk_sdk_connection_before_fork(void)
{
    pthread_mutex_lock(&lock);
}

void tmk_sdk_connection_after_fork(bool in_child)
{
    if (in_child) {
        close_all();
        pthread_cond_init(&stop_asked, NULL); /* Its waiter did not come along. */
    }
    pthread_mutex_unlock(&lock);
}
