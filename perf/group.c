#include "perf/group.h"

#include <errno.h>

/* A read is refused for a moment while a child that inherited the group exits. */
enum {
    READ_ATTEMPTS = 100,
    READ_RETRY_US = 100
};

static struct perf_event_attr make_attr(const tmk_perf_member *member, tmk_perf_target target)
{
    struct perf_event_attr attr = member->attr;
    attr.size = sizeof attr;
    attr.read_format =
        PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attr.inherit = target.children;
    if (target.user_only && !attr.exclude_user && !attr.exclude_kernel && !attr.exclude_hv) {
        attr.exclude_kernel = 1;
        attr.exclude_hv = 1;
    }
    return attr;
}

bool tmk_perf_names_a_pmu(const struct perf_event_attr *attr)
{
    return (attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE) &&
           attr->config > PERF_HW_EVENT_MASK;
}

static int open_attr(const tmk_perf_kernel *kernel, struct perf_event_attr attr,
                     tmk_perf_target target, int leader_fd)
{
    /* The others follow their leader, which waits until the group is whole. Arm sees that a group
     * is too large only if its leader is enabled by an exec, which a CPU's event never is. */
    attr.disabled = attr.enable_on_exec = leader_fd < 0;
    int fd = kernel->calls->open(kernel->data, &attr, target.cpu, leader_fd);

    /* Arm kernels before 6.6 refuse a PMU in a generic event, and pick the CPU's own without. */
    if (fd == -ENOENT && target.cpu >= 0 && tmk_perf_names_a_pmu(&attr)) {
        attr.config &= PERF_HW_EVENT_MASK;
        fd = kernel->calls->open(kernel->data, &attr, target.cpu, leader_fd);
    }
    /* Apple's cores cannot count in guests. */
    if (fd == -EOPNOTSUPP && !attr.exclude_guest && !attr.exclude_host) {
        attr.exclude_guest = 1;
        fd = kernel->calls->open(kernel->data, &attr, target.cpu, leader_fd);
    }
    return fd;
}

static int open_member(const tmk_perf_group *group, size_t member, tmk_perf_target target)
{
    const tmk_perf_kernel *kernel = group->kernel;
    struct perf_event_attr attr = make_attr(&group->plan->members[member], target);
    int fd = open_attr(kernel, attr, target, group->leader_fd);
    if ((fd == -EINVAL || fd == -ENOSPC) && group->leader_fd >= 0) {
        int alone = open_attr(kernel, attr, target, -1);
        if (alone >= 0) {
            kernel->calls->close(kernel->data, alone);
            return -TMK_PERF_NO_ROOM;
        }
    }
    return fd;
}

static void close_members(tmk_perf_group *group, int reason)
{
    for (size_t i = group->plan->member_count; i-- > 0;) {
        if (group->fds[i] >= 0) {
            group->kernel->calls->close(group->kernel->data, group->fds[i]);
            group->fds[i] = -reason;
        }
    }
    group->leader_fd = -1;
    group->open_count = 0;
}

void tmk_perf_group_open(tmk_perf_group *group, const tmk_perf_kernel *kernel,
                         const tmk_perf_plan *plan, tmk_perf_target target)
{
    *group = (tmk_perf_group){.kernel = kernel, .plan = plan, .leader_fd = -1};
    for (size_t i = 0; i < plan->member_count; i++) {
        group->fds[i] = open_member(group, i, target);
        if (group->fds[i] >= 0 && group->open_count++ == 0) {
            group->leader_fd = group->fds[i];
        }
    }
    if (group->leader_fd >= 0 && !target.children) {
        int result = kernel->calls->enable(kernel->data, group->leader_fd);
        if (result < 0) {
            close_members(group, -result);
        }
    }
}

void tmk_perf_group_close(tmk_perf_group *group)
{
    close_members(group, EBADF);
}

bool tmk_perf_group_read(const tmk_perf_group *group, tmk_perf_reading *reading)
{
    if (group->leader_fd < 0) {
        return false;
    }
    struct {
        uint64_t member_count, enabled_ns, running_ns, counts[TMK_PERF_MAX_GROUP];
    } raw;
    const tmk_perf_kernel *kernel = group->kernel;
    ssize_t size;
    for (int attempt = 1;; attempt++) {
        size = kernel->calls->read(kernel->data, group->leader_fd, &raw, sizeof raw);
        if (size != -ECHILD || attempt == READ_ATTEMPTS) {
            break;
        }
        g_usleep(READ_RETRY_US);
    }
    if (size != (ssize_t)((3 + group->open_count) * sizeof(uint64_t))) {
        return false;
    }
    reading->enabled_ns = raw.enabled_ns;
    reading->running_ns = raw.running_ns;
    for (size_t i = 0, next = 0; i < group->plan->member_count; i++) {
        reading->counts[i] = group->fds[i] >= 0 ? raw.counts[next++] : 0;
    }
    return true;
}

uint64_t tmk_perf_scale(uint64_t count, uint64_t enabled_ns, uint64_t running_ns)
{
    if (running_ns >= enabled_ns) {
        return count;
    }
    unsigned __int128 scaled =
        ((unsigned __int128)count * enabled_ns + running_ns / 2) / running_ns;
    return (uint64_t)MIN(scaled, INT64_MAX);
}
