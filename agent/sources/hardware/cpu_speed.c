/* How fast each CPU runs, and how often heat has slowed it. */
#include "agent/sources/hardware/devices.h"
#include "base/clock.h"

#define SPEED(file, name, ...) TMK_LEVEL("cpufreq/" file, name, "hertz", __VA_ARGS__, .scale = 1000)

enum {
    FIRST_LIMIT = 2
};

static const tmk_field speed_fields[] = {
    SPEED("scaling_cur_freq|cpufreq/cpuinfo_cur_freq", "current",
          "Recent frequency or, with some drivers, the one last asked for"),
    SPEED("cpuinfo_avg_freq", "average", "Frequency measured over the last few milliseconds"),
    [FIRST_LIMIT] = SPEED("scaling_min_freq", "min", "Lowest frequency allowed", .setting = true),
    SPEED("scaling_max_freq", "max", "Highest frequency allowed; a cap lowers it"),
    SPEED("cpuinfo_max_freq", "hardware_max", "Highest frequency that the CPU has",
          .setting = true),
};

#define EVENTS(part, help)                                                                         \
    TMK_TOTAL("thermal_throttle/" part "_throttle_count", part "_events", "", help)
#define TIME(part, help)                                                                           \
    TMK_TOTAL("thermal_throttle/" part "_throttle_total_time_ms", part "_time", "ns", help,        \
              .scale = TMK_MS)

enum {
    FIRST_OF_CORE = 2
};

static const tmk_field throttle_fields[] = {
    EVENTS("package", "Times that the package was slowed for heat"),
    TIME("package", "Time that the package was slowed, added as each spell ends"),
    [FIRST_OF_CORE] = EVENTS("core", "Times that the core was slowed for heat"),
    TIME("core", "Time that the core was slowed, added as each spell ends"),
};

/* A CPU that cannot be taken off line has no such file. */
static bool is_online(const char *folder)
{
    g_autofree char *online = tmk_sysfs_text(folder, "online");
    return g_strcmp0(online, "0") != 0;
}

/* Older kernels, and some drivers, interrupt a CPU to learn its frequency. */
static void find_speed(tmk_search *search, const char *folder, const char *entry)
{
    if (tmk_sysfs_has(folder, "cpufreq") && is_online(folder)) {
        const char *number = entry + strlen("cpu");
        bool spared =
            tmk_cpu_set_has(&search->spared, (unsigned)g_ascii_strtoull(number, NULL, 10));
        tmk_device_bind_keys(tmk_search_add(search, folder, "%s", number), speed_fields,
                             spared ? FIRST_LIMIT : 0, G_N_ELEMENTS(speed_fields));
    }
}

/* Every CPU of a core or a package keeps its own copy of that part's counts: the first is read. */
static void add_part(tmk_search *search, const char *folder, const char *name, size_t first,
                     size_t end)
{
    if (!g_hash_table_contains(search->by_name, name)) {
        tmk_device_bind_keys(tmk_search_add(search, folder, "%s", name), throttle_fields, first,
                             end);
    }
}

static void find_throttles(tmk_search *search, const char *folder, G_GNUC_UNUSED const char *entry)
{
    if (!tmk_sysfs_has(folder, "thermal_throttle") || !is_online(folder)) {
        return;
    }
    g_autofree char *package = tmk_sysfs_text(folder, "topology/physical_package_id");
    g_autofree char *core = tmk_sysfs_text(folder, "topology/core_id");
    if (package != NULL && core != NULL) {
        g_autofree char *package_name = g_strconcat("package-", package, NULL);
        g_autofree char *core_name = g_strconcat(package_name, "/core-", core, NULL);
        add_part(search, folder, package_name, 0, FIRST_OF_CORE);
        add_part(search, folder, core_name, FIRST_OF_CORE, G_N_ELEMENTS(throttle_fields));
    }
}

const tmk_source tmk_source_cpufreq = {
    .name = "cpufreq",
    .help = "Frequency of each CPU, and its limits",
    .tile_title = "CPU",
    .interval_ns = 10 * TMK_SECOND,
    TMK_DEVICES(speed_fields, "cpufreq driver", "sys/devices/system/cpu", "cpu[0-9]*",
                .find = find_speed),
};

const tmk_source tmk_source_throttle = {
    .name = "throttle",
    .help = "Slowdowns of cores and packages for heat",
    .tile_title = "part",
    .interval_ns = 10 * TMK_SECOND,
    TMK_DEVICES(throttle_fields, "counts of thermal throttling", "sys/devices/system/cpu",
                "cpu[0-9]*", .find = find_throttles),
};
