/* Sensor chips. A sensor is the files that share a type and a number: temp1_input, temp1_max. */
#include "agent/sources/hardware/devices.h"
#include "base/clock.h"

#define MILLI 1000
#define MICRO 1000000
#define LIMIT(...) TMK_MEASURE(__VA_ARGS__, .setting = true)
#define FLAG(item, name, help) TMK_LEVEL(" " item, name, "", help)

/* A key is a type of sensor, or nothing for any type, and then what may follow its number. */
static const tmk_field fields[] = {
    TMK_MEASURE("temp _input", "temperature", "celsius", MILLI, "Temperature"),
    LIMIT("temp _max", "temperature_max", "celsius", MILLI, "Upper limit of the temperature"),
    LIMIT("temp _crit", "temperature_critical", "celsius", MILLI, "Critical temperature"),
    TMK_LEVEL("fan _input", "fan", "rpm", "Speed of a fan"),
    TMK_LEVEL("fan _min", "fan_min", "rpm", "Lower limit of the speed", .setting = true),
    TMK_LEVEL("fan _max", "fan_max", "rpm", "Upper limit of the speed", .setting = true),
    TMK_MEASURE("pwm ", "fan_drive", "ratio", 255, "How hard a fan is driven"),
    TMK_MEASURE("in _input", "voltage", "volts", MILLI, "Voltage at the chip's pin"),
    LIMIT("in _min", "voltage_min", "volts", MILLI, "Lower limit of the voltage"),
    LIMIT("in _max", "voltage_max", "volts", MILLI, "Upper limit of the voltage"),
    TMK_MEASURE("curr _input", "current", "amperes", MILLI, "Current"),
    TMK_MEASURE("power _input _average", "power", "watts", MICRO, "Power, or its recent average"),
    LIMIT("power _cap", "power_limit", "watts", MICRO, "Power above which the device is slowed"),
    TMK_ENERGY("energy _input", "Energy used; its rate is in watts"),
    TMK_LEVEL("freq _input", "frequency", "hertz", "Frequency of a device's clock"),
    TMK_MEASURE("humidity _input", "humidity", "ratio", 100000, "Relative humidity"),
    FLAG("_alarm", "alarm", "1 if the chip has raised an alarm"),
    FLAG("_min_alarm", "low_alarm", "1 if the chip has seen a value below the lower limit"),
    FLAG("_max_alarm", "high_alarm", "1 if the chip has seen a value above the upper limit"),
    FLAG("_crit_alarm", "critical_alarm", "1 if the chip has seen a critical value"),
    FLAG("_fault", "fault", "1 if the sensor is broken, so that its value is not to be trusted"),
};

static const char *const types[] = {"temp",   "fan",  "pwm",      "in",        "curr", "power",
                                    "energy", "freq", "humidity", "intrusion", NULL};

/* The number in "hwmon3" follows the order in which drivers load, so it is the last resort. */
static char *name_chip(const char *folder, const char *entry)
{
    g_autofree char *name = tmk_sysfs_text(folder, "name");
    if (name == NULL) {
        name = tmk_sysfs_text(folder, "device/name");
    }
    g_autofree char *link = g_build_filename(folder, "device", NULL);
    g_autofree char *target = realpath(link, NULL);
    if (target == NULL) {
        return g_strdup(name != NULL ? name : entry);
    }
    const char *device = strrchr(target, '/') + 1;
    return name == NULL || g_str_has_prefix(device, name) ? g_strdup(device)
                                                          : g_strconcat(name, "@", device, NULL);
}

/* The coretemp driver reads a core's sensor by interrupting that core. */
static bool would_interrupt(const tmk_search *search, const char *chip, const char *label)
{
    if (label == NULL || !g_str_has_prefix(chip, "coretemp.") ||
        !g_str_has_prefix(label, "Core ")) {
        return false;
    }
    for (int cpu = tmk_cpu_set_next(&search->spared, 0); cpu >= 0;
         cpu = tmk_cpu_set_next(&search->spared, cpu + 1)) {
        g_autofree char *path = g_strdup_printf("sys/devices/system/cpu/cpu%d/topology", cpu);
        g_autofree char *topology = tmk_host_path(search->context->host, path);
        g_autofree char *core = tmk_sysfs_text(topology, "core_id");
        if (g_strcmp0(core, label + strlen("Core ")) == 0) {
            g_autofree char *package = tmk_sysfs_text(topology, "physical_package_id");
            if (g_strcmp0(package, chip + strlen("coretemp.")) == 0) {
                return true;
            }
        }
    }
    return false;
}

static void add_sensor(tmk_search *search, const char *folder, const char *chip, const char *type,
                       const char *sensor, const char *const *files)
{
    g_autofree char *label_file = g_strconcat(sensor, "_label", NULL);
    g_autofree char *label = tmk_sysfs_text(folder, label_file);
    if (would_interrupt(search, chip, label)) {
        return;
    }
    tmk_device *device = tmk_search_add(search, folder, "%s/%s%s%s", chip, sensor,
                                        label != NULL ? ":" : "", label != NULL ? label : "");
    for (size_t field = 0; field < G_N_ELEMENTS(fields); field++) {
        g_auto(GStrv) words = g_strsplit(fields[field].key, " ", -1);
        bool wanted = words[0][0] == '\0' || g_str_equal(words[0], type);
        for (char **item = words + 1; wanted && *item != NULL; item++) {
            g_autofree char *file = g_strconcat(sensor, *item, NULL);
            wanted = !g_strv_contains(files, file) || !tmk_device_bind(device, field, file);
        }
    }
}

static void add_sensors(tmk_search *search, const char *folder, const char *chip)
{
    g_auto(GStrv) files = tmk_sysfs_list(folder, "*[0-9]*");
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (char **file = files; *file != NULL; file++) {
        g_autofree char *type = g_strndup(*file, strcspn(*file, "0123456789"));
        char *sensor = g_strndup(*file, strcspn(*file, "_"));
        if (g_hash_table_add(seen, sensor) && g_strv_contains(types, type)) {
            add_sensor(search, folder, chip, type, sensor, (const char *const *)files);
        }
    }
}

/* Old drivers keep their files, the name included, with the device. */
static void find_sensors(tmk_search *search, const char *folder, const char *entry)
{
    g_autofree char *chip = name_chip(folder, entry);
    add_sensors(search, folder, chip);
    if (!tmk_sysfs_has(folder, "name")) {
        g_autofree char *device = g_build_filename(folder, "device", NULL);
        add_sensors(search, device, chip);
    }
}

const tmk_source tmk_source_hwmon = {
    .name = "hwmon",
    .help = "Temperatures, fans, voltages and power, from sensor chips",
    .tile_title = "sensor",
    .interval_ns = 10 * TMK_SECOND,
    TMK_DEVICES(fields, "sensor chips", "sys/class/hwmon", "hwmon*", .find = find_sensors),
};
