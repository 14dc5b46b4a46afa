/* Block devices. A row of proc/diskstats has 14 columns before Linux 4.18, 18 before 5.5, then 20.
 */
#include "agent/sources/fields.h"
#include "agent/sources/scan.h"
#include "base/clock.h"

#define COUNT(name, help) TMK_TOTAL(NULL, name, "", help)
/* The file's sectors are 512 bytes, whatever the device's are. */
#define SECTORS(name, help) TMK_TOTAL(NULL, name, "bytes", help, .scale = 512)
#define TIME(name, ...) TMK_TOTAL(NULL, name, "ns", __VA_ARGS__, .scale = TMK_MS, .wraps_32 = true)

/* In the order of the columns after the name. */
static const tmk_field fields[] = {
    COUNT("reads", "Reads completed"),
    COUNT("reads_merged", "Reads joined to a neighbour"),
    SECTORS("read_bytes", "Data read"),
    TIME("read_time", "Time that reads took, summed"),
    COUNT("writes", "Writes completed"),
    COUNT("writes_merged", "Writes joined to a neighbour"),
    SECTORS("write_bytes", "Data written"),
    TIME("write_time", "Time that writes took, summed"),
    TMK_LEVEL(NULL, "in_flight", "", "Requests under way"),
    TIME("busy_time", "Time with a request under way", .max_rate = TMK_SECOND),
    TIME("queue_time", "Time that all requests took, summed"),
    COUNT("discards", "Discards completed"),
    COUNT("discards_merged", "Discards joined to a neighbour"),
    SECTORS("discard_bytes", "Data discarded"),
    TIME("discard_time", "Time that discards took, summed"),
    COUNT("flushes", "Flushes completed"),
    TIME("flush_time", "Time that flushes took, summed"),
};

/* Devices that are not disks, and partitions, which their disks already count. The kernel puts a
 * "p" before a partition's number when the disk's name ends in a digit. */
static const char *const excluded[] = {
    "loop[0-9]*",   "ram[0-9]*", "zram[0-9]*",    "fd[0-9]*",
    "[hsv]d*[0-9]", "xvd*[0-9]", "*[0-9]p[0-9]*", NULL,
};

static bool read_disks(tmk_source_context *context, tmk_reading *reading, GError **error)
{
    const char *text = tmk_host_read(context->host, "proc/diskstats", error);
    if (text == NULL) {
        return false;
    }
    for (; *text != '\0'; text = tmk_scan_next_line(text)) {
        uint64_t major;
        uint64_t minor;
        if (!tmk_scan_number(&text, &major) || !tmk_scan_number(&text, &minor)) {
            continue;
        }
        tmk_word name = tmk_scan_word(&text);
        if (name.length > 0) {
            tmk_tile *tile = tmk_reading_tile(reading, name.start, name.length);
            tmk_tile_identify(tile, major << 32 | minor);
            tmk_scan_columns(&text, tile, G_N_ELEMENTS(fields));
        }
    }
    return true;
}

const tmk_source tmk_source_disk = {
    .name = "disk",
    .help = "Requests to block devices",
    .tile_title = "device",
    .fields = fields,
    .field_count = G_N_ELEMENTS(fields),
    .exclude = excluded,
    .read = read_disks,
};
