#include "agent/sources/hardware/devices.h"

#include "base/clock.h"

#include <dirent.h>
#include <errno.h>

/* For what the folder's entries do not show, such as a driver that adds files to a CPU. */
#define SEARCH_INTERVAL_NS TMK_MINUTE
#define BUDGET_NS (500 * TMK_MS)
/* A device that takes the whole budget twice running rests for this many times as long. */
#define REST_FACTOR 100
#define MAX_REST_NS (10 * TMK_MINUTE)

typedef struct {
    const tmk_device_class *class;
    char *folder;
    GPtrArray *devices;
    GPtrArray *tiles; /* Of this reading, for each device. */
    uint64_t fingerprint;
    int64_t search_at_ns;
    size_t first; /* The device that the next reading begins with. */
} device_set;

tmk_device *tmk_search_add(tmk_search *search, const char *folder, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *wanted = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *name = g_strdup(wanted);
    for (unsigned copy = 2; g_hash_table_contains(search->by_name, name); copy++) {
        g_free(name);
        name = g_strdup_printf("%s#%u", wanted, copy);
    }
    tmk_device *device = tmk_device_new(name, folder);
    g_ptr_array_add(search->devices, device);
    g_hash_table_insert(search->by_name, device->name, device);
    return device;
}

static GPtrArray *new_device_list(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)tmk_device_free);
}

static void find_spared_cpus(const tmk_source_context *context, tmk_cpu_set *spared)
{
    tmk_host_isolated_cpus(context->host, spared);
    if (context->settings->cpus != NULL) {
        tmk_cpu_set_subtract(spared, context->settings->cpus);
    }
}

static void search_again(device_set *set, const tmk_source_context *context)
{
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    tmk_search search = {.context = context, .devices = new_device_list(), .by_name = by_name};
    find_spared_cpus(context, &search.spared);
    g_auto(GStrv) entries = tmk_sysfs_list(set->folder, set->class->pattern);
    for (char **entry = entries; *entry != NULL; entry++) {
        g_autofree char *folder = g_build_filename(set->folder, *entry, NULL);
        set->class->find(&search, folder, *entry);
    }
    for (guint i = 0; i < set->devices->len; i++) {
        const tmk_device *old = set->devices->pdata[i];
        tmk_device *same = g_hash_table_lookup(by_name, old->name);
        if (same != NULL && same->identity == old->identity) {
            same->history = old->history;
        }
    }
    for (guint i = search.devices->len; i-- > 0 && set->class->fill == NULL;) {
        if (((const tmk_device *)search.devices->pdata[i])->files->len == 0) {
            g_ptr_array_remove_index(search.devices, i);
        }
    }
    g_ptr_array_unref(set->devices);
    set->devices = search.devices;
    set->search_at_ns = context->now_ns + SEARCH_INTERVAL_NS;
}

/* It changes when an entry comes, goes or is replaced, and when a CPU goes on or off line. */
static bool take_fingerprint(const device_set *set, tmk_host *host, uint64_t *fingerprint,
                             GError **error)
{
    *fingerprint = 0;
    DIR *folder = opendir(set->folder);
    if (folder == NULL) {
        int number = errno;
        return number == ENOENT || tmk_fail(error, tmk_code_from_errno(number),
                                            "cannot list %s: %s; let the agent's user read it",
                                            set->folder, g_strerror(number));
    }
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        *fingerprint += (2 * entry->d_ino + 1) * g_str_hash(entry->d_name);
    }
    closedir(folder);
    const char *online = tmk_host_read(host, "sys/devices/system/cpu/online", NULL);
    *fingerprint += online != NULL ? g_str_hash(online) : 0;
    return true;
}

static void read_device(const device_set *set, size_t index, const tmk_source_context *context,
                        tmk_device_trouble *trouble)
{
    tmk_device *device = set->devices->pdata[index];
    tmk_tile *tile = set->tiles->pdata[index];
    int64_t start_ns = tmk_clock_boot_ns();
    tmk_device_read(device, context, tile, trouble);
    if (set->class->fill != NULL) {
        set->class->fill(device, tile);
    }
    int64_t took_ns = tmk_clock_boot_ns() - start_ns;
    if (took_ns > BUDGET_NS && device->history.was_slow) {
        device->history.resting_until_ns =
            context->now_ns + MIN(took_ns, MAX_REST_NS / REST_FACTOR) * REST_FACTOR;
    }
    device->history.was_slow = took_ns > BUDGET_NS;
}

/* A reading that runs out of time leaves the next to begin where it stopped. So every device has
 * its turn, and a single slow one comes last from then on. */
static void read_in_turn(device_set *set, const tmk_source_context *context, tmk_reading *reading,
                         tmk_device_trouble *trouble)
{
    int64_t deadline_ns = tmk_clock_boot_ns() + BUDGET_NS;
    const char *resting = NULL;
    size_t count = set->devices->len;
    for (size_t turn = 0; turn < count; turn++) {
        size_t index = (set->first + turn) % count;
        const tmk_device *device = set->devices->pdata[index];
        if (set->tiles->pdata[index] == NULL) {
            continue;
        }
        if (context->now_ns < device->history.resting_until_ns) {
            resting = device->name;
        } else if (tmk_clock_boot_ns() < deadline_ns) {
            read_device(set, index, context, trouble);
        } else {
            set->first = index;
            tmk_reading_partial(reading, "reading every tile would take over 500 ms, so they take "
                                         "turns; --exclude those that you do not need");
            break;
        }
    }
    if (resting != NULL) {
        tmk_reading_partial(reading,
                            "'%s' takes over 500 ms to read, so it is read less often; check the "
                            "device, or --exclude it",
                            resting);
    }
}

static void report(const tmk_device_trouble *trouble, tmk_reading *reading)
{
    if (trouble->unreadable != NULL) {
        tmk_reading_partial(reading, "cannot read %s: %s; %s", trouble->unreadable,
                            g_strerror(trouble->error_number),
                            trouble->error_number == EACCES
                                ? "let the agent's user read it, as with a udev rule"
                                : "check the device, or --exclude it");
    }
    if (trouble->saturated != NULL) {
        tmk_reading_partial(reading,
                            "%s has reached its greatest value and counts no more; reset it, as "
                            "with perfquery -R",
                            trouble->saturated);
    }
    if (trouble->outrun != NULL) {
        tmk_reading_partial(reading,
                            "the energy of '%s' may have wrapped more than once between two "
                            "readings, so that time is left out; read more often with --intervals",
                            trouble->outrun);
    }
}

bool tmk_devices_open(tmk_source_context *context, G_GNUC_UNUSED GError **error)
{
    const tmk_device_class *class = context->source->devices;
    device_set *set = context->state = g_new(device_set, 1);
    *set = (device_set){.class = class,
                        .folder = tmk_host_path(context->host, class->folder),
                        .devices = new_device_list(),
                        .tiles = g_ptr_array_new(),
                        .search_at_ns = INT64_MIN};
    return true;
}

bool tmk_devices_read(tmk_source_context *context, tmk_reading *reading, GError **error)
{
    device_set *set = context->state;
    uint64_t fingerprint;
    if (!take_fingerprint(set, context->host, &fingerprint, error)) {
        return false;
    }
    if (fingerprint != set->fingerprint || context->now_ns >= set->search_at_ns) {
        set->fingerprint = fingerprint;
        search_again(set, context);
    }
    if (set->devices->len == 0) {
        tmk_reading_absent(reading, set->class->what);
        return true;
    }
    g_ptr_array_set_size(set->tiles, (int)set->devices->len);
    for (guint i = 0; i < set->devices->len; i++) {
        const char *name = ((const tmk_device *)set->devices->pdata[i])->name;
        set->tiles->pdata[i] = tmk_reading_tile(reading, name, strlen(name));
    }
    tmk_device_trouble trouble = {0};
    read_in_turn(set, context, reading, &trouble);
    report(&trouble, reading);
    if (trouble.vanished) {
        set->search_at_ns = INT64_MIN;
    }
    return true;
}

void tmk_devices_close(tmk_source_context *context)
{
    device_set *set = context->state;
    g_ptr_array_unref(set->tiles);
    g_ptr_array_unref(set->devices);
    g_free(set->folder);
    g_free(set);
}
