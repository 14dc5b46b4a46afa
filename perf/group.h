/* One plan, open on one CPU or on the calling thread.
 *
 * Threads: one at a time for each group. Reading another CPU's group interrupts that CPU. */
#pragma once

#include "perf/events.h"

typedef struct {
    int cpu;        /* -1: the calling thread. */
    bool children;  /* Count the programs that the thread starts from now on, and not the thread. */
    bool user_only; /* Leave the kernel out, as a user without privilege must. */
} tmk_perf_target;

/* Totals since the group was opened. The two times differ when groups take turns on the PMU. */
typedef struct {
    uint64_t enabled_ns, running_ns;
    uint64_t counts[TMK_PERF_MAX_GROUP]; /* By member. */
} tmk_perf_reading;

enum {
    TMK_PERF_NO_ROOM = 1000 /* Beside the errnos: it opens alone, but not in its group. */
};

typedef struct {
    const tmk_perf_kernel *kernel;
    const tmk_perf_plan *plan;
    int fds[TMK_PERF_MAX_GROUP]; /* By member: its descriptor, or minus the errno. */
    int leader_fd;               /* Negative if no member opened. */
    size_t open_count;
} tmk_perf_group;

/* Opens the members that the kernel takes, and starts them. */
void tmk_perf_group_open(tmk_perf_group *group, const tmk_perf_kernel *kernel,
                         const tmk_perf_plan *plan, tmk_perf_target target);
void tmk_perf_group_close(tmk_perf_group *group);

/* False if nothing is open, or if the group has fallen apart, as it does when its CPU goes. */
bool tmk_perf_group_read(const tmk_perf_group *group, tmk_perf_reading *reading);

/* Whether it is a generic event for one kind of core. */
bool tmk_perf_names_a_pmu(const struct perf_event_attr *attr);

/* What `count` would have been had the event run all the time. `running_ns` must not be 0. */
uint64_t tmk_perf_scale(uint64_t count, uint64_t enabled_ns, uint64_t running_ns);
