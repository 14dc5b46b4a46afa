#include "tests/unit/perf/fake.h"

#include "perf/pmu.h"
#include "perf/self_test.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>

size_t fake_count_open(const fake_host *host, int cpu)
{
    size_t count = 0;
    for (int fd = 0; fd < host->next_fd; fd++) {
        count += host->events[fd].open && (cpu < 0 || host->events[fd].cpu == cpu);
    }
    return count;
}

static int open_event(void *data, const struct perf_event_attr *attr, int cpu, int leader)
{
    fake_host *host = data;
    int refusal = host->refuse != NULL ? host->refuse(attr, cpu, leader) : 0;
    if (refusal != 0 || fake_count_open(host, -1) >= host->soft_limit) {
        return refusal != 0 ? -refusal : -EMFILE;
    }
    assert_false(attr->pinned);
    assert_true(host->next_fd < FAKE_MAX_EVENTS);
    int fd = host->next_fd++;
    host->events[fd] =
        (fake_event){.open = true,
                     .enabled = !attr->disabled || (attr->enable_on_exec && attr->inherit),
                     .attr = *attr,
                     .cpu = cpu,
                     .leader = leader < 0 ? fd : leader};
    if (cpu < 0 && !attr->inherit) {
        host->events[fd].count = host->self_test_count;
    }
    return fd;
}

/* As on a real kernel, a moment passes before the first read. */
static int enable_event(void *data, int fd)
{
    fake_event *event = &((fake_host *)data)->events[fd];
    event->enabled = true;
    event->enabled_ns = event->running_ns = 1;
    return 0;
}

static ssize_t read_event(void *data, int leader, void *buffer, size_t size)
{
    const fake_host *host = data;
    uint64_t *words = buffer;
    size_t count = 0;
    assert_true(host->events[leader].open);
    for (int fd = leader; fd < host->next_fd; fd++) {
        const fake_event *event = &host->events[fd];
        if (event->open && event->leader == leader && (fd == leader || !event->dead)) {
            assert_true((4 + count) * sizeof *words <= size);
            words[3 + count++] = event->count;
        }
    }
    words[0] = count;
    words[1] = host->events[leader].enabled_ns;
    words[2] = host->events[leader].running_ns;
    return (ssize_t)((3 + count) * sizeof *words);
}

static void close_event(void *data, int fd)
{
    fake_host *host = data;
    assert_true(host->events[fd].open);
    host->events[fd].open = false;
}

static size_t raise_file_limit(void *data, size_t wanted)
{
    fake_host *host = data;
    host->soft_limit = MAX(host->soft_limit, MIN(wanted, host->hard_limit));
    return host->soft_limit;
}

static const tmk_perf_calls calls = {open_event, enable_event, read_event, close_event,
                                     raise_file_limit};

void fake_advance(fake_host *host, uint64_t milliseconds, double share, uint64_t rate)
{
    for (int fd = 0; fd < host->next_fd; fd++) {
        fake_event *event = &host->events[fd];
        if (event->open && !event->dead && host->events[event->leader].enabled) {
            double ran =
                (double)milliseconds * (event->attr.type == PERF_TYPE_SOFTWARE ? 1 : share);
            event->enabled_ns += milliseconds * 1000000;
            event->running_ns += (uint64_t)(ran * 1000000);
            event->count += (uint64_t)(ran * (double)rate);
        }
    }
}

void fake_unplug(fake_host *host, int cpu)
{
    for (int fd = 0; fd < host->next_fd; fd++) {
        host->events[fd].dead |= host->events[fd].cpu == cpu;
    }
}

void fake_write(fake_host *host, const char *path, const char *text)
{
    g_autofree char *full = g_build_filename(host->root, path, NULL);
    g_autofree char *folder = g_path_get_dirname(full);
    g_autofree char *line = g_strconcat(text, "\n", NULL);
    assert_int_equal(g_mkdir_with_parents(folder, 0700), 0);
    assert_true(g_file_set_contents_full(full, line, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

void fake_pmu_file(fake_host *host, const char *pmu, const char *file, const char *text)
{
    g_autofree char *path = g_build_filename(TMK_PERF_DEVICES, pmu, file, NULL);
    fake_write(host, path, text);
}

void fake_add_cpu_pmu(fake_host *host)
{
    fake_pmu_file(host, "cpu", "type", "4");
    fake_pmu_file(host, "cpu", "format/event", "config:0-7,32-35");
    fake_pmu_file(host, "cpu", "format/umask", "config:8-15");
    fake_pmu_file(host, "cpu", "format/edge", "config:18");
    fake_pmu_file(host, "cpu", "format/ldlat", "config1:0-15");
    fake_pmu_file(host, "cpu", "events/mem-loads", "event=0xcd,umask=0x1,ldlat=3");
    fake_pmu_file(host, "cpu", "events/needy", "event=0x1,umask=?");
}

void fake_make_hybrid(fake_host *host)
{
    fake_pmu_file(host, "cpu_core", "type", "4");
    fake_pmu_file(host, "cpu_core", "cpus", "0");
    fake_pmu_file(host, "cpu_atom", "type", "10");
    fake_pmu_file(host, "cpu_atom", "cpus", "1");
}

void fake_add_memory_controllers(fake_host *host)
{
    for (int i = 0; i < 2; i++) {
        const char *pmu = i == 0 ? "uncore_imc_0" : "uncore_imc_1";
        fake_pmu_file(host, pmu, "type", i == 0 ? "20" : "21");
        fake_pmu_file(host, pmu, "cpumask", "1");
        fake_pmu_file(host, pmu, "format/event", "config:0-7");
        fake_pmu_file(host, pmu, "events/cas_count_read", "event=0x04");
        fake_pmu_file(host, pmu, "events/cas_count_read.scale", "6.103515625e-5");
        fake_pmu_file(host, pmu, "events/cas_count_read.unit", "MiB");
    }
}

int fake_setup(void **state)
{
    fake_host *host = g_new0(fake_host, 1);
    host->root = g_dir_make_tmp("tmk-perf-XXXXXX", NULL);
    host->kernel = (tmk_perf_kernel){host->root, &calls, host};
    host->soft_limit = host->hard_limit = 1024;
    host->self_test_count = UINT64_C(2) * TMK_PERF_SELF_TEST_LOOPS;
    fake_write(host, "sys/devices/system/cpu/online", "0-1");
    fake_write(host, "proc/sys/kernel/perf_event_paranoid", "2");
    fake_pmu_file(host, "software", "type", "1");
    *state = host;
    return 0;
}

static int remove_file(const char *path, G_GNUC_UNUSED const struct stat *status,
                       G_GNUC_UNUSED int kind, G_GNUC_UNUSED struct FTW *walk)
{
    return remove(path);
}

int fake_teardown(void **state)
{
    fake_host *host = *state;
    size_t leaked = fake_count_open(host, -1);
    nftw(host->root, remove_file, 16, FTW_DEPTH | FTW_PHYS);
    g_free(host->root);
    g_free(host);
    return leaked == 0 ? 0 : -1;
}
