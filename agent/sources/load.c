/* How busy the scheduler is, over the whole host. */
#include "agent/sources/fields.h"
#include "agent/sources/keys.h"
#include "base/clock.h"

#define AVERAGE(name_, period)                                                                     \
    {                                                                                              \
        .stream = {.name = (name_), .real = true, .help = "Load average over " period }            \
    }

enum {
    AVERAGE_COUNT = 3,
    THREADS = AVERAGE_COUNT,
};

static const tmk_field fields[] = {
    AVERAGE("avg1", "1 minute"),
    AVERAGE("avg5", "5 minutes"),
    AVERAGE("avg15", "15 minutes"),
    [THREADS] = TMK_LEVEL(NULL, "threads", "", "Threads that exist"),
    TMK_LEVEL("procs_running", "running", "", "Threads running or waiting for a CPU"),
    TMK_LEVEL("procs_blocked", "blocked", "", "Threads waiting for a disk"),
    TMK_TOTAL("ctxt", "context_switches", "", "Switches from one thread to another"),
    TMK_TOTAL("processes", "forks", "", "Processes and threads started"),
    TMK_TOTAL("intr", "interrupts", "", "Hardware interrupts", .wraps_32 = true),
    TMK_TOTAL("softirq", "softirqs", "", "Runs of deferred interrupt work", .wraps_32 = true),
    TMK_LEVEL("btime", "boot_ts", "timestamp", "When the host booted", .scale = TMK_SECOND),
};

/* Such as "0.21 0.37 0.39 1/719 19737". */
static size_t fill_averages(const char *text, tmk_tile *tile)
{
    size_t count = 0;
    for (size_t field = 0; field < AVERAGE_COUNT; field++) {
        tmk_word word = tmk_scan_word(&text);
        char *end;
        double average = g_ascii_strtod(word.start, &end);
        if (g_ascii_isdigit(word.start[0]) && end == text) {
            tmk_tile_set_real(tile, field, average);
            count++;
        }
    }
    const char *slash = strchr(text, '/');
    const char *after_slash = slash != NULL ? slash + 1 : "";
    uint64_t threads;
    if (tmk_scan_number(&after_slash, &threads)) {
        tmk_tile_set(tile, THREADS, threads);
        count++;
    }
    return count;
}

static bool read_load(tmk_source_context *context, tmk_reading *reading, GError **error)
{
    const char *averages = tmk_host_read(context->host, "proc/loadavg", error);
    if (averages == NULL) {
        return false;
    }
    tmk_tile *tile = tmk_reading_tile(reading, "", 0);
    size_t count = fill_averages(averages, tile);
    g_autoptr(GError) missing = NULL;
    const char *totals = tmk_host_read(context->host, "proc/stat", &missing);
    if (totals != NULL) {
        count += tmk_keys_fill(context->state, totals, tile);
    } else {
        tmk_reading_partial(reading, "%s", missing->message);
    }
    return count > 0 || tmk_scan_fail(context->host, "proc/loadavg", error);
}

const tmk_source tmk_source_load = {
    .name = "load",
    .help = "How busy the scheduler is",
    .fields = fields,
    .field_count = G_N_ELEMENTS(fields),
    .open = tmk_keys_open,
    .read = read_load,
    .close = tmk_keys_close,
};
