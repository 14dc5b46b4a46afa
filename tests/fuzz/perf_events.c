/* A list of perf events, and after it the PMU's files in sysfs that it is resolved by. */
#include "tests/fuzz/fuzz.h"

#include "perf/events.h"

#define PMU "root/" TMK_PERF_DEVICES "/cpu/"
#define FILES "\fconfig:0-7,32-35\fevent=0x3c,edge\f2.5e-3\f0-3,8"

static const char *const paths[] = {PMU "format/event", PMU "events/alias",
                                    PMU "events/alias.scale", PMU "cpus"};

static void start(void)
{
    fuzz_write(PMU "type", "4", -1);
    fuzz_write(PMU "format/edge", "config1:18", -1);
    fuzz_write("root/sys/kernel/tracing/events/sched/sched_switch/id", "7", -1);
    FUZZ_SEED_TEXTS("{cycles,instructions}:u,page-faults:kh" FILES,
                    "L1-dcache-load-misses,r1a8" FILES,
                    "cpu/event=0x3c,edge,config2=1,name=x/u,cpu/alias/,alias" FILES,
                    "sched:sched_switch" FILES);
}

static void run(const uint8_t *data, size_t size)
{
    g_auto(GStrv) parts = fuzz_parts(data, size, 1 + G_N_ELEMENTS(paths));
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        fuzz_write(paths[i], parts[1 + i], -1);
    }
    g_autoptr(GError) error = NULL;
    const tmk_perf_kernel kernel = {.root = "root"};
    g_autoptr(tmk_perf_events) events = tmk_perf_events_parse(&kernel, parts[0], &error);
    if (fuzz_outcome(events != NULL, &error)) {
        g_assert(events->event_count <= TMK_PERF_MAX_EVENTS);
    }
    (void)tmk_perf_cpus_include(parts[G_N_ELEMENTS(paths)], 8);
}

const fuzz_target fuzz_perf_events = {.name = "perf_events", .start = start, .run = run};
