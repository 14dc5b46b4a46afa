/* The init of an emulated arm64 machine. It runs the agent's perf source, through its sampler, over
 * a loop whose instructions are known, and prints a verdict for tests/qemu/run. */
#include "agent/sources/perf.h"
#include "agent/sources/sampler.h"
#include "base/clock.h"

#include <inttypes.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <unistd.h>

#define TOLERANCE 0.001
#define INSTRUCTIONS "instructions:u"
/* With it, twelve events for the six general counters. */
#define RIVALS                                                                                     \
    "r8:u,r08:u,r008:u,r0008:u,r00008:u,r000008:u,r0000008:u,r00000008:u,r000000008:u,"            \
    "r0000000008:u,r00000000008:u"

enum {
    INTERVALS = 4,
    TURNS = 250000000,
    INSTRUCTIONS_PER_TURN = 2
};

static tmk_host *host;
static int failures;

static void check(bool passed, const char *what)
{
    printf("%s: %s\n", passed ? "ok" : "FAILED", what);
    failures += !passed;
}

static void spin(uint64_t turns)
{
    __asm__ volatile("1: subs %0, %0, #1\n b.ne 1b" : "+r"(turns) : : "cc");
}

static void move_to(unsigned cpu)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    sched_setaffinity(0, sizeof set, &set);
}

static tmk_sampler *start(const char *events)
{
    const char *const list[] = {events, NULL};
    return tmk_sampler_new(&tmk_source_perf, host,
                           &(tmk_source_settings){.events = events != NULL ? list : NULL});
}

/* NULL if it is absent. */
static const tmk_cell *find(const tmk_frame *frame, const char *tile, const char *stream)
{
    for (size_t t = 0; frame != NULL && t < frame->layout->tile_count; t++) {
        for (size_t s = 0; s < frame->layout->space->stream_count; s++) {
            size_t index = tmk_frame_index(frame, t, s);
            if (strcmp(frame->layout->tiles[t], tile) == 0 && frame->present[index] &&
                strcmp(frame->layout->space->streams[s].name, stream) == 0) {
                return &frame->cells[index];
            }
        }
    }
    return NULL;
}

static tmk_frame *sample(tmk_sampler *sampler)
{
    return tmk_sampler_read(sampler, tmk_clock_boot_ns());
}

/* Gives the mean coverage. */
static double count_loop(tmk_sampler *sampler, const char *tile, const char *title)
{
    int64_t totals[INTERVALS + 1];
    double coverage = 0;
    sample(sampler);
    for (int i = 0; i <= INTERVALS; i++) {
        spin(i == 0 ? TURNS / 5 : TURNS); /* First, time for every group to have had a turn. */
        const tmk_frame *frame = sample(sampler);
        const tmk_cell *total = find(frame, tile, INSTRUCTIONS);
        if (total == NULL) {
            check(false, tmk_sampler_status(sampler)->reason);
            return NAN;
        }
        totals[i] = total->integer;
        coverage += i > 0 ? find(frame, tile, INSTRUCTIONS ".coverage")->real / INTERVALS : 0;
    }
    int64_t expected = (int64_t)INTERVALS * TURNS * INSTRUCTIONS_PER_TURN;
    int64_t counted = totals[INTERVALS] - totals[0];
    double error = (double)(counted - expected) / (double)expected;
    g_autofree char *line =
        g_strdup_printf("%s: %" PRId64 " instructions of %" PRId64 " (%+.4f%%), coverage %.3f",
                        title, counted, expected, 100 * error, coverage);
    check(fabs(error) <= TOLERANCE, line);
    return coverage;
}

static void test_counting(const char *title, const char *events, double least, double most)
{
    g_autoptr(tmk_sampler) sampler = start(events);
    double coverage = count_loop(sampler, "0", title);
    check(least <= coverage && coverage <= most, "its coverage is as expected");
}

static void test_defaults(void)
{
    g_autoptr(tmk_sampler) sampler = start(NULL);
    const tmk_frame *frame = sample(sampler);
    check(find(frame, "0", "cycles") != NULL && find(frame, "0", "page-faults") != NULL,
          "the default events pass the self-test and count");
    check(find(frame, "0", "cache-misses") == NULL &&
              strstr(tmk_sampler_status(sampler)->reason, "cache-misses") != NULL,
          "an event that the PMU lacks is absent, and the status says so");
}

static void test_large_group(void)
{
    g_autoptr(tmk_sampler) sampler = start("{" INSTRUCTIONS "," RIVALS "}");
    sample(sampler);
    check(strstr(tmk_sampler_status(sampler)->reason, "split the group") != NULL,
          "a group that is too large for the PMU is reported");
}

static void set_online(bool online)
{
    FILE *file = fopen("/sys/devices/system/cpu/cpu1/online", "w");
    if (file == NULL || fprintf(file, "%d\n", online) < 0 || fclose(file) != 0) {
        check(false, "CPU 1 can be plugged and unplugged");
    }
}

static bool counts_anew(const tmk_frame *frame)
{
    return find(frame, "1", INSTRUCTIONS) != NULL && frame->tile_flags[1] & TMK_TILE_BASELINE;
}

static void test_hotplug(void)
{
    g_autoptr(tmk_sampler) sampler = start(INSTRUCTIONS ",page-faults,cs");
    check(find(sample(sampler), "1", INSTRUCTIONS) != NULL, "CPU 1 is counted");
    set_online(false);
    const tmk_frame *frame = sample(sampler);
    check(frame != NULL && frame->layout->tile_count == 1, "its series end when it goes");
    set_online(true);
    check(counts_anew(sample(sampler)), "it starts a new baseline when it returns");
    sample(sampler);
    set_online(false);
    set_online(true);
    check(counts_anew(sample(sampler)), "and when it goes and returns between two readings");
    move_to(1);
    count_loop(sampler, "1", "after hotplug");
}

int main(int argc, char **argv)
{
    if (getpid() != 1) {
        (void)fputs("this is a guest's init: run tests/qemu/run\n", stderr);
        return 2;
    }
    mount("proc", "/proc", "proc", 0, NULL);
    mount("sysfs", "/sys", "sysfs", 0, NULL);
    host = tmk_host_new("/");
    move_to(0);
    if (argc > 1 && strcmp(argv[argc - 1], "hotplug") == 0) {
        test_hotplug();
    } else {
        test_defaults();
        test_large_group();
        test_counting("alone", INSTRUCTIONS, 1, 1);
        test_counting("multiplexed", INSTRUCTIONS "," RIVALS, 0.4, 0.6);
    }
    printf("verdict: %s\n", failures == 0 ? "passed" : "failed");
    (void)fflush(stdout);
    return reboot(RB_POWER_OFF);
}
