/* bench-events: times a span of libtelemark's and of LTTng-UST's, turn by turn, and prints the
 * quartiles as JSON. An agent and an LTTng session must be recording. */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "tests/bench/tracepoints.h"

#include "base/clock.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <telemark.h>
#include <unistd.h>

enum {
    TURNS = 201,
    ENABLED_SPANS = 20000, /* A turn's spans fit either tracer's buffer. */
    DISABLED_SPANS = 2000000,
    PAUSE_US = 20000,
    PATIENCE_MS = 30000
};

/* Stands for a span's work, across which the compiler can assume nothing. */
#define WORK() __asm__ volatile("" ::: "memory")

static void ours_enabled(int count)
{
    for (int i = 0; i < count; i++) {
        TMK_SPAN("on", "work");
        WORK();
    }
}

static void ours_disabled(int count)
{
    for (int i = 0; i < count; i++) {
        TMK_SPAN("off", "work");
        WORK();
    }
}

static void lttng_enabled(int count)
{
    for (int i = 0; i < count; i++) {
        lttng_ust_tracepoint(bench, on_begin);
        WORK();
        lttng_ust_tracepoint(bench, on_end);
    }
}

static void lttng_disabled(int count)
{
    for (int i = 0; i < count; i++) {
        lttng_ust_tracepoint(bench, off_begin);
        WORK();
        lttng_ust_tracepoint(bench, off_end);
    }
}

/* The least that any tracer could do. */
static void bare_clock(int count)
{
    for (int i = 0; i < 2 * count; i++) {
#ifdef __x86_64__
        (void)__builtin_ia32_rdtsc();
#else
        (void)tmk_clock_boot_ns();
#endif
        WORK();
    }
}

static struct {
    const char *name;
    void (*write_spans)(int count);
    int count;
    double span_ns[TURNS];
} loops[] = {
    {"ours_enabled", ours_enabled, ENABLED_SPANS, {0}},
    {"lttng_enabled", lttng_enabled, ENABLED_SPANS, {0}},
    {"bare_clock", bare_clock, ENABLED_SPANS, {0}},
    {"ours_disabled", ours_disabled, DISABLED_SPANS, {0}},
    {"lttng_disabled", lttng_disabled, DISABLED_SPANS, {0}},
};

static void take_turn(int turn)
{
    for (size_t i = 0; i < sizeof loops / sizeof *loops; i++) {
        int64_t start_ns = tmk_clock_boot_ns();
        loops[i].write_spans(loops[i].count);
        loops[i].span_ns[turn] = (double)(tmk_clock_boot_ns() - start_ns) / loops[i].count;
        usleep(PAUSE_US);
    }
}

static int compare(const void *first, const void *second)
{
    double a = *(const double *)first;
    double b = *(const double *)second;
    return (a > b) - (a < b);
}

int main(void)
{
    tmk_init_args args = TMK_INIT_DEFAULTS;
    args.categories = "-off";
    if (tmk_init(&args) != 0 || tmk_flush(PATIENCE_MS) != 0) {
        errx(1, "no agent is recording");
    }
    if (!lttng_ust_tracepoint_enabled(bench, on_begin)) {
        errx(1, "no LTTng session is recording");
    }
    for (int turn = 0; turn < TURNS; turn++) {
        take_turn(turn);
    }
    if (tmk_flush(PATIENCE_MS) != 0) {
        errx(1, "the agent did not take the last spans");
    }
    printf("{\"spans\": %d", TURNS * ENABLED_SPANS);
    for (size_t i = 0; i < sizeof loops / sizeof *loops; i++) {
        qsort(loops[i].span_ns, TURNS, sizeof(double), compare);
        const double *sorted = loops[i].span_ns;
        printf(", \"%s\": [%f, %f, %f]", loops[i].name, sorted[TURNS / 4], sorted[TURNS / 2],
               sorted[3 * TURNS / 4]);
    }
    puts("}");
    tmk_shutdown();
    return 0;
}
