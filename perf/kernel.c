#include "perf/kernel.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static int open_event(G_GNUC_UNUSED void *data, const struct perf_event_attr *attr, int cpu,
                      int leader_fd)
{
    long fd =
        syscall(SYS_perf_event_open, attr, cpu < 0 ? 0 : -1, cpu, leader_fd, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : (int)fd;
}

static int enable_event(G_GNUC_UNUSED void *data, int leader_fd)
{
    return ioctl(leader_fd, PERF_EVENT_IOC_ENABLE, 0) < 0 ? -errno : 0;
}

static ssize_t read_event(G_GNUC_UNUSED void *data, int fd, void *buffer, size_t size)
{
    ssize_t got = read(fd, buffer, size);
    return got < 0 ? -errno : got;
}

static void close_event(G_GNUC_UNUSED void *data, int fd)
{
    close(fd);
}

static size_t raise_file_limit(G_GNUC_UNUSED void *data, size_t wanted)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    struct rlimit raised = {MIN(wanted, limit.rlim_max), limit.rlim_max};
    if (raised.rlim_cur > limit.rlim_cur && setrlimit(RLIMIT_NOFILE, &raised) == 0) {
        return raised.rlim_cur;
    }
    return limit.rlim_cur;
}

const tmk_perf_calls tmk_perf_system_calls = {
    .open = open_event,
    .enable = enable_event,
    .read = read_event,
    .close = close_event,
    .raise_file_limit = raise_file_limit,
};

char *tmk_perf_kernel_read(const tmk_perf_kernel *kernel, const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    g_autofree char *relative = g_strdup_vprintf(path_format, arguments);
    va_end(arguments);

    g_autofree char *path = g_build_filename(kernel->root, relative, NULL);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_strstrip(text) : NULL;
}

static int compare_names(const void *left, const void *right)
{
    return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

void tmk_perf_kernel_list(const tmk_perf_kernel *kernel, const char *path, GPtrArray *names)
{
    g_autofree char *folder = g_build_filename(kernel->root, path, NULL);
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
    for (const char *name; dir != NULL && (name = g_dir_read_name(dir)) != NULL;) {
        g_ptr_array_add(names, g_strdup(name));
    }
    g_ptr_array_sort(names, compare_names);
}
