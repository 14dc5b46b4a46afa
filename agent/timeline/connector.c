#include "agent/timeline/connector.h"

#include "agent/timeline/processes.h"
#include "base/clock.h"

#include <errno.h>
#include <linux/cn_proc.h>
#include <linux/connector.h>
#include <linux/netlink.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum {
    BUFFER_BYTES = 4 << 20, /* The kernel charges about 1 KB for an event, while it is queued. */
    EVENT_OFFSET = NLMSG_HDRLEN + sizeof(struct cn_msg),
    MAX_EVENTS_PER_READ = 1 << 16
};

/* Newer kernel headers moved these out of the struct; their values are the kernel's ABI. */
enum {
    FORK = 0x1,
    EXEC = 0x2,
    COMM = 0x200
};
#define EXIT 0x80000000U

struct tmk_connector {
    int socket;
    bool listening;
    int64_t suspended_ns;
};

static bool request(const tmk_connector *connector, enum proc_cn_mcast_op operation)
{
    uint8_t message[EVENT_OFFSET + sizeof operation];
    struct nlmsghdr header = {.nlmsg_len = sizeof message, .nlmsg_type = NLMSG_DONE};
    struct cn_msg address = {.id = {CN_IDX_PROC, CN_VAL_PROC}, .len = sizeof operation};
    memcpy(message, &header, sizeof header);
    memcpy(message + NLMSG_HDRLEN, &address, sizeof address);
    memcpy(message + EVENT_OFFSET, &operation, sizeof operation);
    return send(connector->socket, message, sizeof message, 0) >= 0;
}

void tmk_connector_close(tmk_connector *connector)
{
    if (connector->listening) {
        request(connector, PROC_CN_MCAST_IGNORE);
    }
    if (connector->socket >= 0) {
        close(connector->socket);
    }
    g_free(connector);
}

/* False, with errno set, when there is none. What is not the kernel's own reads as no event. */
static bool receive(const tmk_connector *connector, struct proc_event *event)
{
    uint8_t message[EVENT_OFFSET + sizeof *event] = {0};
    struct sockaddr_nl sender = {0};
    socklen_t sender_size = sizeof sender;
    if (recvfrom(connector->socket, message, sizeof message, 0, (struct sockaddr *)&sender,
                 &sender_size) < 0) {
        return false;
    }
    memcpy(event, message + EVENT_OFFSET, sizeof *event);
    if (sender.nl_pid != 0) {
        memset(event, 0, sizeof *event);
    }
    return true;
}

static void *do_nothing(void *data)
{
    return data;
}

/* In a container's namespaces the kernel takes the request and then says nothing, or speaks of
 * other pids than ours. So start a thread, and see whether it tells of that. */
static bool hears_own_thread(const tmk_connector *connector)
{
    g_thread_join(g_thread_new("probe", do_nothing, NULL));
    struct proc_event event;
    for (int i = 0; i < MAX_EVENTS_PER_READ && receive(connector, &event); i++) {
        if ((uint32_t)event.what == FORK && event.event_data.fork.child_tgid == getpid()) {
            return true;
        }
    }
    return false;
}

static bool subscribe(tmk_connector *connector)
{
    connector->socket =
        socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_CONNECTOR);
    if (connector->socket < 0) {
        return false;
    }
    int size = BUFFER_BYTES;
    if (setsockopt(connector->socket, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof size) != 0) {
        setsockopt(connector->socket, SOL_SOCKET, SO_RCVBUF, &size, sizeof size);
    }
    struct sockaddr_nl address = {.nl_family = AF_NETLINK, .nl_groups = CN_IDX_PROC};
    return bind(connector->socket, (struct sockaddr *)&address, sizeof address) == 0 &&
           request(connector, PROC_CN_MCAST_LISTEN);
}

tmk_connector *tmk_connector_open(GError **error)
{
    g_autoptr(tmk_connector) connector = g_new0(tmk_connector, 1);
    connector->listening = subscribe(connector);
    const char *cause = connector->listening ? "it sends no events" : g_strerror(errno);
    if (!connector->listening || !hears_own_thread(connector)) {
        g_set_error(error, TMK_ERROR, TMK_UNAVAILABLE,
                    "the kernel's process connector is out of reach (%s); run the agent in the "
                    "host's pid, user and network namespaces, as root or with CAP_NET_ADMIN",
                    cause);
        return NULL;
    }
    return g_steal_pointer(&connector);
}

int tmk_connector_fd(const tmk_connector *connector)
{
    return connector->socket;
}

bool tmk_connector_is_roomy(const tmk_connector *connector)
{
    int size = 0;
    socklen_t length = sizeof size;
    getsockopt(connector->socket, SOL_SOCKET, SO_RCVBUF, &size, &length);
    return size >= BUFFER_BYTES;
}

/* False for what does not bear on a process's span. */
static bool translate(const struct proc_event *from, tmk_process_event *to)
{
    switch ((uint32_t)from->what) {
    case FORK:
        to->change = TMK_PROCESS_FORK;
        to->pid = from->event_data.fork.child_tgid;
        to->parent = from->event_data.fork.parent_tgid;
        return from->event_data.fork.child_pid == to->pid;
    case EXEC:
        to->change = TMK_PROCESS_EXEC;
        to->pid = from->event_data.exec.process_tgid;
        return true;
    case COMM:
        to->change = TMK_PROCESS_RENAME;
        to->pid = from->event_data.comm.process_tgid;
        memcpy(to->name, from->event_data.comm.comm, sizeof to->name - 1);
        return from->event_data.comm.process_pid == to->pid;
    case EXIT:
        to->pid = from->event_data.exit.process_tgid;
        to->change = from->event_data.exit.process_pid == to->pid ? TMK_PROCESS_EXIT
                                                                  : TMK_PROCESS_THREAD_EXIT;
        to->status = (int)from->event_data.exit.exit_code;
        return true;
    default:
        return false;
    }
}

/* Events carry CLOCK_MONOTONIC, which falls behind the boot clock by each suspend. A reading of
 * that difference can only be too small, so the largest so far is the best. */
static void measure_suspension(tmk_connector *connector)
{
    int64_t boot_ns = tmk_clock_boot_ns();
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t behind_ns = boot_ns - (now.tv_sec * TMK_SECOND + now.tv_nsec);
    connector->suspended_ns = MAX(connector->suspended_ns, behind_ns);
}

bool tmk_connector_read(tmk_connector *connector, GArray *events)
{
    measure_suspension(connector);
    bool complete = true;
    for (int i = 0; i < MAX_EVENTS_PER_READ; i++) {
        struct proc_event raw;
        if (!receive(connector, &raw)) {
            if (errno != ENOBUFS) {
                break;
            }
            complete = false;
            continue;
        }
        tmk_process_event event = {.ts = (int64_t)raw.timestamp_ns + connector->suspended_ns};
        if (translate(&raw, &event)) {
            g_array_append_val(events, event);
        }
    }
    return complete;
}
