/* All that this library asks of the kernel: its files, under a root, and a few system calls, which
 * a test can replace to play any PMU.
 *
 * Threads: any. */
#pragma once

#include "base/error.h"

#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/types.h>

/* Calls that fail give minus the errno. */
typedef struct {
    /* With a `cpu` of -1 it counts the calling thread, and otherwise everything on that CPU. */
    int (*open)(void *data, const struct perf_event_attr *attr, int cpu, int leader_fd);
    int (*enable)(void *data, int leader_fd);
    ssize_t (*read)(void *data, int fd, void *buffer, size_t size);
    void (*close)(void *data, int fd);
    /* Raises the soft limit on open files towards `wanted`, and gives the limit now in force. */
    size_t (*raise_file_limit)(void *data, size_t wanted);
} tmk_perf_calls;

extern const tmk_perf_calls tmk_perf_system_calls;

/* It must outlive whatever is opened through it. */
typedef struct {
    const char *root; /* Where proc/ and sys/ are. */
    const tmk_perf_calls *calls;
    void *data; /* For the calls. */
} tmk_perf_kernel;

/* A file's text without the white space around it, or NULL. The caller frees it. */
char *tmk_perf_kernel_read(const tmk_perf_kernel *kernel, const char *path_format, ...)
    G_GNUC_PRINTF(2, 3);

/* Appends the names in a folder, in order, to an array that frees them. A missing one has none. */
void tmk_perf_kernel_list(const tmk_perf_kernel *kernel, const char *path, GPtrArray *names);
