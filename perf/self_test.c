#include "perf/self_test.h"

#include "perf/task.h"

#include <inttypes.h>

/* Wide enough for any CPU, compiler and sanitizer. In the order of the list below. */
static const struct {
    const char *what;
    double least, most; /* For each turn of the loop. */
} bounds[] = {{"instructions", 1, 1000}, {"cycles", 0.05, 10000}};

#define TESTED_EVENTS "instructions:u,cycles:u"

static void spin(void)
{
    for (unsigned i = 0; i < TMK_PERF_SELF_TEST_LOOPS; i++) {
        __asm__ volatile("" : "+r"(i));
    }
}

static bool count_a_loop(const tmk_perf_kernel *kernel, GError **error)
{
    g_autoptr(tmk_perf_events) events = tmk_perf_events_parse(kernel, TESTED_EVENTS, NULL);
    g_autoptr(tmk_perf_task) task = tmk_perf_task_open(kernel, events, TMK_PERF_SELF);
    spin();
    tmk_perf_total totals[G_N_ELEMENTS(bounds)];
    GError *problems[G_N_ELEMENTS(bounds)] = {0};
    tmk_perf_task_read(task, totals, problems);
    for (size_t i = 0; i < G_N_ELEMENTS(bounds); i++) {
        g_clear_error(&problems[i]);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(bounds); i++) {
        double each = (double)totals[i].count / TMK_PERF_SELF_TEST_LOOPS;
        bool conclusive = totals[i].counted && totals[i].coverage > 0.5;
        if (conclusive && (each < bounds[i].least || each > bounds[i].most)) {
            return tmk_fail(error, TMK_NOT_FOUND,
                            "the PMU failed its self-test, counting %" PRIu64 " %s in a loop of %d "
                            "turns; update the hypervisor or mend its virtual PMU",
                            totals[i].count, bounds[i].what, TMK_PERF_SELF_TEST_LOOPS);
        }
    }
    return true;
}

bool tmk_perf_self_test(const tmk_perf_kernel *kernel, const tmk_perf_events *wanted,
                        GError **error)
{
    for (size_t i = 0; i < wanted->plan_count; i++) {
        if (wanted->plans[i].core) {
            return count_a_loop(kernel, error);
        }
    }
    return true;
}
