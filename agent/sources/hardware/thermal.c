/* The kernel's thermal zones, and the devices that it cools them with. */
#include "agent/sources/hardware/devices.h"
#include "base/clock.h"

enum {
    TEMPERATURE,
    CRITICAL
};

static const tmk_field zone_fields[] = {
    [TEMPERATURE] = TMK_MEASURE("temp", "temperature", "celsius", 1000, "Temperature"),
    [CRITICAL] = TMK_MEASURE(NULL, "temperature_critical", "celsius", 1000,
                             "Temperature at which the kernel shuts down", .setting = true),
};

static const tmk_field cooling_fields[] = {
    TMK_LEVEL("cur_state", "state", "", "How hard it cools, from 0 for not at all"),
    TMK_LEVEL("max_state", "max_state", "", "The state in which it cools most", .setting = true),
};

static tmk_device *add(tmk_search *search, const char *folder, const char *entry)
{
    g_autofree char *type = tmk_sysfs_text(folder, "type");
    return tmk_search_add(search, folder, "%s%s%s", entry + strcspn(entry, "0123456789"),
                          type != NULL ? ":" : "", type != NULL ? type : "");
}

static void find_zone(tmk_search *search, const char *folder, const char *entry)
{
    tmk_device *zone = add(search, folder, entry);
    tmk_device_bind_keys(zone, zone_fields, TEMPERATURE, CRITICAL);
    g_auto(GStrv) trips = tmk_sysfs_list(folder, "trip_point_*_type");
    for (char **trip = trips; *trip != NULL; trip++) {
        g_autofree char *kind = tmk_sysfs_text(folder, *trip);
        if (g_strcmp0(kind, "critical") == 0) {
            memcpy(strrchr(*trip, '_'), "_temp", sizeof "_temp");
            tmk_device_bind(zone, CRITICAL, *trip);
            break;
        }
    }
}

static void find_cooler(tmk_search *search, const char *folder, const char *entry)
{
    tmk_device_bind_keys(add(search, folder, entry), cooling_fields, 0,
                         G_N_ELEMENTS(cooling_fields));
}

const tmk_source tmk_source_thermal = {
    .name = "thermal",
    .help = "Temperatures that the kernel acts on",
    .tile_title = "zone",
    .interval_ns = 10 * TMK_SECOND,
    TMK_DEVICES(zone_fields, "thermal zones", "sys/class/thermal", "thermal_zone[0-9]*",
                .find = find_zone),
};

const tmk_source tmk_source_cooling = {
    .name = "cooling",
    .help = "Fans and slowdowns that the kernel cools with",
    .tile_title = "device",
    .interval_ns = 10 * TMK_SECOND,
    TMK_DEVICES(cooling_fields, "cooling devices", "sys/class/thermal", "cooling_device[0-9]*",
                .find = find_cooler),
};
