/* Where each CPU's time went. proc/stat lists only the CPUs that are online. */
#include "agent/sources/fields.h"
#include "agent/sources/scan.h"
#include "base/clock.h"

/* The file counts in USER_HZ, which is 100 on x86-64 and arm64 whatever the kernel's own tick. */
#define TIME(name, ...)                                                                            \
    TMK_TOTAL(NULL, name, "ns", __VA_ARGS__, .scale = 10 * TMK_MS, .max_rate = TMK_SECOND)

/* In the order of the columns. */
static const tmk_field fields[] = {
    TIME("user", "Time running programs, guests included"),
    TIME("nice", "Time running programs of lowered priority, such guests included"),
    TIME("system", "Time in the kernel"),
    TIME("idle", "Time with nothing to run"),
    TIME("iowait", "Idle time while a task waited for a disk", .erratic = true),
    TIME("irq", "Time handling hardware interrupts"),
    TIME("softirq", "Time handling deferred interrupt work"),
    TIME("steal", "Time that the hypervisor gave to others", .erratic = true),
    TIME("guest", "The part of user time that ran virtual machines"),
    TIME("guest_nice", "The part of nice time that ran virtual machines"),
};

static bool read_cpus(tmk_source_context *context, tmk_reading *reading, GError **error)
{
    const char *text = tmk_host_read(context->host, "proc/stat", error);
    if (text == NULL) {
        return false;
    }
    bool found = false;
    for (; *text != '\0'; text = tmk_scan_next_line(text)) {
        unsigned cpu;
        if (tmk_scan_cpu(&text, "cpu", &cpu)) {
            tmk_scan_columns(&text, tmk_reading_numbered_tile(reading, cpu), G_N_ELEMENTS(fields));
            found = true;
        }
    }
    return found || tmk_scan_fail(context->host, "proc/stat", error);
}

const tmk_source tmk_source_cpu = {
    .name = "cpu",
    .help = "Where each CPU's time went",
    .tile_title = "CPU",
    .fields = fields,
    .field_count = G_N_ELEMENTS(fields),
    .read = read_cpus,
};
