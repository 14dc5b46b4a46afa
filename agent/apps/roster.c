#include "agent/apps/roster.h"

#include "agent/apps/listener.h"
#include "agent/sources/sampler.h"
#include "base/clock.h"
#include "recording/recording.h"
#include "sdk/handshake.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MAX_PROGRAMS = 2048,
    MAX_EVENTS = MAX_PROGRAMS + 2,
    MESSAGES_PER_TURN = 16,
    ACCEPTS_PER_TURN = 64
};

#define MAX_BUFFER_BYTES (UINT64_C(8) << 30)
#define HELLO_TIMEOUT_NS (10 * TMK_SECOND)
#define REFUSAL_SHOWN_NS TMK_MINUTE

typedef struct {
    int fd; /* -1 once the program has hung up. */
    struct ucred peer;
    int64_t accepted_ns;
    tmk_app *app; /* NULL until its hello. */
    bool unwanted;
    bool lacks_rules;
} connection;

struct tmk_roster {
    char *path;
    const tmk_app_outlet *outlet;
    int poller, doorbell;
    tmk_listener *listener; /* NULL while it cannot listen. */
    bool accepting, stopped;
    size_t max_programs;
    GPtrArray *connections;
    GQueue apps;
    char *rules;   /* For categories. NULL until there have been any. */
    char *refusal; /* The latest. */
    int64_t refused_ns;
    struct epoll_event events[MAX_EVENTS];
};

static void free_connection(void *data)
{
    connection *one = data;
    g_clear_pointer(&one->app, tmk_app_free);
    if (one->fd >= 0) {
        close(one->fd);
    }
    g_free(one);
}

static bool watch(tmk_roster *roster, int fd, void *owner)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = owner};
    return epoll_ctl(roster->poller, EPOLL_CTL_ADD, fd, &event) == 0;
}

/* Programs may have half of the agent's descriptors. */
static size_t find_max_programs(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = MAX(limit.rlim_cur, MIN(limit.rlim_max, 2 * (rlim_t)MAX_PROGRAMS));
    setrlimit(RLIMIT_NOFILE, &limit);
    return MIN(limit.rlim_cur / 2, MAX_PROGRAMS);
}

tmk_roster *tmk_roster_new(const char *socket_path, const tmk_app_outlet *outlet, int doorbell,
                           GError **error)
{
    tmk_roster *roster = g_new0(tmk_roster, 1);
    roster->path = tmk_listener_path(socket_path);
    roster->outlet = outlet;
    roster->doorbell = doorbell;
    roster->max_programs = find_max_programs();
    roster->connections = g_ptr_array_new_with_free_func(free_connection);
    roster->poller = epoll_create1(EPOLL_CLOEXEC);
    if (roster->poller < 0 || !watch(roster, doorbell, &roster->doorbell)) {
        g_set_error(error, TMK_ERROR, TMK_RESOURCE_EXHAUSTED,
                    "cannot wait for programs: %s; raise the limit on open files",
                    g_strerror(errno));
        g_clear_pointer(&roster, tmk_roster_free);
    }
    return roster;
}

void tmk_roster_free(tmk_roster *roster)
{
    tmk_roster_stop_listening(roster);
    g_clear_pointer(&roster->listener, tmk_listener_close);
    g_queue_clear(&roster->apps);
    g_ptr_array_unref(roster->connections);
    if (roster->poller >= 0) {
        close(roster->poller);
    }
    g_free(roster->refusal);
    g_free(roster->rules);
    g_free(roster->path);
    g_free(roster);
}

static void refuse(tmk_roster *roster, connection *one, const char *why)
{
    g_free(roster->refusal);
    roster->refusal =
        g_strdup_printf("refused pid %d of uid %u: %s", one->peer.pid, one->peer.uid, why);
    roster->refused_ns = tmk_clock_boot_ns();
    one->unwanted = true;
}

/* No user but the agent's own may have more than half of either limit. */
static bool is_within_limits(const tmk_roster *roster, uid_t uid)
{
    uint64_t bytes = 0;
    uint64_t user_bytes = 0;
    size_t user_programs = 0;
    for (guint i = 0; i < roster->connections->len; i++) {
        const connection *one = roster->connections->pdata[i];
        size_t capacity = one->app != NULL ? tmk_app_capacity_bytes(one->app) : 0;
        bytes += capacity;
        user_bytes += one->peer.uid == uid ? capacity : 0;
        user_programs += one->peer.uid == uid;
    }
    return roster->connections->len <= roster->max_programs && bytes < MAX_BUFFER_BYTES &&
           (uid == geteuid() ||
            (user_programs <= roster->max_programs / 2 && user_bytes < MAX_BUFFER_BYTES / 2));
}

static bool admit(tmk_roster *roster, connection *one)
{
    if (!is_within_limits(roster, one->peer.uid)) {
        refuse(roster, one, "there are too many programs, or their buffers are too large");
    }
    return !one->unwanted;
}

/* A program whose socket is full, because it is stopped, is told when the roster is next tended. */
static void tell_rules(const tmk_roster *roster, connection *one)
{
    one->lacks_rules = one->app != NULL && one->fd >= 0 && roster->rules != NULL &&
                       !tmk_handshake_send_rules(one->fd, roster->rules);
}

void tmk_roster_set_categories(tmk_roster *roster, const char *rules)
{
    if (!g_str_equal(rules, roster->rules != NULL ? roster->rules : "")) {
        g_free(roster->rules);
        roster->rules = g_strdup(rules);
        for (guint i = 0; i < roster->connections->len; i++) {
            tell_rules(roster, roster->connections->pdata[i]);
        }
    }
}

static void greet(tmk_roster *roster, connection *one, int buffer)
{
    if (one->app == NULL && admit(roster, one)) {
        const char *why = NULL;
        one->app = tmk_app_attach(buffer, one->peer.pid, roster->outlet, tmk_clock_boot_ns(), &why);
        if (one->app != NULL) {
            g_queue_push_tail(&roster->apps, one->app);
            tell_rules(roster, one);
        } else {
            refuse(roster, one, why);
        }
    }
    close(buffer);
}

static void hang_up(connection *one)
{
    close(one->fd);
    one->fd = -1;
    if (one->app != NULL) {
        tmk_app_hang_up(one->app, tmk_clock_boot_ns());
    } else {
        one->unwanted = true;
    }
}

static void receive(tmk_roster *roster, connection *one)
{
    for (int i = 0; i < MESSAGES_PER_TURN && one->fd >= 0 && !one->unwanted; i++) {
        int buffer;
        tmk_handshake_message message = tmk_handshake_receive(one->fd, &buffer);
        if (message == TMK_HANDSHAKE_NOTHING) {
            return;
        }
        if (message == TMK_HANDSHAKE_HELLO) {
            greet(roster, one, buffer);
        } else if (message == TMK_HANDSHAKE_WAKE && one->app != NULL) {
            tmk_app_wake(one->app);
        } else if (message == TMK_HANDSHAKE_CLOSED || message == TMK_HANDSHAKE_INVALID) {
            hang_up(one);
        }
    }
}

/* False if none was waiting. Out of descriptors, it stops accepting until it is next tended. */
static bool accept_one(tmk_roster *roster)
{
    int fd = accept4(roster->listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0) {
        if (errno != EAGAIN) {
            epoll_ctl(roster->poller, EPOLL_CTL_DEL, roster->listener->fd, NULL);
            roster->accepting = false;
        }
        return false;
    }
    connection *one = g_new(connection, 1);
    *one = (connection){.fd = fd, .accepted_ns = tmk_clock_boot_ns()};
    g_ptr_array_add(roster->connections, one);
    socklen_t size = sizeof one->peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &one->peer, &size) != 0 ||
        !watch(roster, fd, one)) {
        refuse(roster, one, g_strerror(errno));
    } else if (admit(roster, one)) {
        receive(roster, one);
    }
    if (one->unwanted) {
        g_ptr_array_remove_index(roster->connections, roster->connections->len - 1);
    }
    return true;
}

void tmk_roster_sweep(tmk_roster *roster)
{
    for (guint i = roster->connections->len; i-- > 0;) {
        connection *one = roster->connections->pdata[i];
        if (one->app != NULL ? tmk_app_is_finished(one->app) : one->unwanted) {
            g_queue_remove(&roster->apps, one->app);
            g_ptr_array_remove_index_fast(roster->connections, i);
        }
    }
}

static void take_events(tmk_roster *roster, int timeout_ms, size_t max_accepts)
{
    int count = epoll_wait(roster->poller, roster->events, MAX_EVENTS, timeout_ms);
    for (int i = 0; i < count; i++) {
        void *owner = roster->events[i].data.ptr;
        if (owner == &roster->doorbell) {
            eventfd_t rings;
            eventfd_read(roster->doorbell, &rings);
        } else if (owner == roster->listener) {
            for (size_t accepted = 0; accepted < max_accepts && accept_one(roster); accepted++) {
            }
        } else {
            receive(roster, owner);
        }
    }
    if (count > 0) {
        tmk_roster_sweep(roster);
    }
}

void tmk_roster_wait(tmk_roster *roster, int timeout_ms)
{
    take_events(roster, timeout_ms, ACCEPTS_PER_TURN);
}

void tmk_roster_catch_up(tmk_roster *roster)
{
    take_events(roster, 0, roster->max_programs);
}

static void drop_the_mute(tmk_roster *roster, int64_t now_ns)
{
    for (guint i = 0; i < roster->connections->len; i++) {
        connection *one = roster->connections->pdata[i];
        one->unwanted |= one->app == NULL && now_ns - one->accepted_ns > HELLO_TIMEOUT_NS;
    }
    tmk_roster_sweep(roster);
}

static void set_status(const tmk_roster *roster, tmk_source_state state, const char *reason)
{
    tmk_batcher_set_status(roster->outlet->batcher, TMK_SDK_SOURCE, tmk_source_state_name(state),
                           reason);
}

void tmk_roster_tend(tmk_roster *roster, int64_t now_ns)
{
    if (roster->stopped) {
        return;
    }
    drop_the_mute(roster, now_ns);
    for (guint i = 0; i < roster->connections->len; i++) {
        connection *one = roster->connections->pdata[i];
        if (one->lacks_rules) {
            tell_rules(roster, one);
        }
    }
    /* A logout takes $XDG_RUNTIME_DIR with it, and /tmp is cleaned. */
    if (roster->listener != NULL && !tmk_listener_is_reachable(roster->listener)) {
        epoll_ctl(roster->poller, EPOLL_CTL_DEL, roster->listener->fd, NULL);
        g_clear_pointer(&roster->listener, tmk_listener_close);
        roster->accepting = false;
    }
    g_autoptr(GError) error = NULL;
    if (roster->listener == NULL) {
        roster->listener = tmk_listener_open(roster->path, &error);
    }
    if (roster->listener == NULL) {
        set_status(roster, TMK_SOURCE_UNAVAILABLE, error->message);
        return;
    }
    roster->accepting = roster->accepting || watch(roster, roster->listener->fd, roster->listener);
    if (roster->refusal != NULL && now_ns - roster->refused_ns < REFUSAL_SHOWN_NS) {
        set_status(roster, TMK_SOURCE_PARTIAL, roster->refusal);
    } else {
        set_status(roster, TMK_SOURCE_OK, "");
    }
}

void tmk_roster_stop_listening(tmk_roster *roster)
{
    if (roster->listener != NULL && !roster->stopped) {
        tmk_listener_unlink(roster->listener);
    }
    roster->stopped = true;
}

GQueue *tmk_roster_apps(tmk_roster *roster)
{
    return &roster->apps;
}
