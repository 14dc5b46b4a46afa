/* The processors' own energy meters. AMD's are named intel-rapl too. The zones of intel-rapl-mmio
 * repeat the packages, and are left out. */
#include "agent/sources/hardware/devices.h"

enum {
    ENERGY,
    FIRST_LIMIT
};

#define LIMIT(key, name, help) TMK_MEASURE(key, name, "watts", 1000000, help, .setting = true)

/* A limit's key is the name of its constraint. */
static const tmk_field fields[] = {
    TMK_ENERGY("energy_uj", "Energy used; its rate is in watts"),
    LIMIT("long_term", "power_limit", "Power that the zone may keep up"),
    LIMIT("short_term", "burst_limit", "Power that the zone may draw briefly"),
};

static void bind_limits(tmk_device *zone)
{
    g_auto(GStrv) files = tmk_sysfs_list(zone->folder, "constraint_*_name");
    for (char **file = files; *file != NULL; file++) {
        g_autofree char *name = tmk_sysfs_text(zone->folder, *file);
        *strrchr(*file, '_') = '\0';
        g_autofree char *limit = g_strconcat(*file, "_power_limit_uw", NULL);
        for (size_t field = FIRST_LIMIT; field < G_N_ELEMENTS(fields); field++) {
            if (g_strcmp0(name, fields[field].key) == 0) {
                tmk_device_bind(zone, field, limit);
            }
        }
    }
}

/* The zone intel-rapl:0:1 is a part of intel-rapl:0. */
static char *name_zone(const char *folder, const char *entry)
{
    g_autofree char *name = tmk_sysfs_text(folder, "name");
    if (name == NULL) {
        return g_strdup(entry);
    }
    if (strchr(entry, ':') == strrchr(entry, ':')) {
        return g_steal_pointer(&name);
    }
    g_autofree char *whole = g_strndup(folder, (size_t)(strrchr(folder, ':') - folder));
    g_autofree char *whole_name = tmk_sysfs_text(whole, "name");
    return g_strconcat(whole_name != NULL ? whole_name : entry, "/", name, NULL);
}

static void find_zone(tmk_search *search, const char *folder, const char *entry)
{
    g_autofree char *name = name_zone(folder, entry);
    g_autofree char *range = tmk_sysfs_text(folder, "max_energy_range_uj");
    tmk_device *zone = tmk_search_add(search, folder, "%s", name);
    zone->energy_range = range != NULL ? g_ascii_strtoull(range, NULL, 10) : 0;
    tmk_device_bind_keys(zone, fields, ENERGY, FIRST_LIMIT);
    bind_limits(zone);
}

const tmk_source tmk_source_rapl = {
    .name = "rapl",
    .help = "Energy used by processors and memory",
    .tile_title = "zone",
    TMK_DEVICES(fields, "RAPL energy meters", "sys/class/powercap", "intel-rapl:*",
                .find = find_zone),
};
