#include "sdk/measure.h"

#include "sdk/clock.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

/* In the order of the TMK_MEASURE_ bits. */
enum {
    CYCLES,
    INSTRUCTIONS,
    FAULTS,
    CPU_TIME,
    PREEMPTIONS,
    WAITS,
    IO
};

static const char *const keys[SDK_MEASURES] = {
    "cycles", "instructions", "page_faults", "cpu_time_ns", "preemptions", "waits", "io_bytes"};

/* Pinned, so that it counts all of the time or cannot be read: a span is too short to scale. */
static void open_event(sdk_meter *meter, int which)
{
    struct perf_event_attr attributes = {.type = PERF_TYPE_HARDWARE,
                                         .size = sizeof attributes,
                                         .config = which == CYCLES ? PERF_COUNT_HW_CPU_CYCLES
                                                                   : PERF_COUNT_HW_INSTRUCTIONS,
                                         .pinned = 1,
                                         .exclude_kernel = 1,
                                         .exclude_hv = 1};
    meter->tried[which] = true;
    int event = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (event >= 0) {
        meter->events[which] = sdk_descriptor_keep(event);
        ioctl(meter->events[which].number, PERF_EVENT_IOC_ID, &meter->event_ids[which]);
    }
}

/* Events share their inode with every eventfd and epoll, so only the id tells ours. */
static bool has_event(const sdk_meter *meter, int which)
{
    uint64_t id = 0;
    return sdk_descriptor_is_ours(&meter->events[which]) &&
           ioctl(meter->events[which].number, PERF_EVENT_IOC_ID, &id) == 0 &&
           id == meter->event_ids[which];
}

static bool read_one(sdk_meter *meter, int which, uint64_t *value)
{
    if (which == CPU_TIME) {
        *value = (uint64_t)sdk_read_clock(CLOCK_THREAD_CPUTIME_ID);
        return true;
    }
    if (!meter->tried[which]) {
        open_event(meter, which);
    }
    return has_event(meter, which) &&
           read(meter->events[which].number, value, sizeof *value) == sizeof *value;
}

/* One system call gives all of these. */
#define FROM_USAGE (1U << FAULTS | 1U << PREEMPTIONS | 1U << WAITS | 1U << IO)

static bool read_usage(uint64_t values[SDK_MEASURES])
{
    struct rusage usage = {0};
    bool known = getrusage(RUSAGE_THREAD, &usage) == 0;
    values[FAULTS] = (uint64_t)(usage.ru_minflt + usage.ru_majflt);
    values[PREEMPTIONS] = (uint64_t)usage.ru_nivcsw;
    values[WAITS] = (uint64_t)usage.ru_nvcsw;
    values[IO] = (uint64_t)(usage.ru_inblock + usage.ru_oublock) * 512;
    return known;
}

uint32_t tmk_sdk_meter_read(sdk_meter *meter, uint32_t wanted, uint64_t values[SDK_MEASURES])
{
    int saved_errno = errno;
    uint32_t got = (wanted & FROM_USAGE) != 0 && read_usage(values) ? wanted & FROM_USAGE : 0;
    for (int which = 0; which < SDK_MEASURES; which++) {
        if (((wanted & ~FROM_USAGE) >> which & 1) != 0 && read_one(meter, which, &values[which])) {
            got |= 1U << which;
        }
    }
    errno = saved_errno;
    return got;
}

size_t tmk_sdk_meter_since(sdk_meter *meter, uint32_t wanted, const uint64_t start[SDK_MEASURES],
                           tmk_arg args[SDK_MEASURES])
{
    uint64_t now[SDK_MEASURES] = {0};
    uint32_t got = tmk_sdk_meter_read(meter, wanted, now);
    size_t count = 0;
    for (int which = 0; which < SDK_MEASURES; which++) {
        if ((got >> which & 1) != 0) {
            args[count++] = tmk_arg_uint(keys[which], now[which] - start[which]);
        }
    }
    return count;
}

void tmk_sdk_meter_close(sdk_meter *meter)
{
    for (int which = 0; which < SDK_HARDWARE_MEASURES; which++) {
        if (has_event(meter, which)) {
            close(meter->events[which].number);
        }
    }
    *meter = (sdk_meter){0};
}
