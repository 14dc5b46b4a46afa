/* A made-up host: a tree of files, and system calls that play its PMUs. */
#pragma once

#include "perf/kernel.h"
#include "tests/unit/unit.h"

enum {
    FAKE_MAX_EVENTS = 4096,
    FAKE_ATOM_TYPE = 10
};

typedef struct {
    bool open, enabled;
    bool dead; /* Its CPU went offline. */
    struct perf_event_attr attr;
    int cpu, leader;
    uint64_t count, enabled_ns, running_ns;
} fake_event;

typedef struct fake_host {
    char *root;
    tmk_perf_kernel kernel;
    fake_event events[FAKE_MAX_EVENTS]; /* By descriptor. */
    int next_fd;
    size_t soft_limit, hard_limit;
    uint64_t self_test_count;
    /* Gives an errno, or 0. Optional. */
    int (*refuse)(const struct perf_event_attr *attr, int cpu, int leader);
} fake_host;

/* It has CPUs 0 and 1, and only the software PMU. */
int fake_setup(void **state);
int fake_teardown(void **state);
#define fake_test(test) cmocka_unit_test_setup_teardown(test, fake_setup, fake_teardown)

void fake_write(fake_host *host, const char *path, const char *text);
void fake_pmu_file(fake_host *host, const char *pmu, const char *file, const char *text);
void fake_add_cpu_pmu(fake_host *host);

/* CPU 0 is cpu_core, and CPU 1 cpu_atom. */
void fake_make_hybrid(fake_host *host);

/* Uncore PMUs that are read on CPU 1, with the event cas_count_read. */
void fake_add_memory_controllers(fake_host *host);

/* Time passes. Software events run throughout and the others for `share` of it. Each counts `rate`
 * a millisecond while it runs. */
void fake_advance(fake_host *host, uint64_t milliseconds, double share, uint64_t rate);

void fake_unplug(fake_host *host, int cpu);

/* The open events, on one CPU or with -1 on all. */
size_t fake_count_open(const fake_host *host, int cpu);
