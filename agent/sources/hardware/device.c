#include "agent/sources/hardware/device.h"

#include "base/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_TEXT_BYTES = 256,
    /* More than a processor or its memory draws. It tells a wrap from a reset. */
    MAX_WATTS = 1000,
};

typedef struct {
    size_t field;
    char *path;
    char *kept; /* The text of a setting, once it has been read. */
} device_file;

/* Sets errno. Sysfs gives a file whole. O_NONBLOCK is for a named pipe in its place. */
static bool read_text(const char *path, char text[MAX_TEXT_BYTES])
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0) {
        return false;
    }
    ssize_t size = TEMP_FAILURE_RETRY(read(descriptor, text, MAX_TEXT_BYTES - 1));
    int number = errno;
    close(descriptor);
    errno = number;
    text[MAX(size, 0)] = '\0';
    g_strstrip(text);
    return size >= 0;
}

char *tmk_sysfs_text(const char *folder, const char *file)
{
    g_autofree char *path = g_build_filename(folder, file, NULL);
    char text[MAX_TEXT_BYTES];
    return read_text(path, text) && text[0] != '\0' ? g_strdup(text) : NULL;
}

bool tmk_sysfs_has(const char *folder, const char *file)
{
    g_autofree char *path = g_build_filename(folder, file, NULL);
    return access(path, F_OK) == 0;
}

GStrv tmk_sysfs_list(const char *folder, const char *pattern)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    g_autofree struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, versionsort);
    for (int i = 0; i < count; i++) {
        if (fnmatch(pattern, entries[i]->d_name, FNM_PERIOD) == 0) {
            g_strv_builder_add(names, entries[i]->d_name);
        }
        free(entries[i]);
    }
    return g_strv_builder_end(names);
}

static void clear_file(void *data)
{
    device_file *file = data;
    g_free(file->path);
    g_free(file->kept);
}

tmk_device *tmk_device_new(const char *name, const char *folder)
{
    struct stat about;
    tmk_device *device = g_new(tmk_device, 1);
    *device = (tmk_device){.name = g_strdup(name),
                           .folder = g_strdup(folder),
                           .identity = stat(folder, &about) == 0 ? about.st_ino : 0,
                           .files = g_array_new(FALSE, FALSE, sizeof(device_file))};
    g_array_set_clear_func(device->files, clear_file);
    return device;
}

void tmk_device_free(tmk_device *device)
{
    g_array_unref(device->files);
    g_free(device->folder);
    g_free(device->name);
    g_free(device);
}

bool tmk_device_bind(tmk_device *device, size_t field, const char *files)
{
    g_auto(GStrv) names = g_strsplit(files, "|", -1);
    for (char **name = names; *name != NULL; name++) {
        if (tmk_sysfs_has(device->folder, *name)) {
            device_file file = {field, g_build_filename(device->folder, *name, NULL), NULL};
            g_array_append_val(device->files, file);
            return true;
        }
    }
    return false;
}

void tmk_device_bind_keys(tmk_device *device, const tmk_field *fields, size_t first, size_t end)
{
    for (size_t field = first; field < end; field++) {
        tmk_device_bind(device, field, fields[field].key);
    }
}

/* Words may follow a number: "4: ACTIVE", "2.5 Gb/sec". */
static bool ends_number(const char *end)
{
    return *end == '\0' || *end == ' ' || *end == ':';
}

static bool parse_count(const char *text, uint64_t *count)
{
    char *end;
    errno = 0;
    *count = g_ascii_strtoull(text, &end, 10);
    return g_ascii_isdigit(*text) && errno == 0 && ends_number(end);
}

static bool parse_real(const char *text, double *value)
{
    char *end;
    *value = g_ascii_strtod(text, &end);
    return end > text && isfinite(*value) && ends_number(end);
}

static double in_stream_units(const tmk_field *field, double raw)
{
    return raw * (double)MAX(field->scale, 1) / (double)MAX(field->divisor, 1);
}

/* False if what was used since the last reading cannot be known. */
static bool energy_used(const tmk_device *device, uint64_t raw, int64_t now_ns, uint64_t *used,
                        tmk_device_trouble *trouble)
{
    uint64_t previous = device->history.energy_raw;
    uint64_t range = device->energy_range;
    if (device->history.energy_restarts == 0) {
        return false;
    }
    *used = raw - previous + (raw < previous ? range : 0);
    if (range == 0) {
        return raw >= previous;
    }
    /* The second allows for a reading that comes late in its round. */
    uint64_t most =
        (uint64_t)(now_ns - device->history.energy_read_ns + TMK_SECOND) / TMK_US * MAX_WATTS;
    if (most >= range) {
        trouble->outrun = trouble->outrun != NULL ? trouble->outrun : device->name;
        return false;
    }
    return raw >= previous || *used <= most;
}

static uint64_t unwrap_energy(tmk_device *device, uint64_t raw, int64_t now_ns,
                              tmk_device_trouble *trouble)
{
    uint64_t used;
    if (energy_used(device, raw, now_ns, &used, trouble)) {
        device->history.energy_total += used;
    } else {
        device->history.energy_total = raw;
        device->history.energy_restarts++;
    }
    device->history.energy_raw = raw;
    device->history.energy_read_ns = now_ns;
    return device->history.energy_total;
}

/* Drivers say "no value now" in many ways: an offline CPU, a sleeping device, an empty socket. */
static void note_failure(const char *path, int number, tmk_device_trouble *trouble)
{
    static const int no_value[] = {ENOENT, ENODEV, ENXIO,      ENODATA, EBUSY,
                                   EAGAIN, EINVAL, EOPNOTSUPP, ENETDOWN};
    trouble->vanished |= number == ENOENT;
    for (size_t i = 0; i < G_N_ELEMENTS(no_value); i++) {
        if (number == no_value[i]) {
            return;
        }
    }
    if (trouble->unreadable == NULL) {
        trouble->unreadable = path;
        trouble->error_number = number;
    }
}

static void read_file(tmk_device *device, device_file *file, const tmk_source_context *context,
                      tmk_tile *tile, tmk_device_trouble *trouble)
{
    const tmk_field *field = &context->fields[file->field];
    char fresh[MAX_TEXT_BYTES];
    if (file->kept == NULL && !read_text(file->path, fresh)) {
        note_failure(file->path, errno, trouble);
        return;
    }
    if (field->setting && file->kept == NULL) {
        file->kept = g_strdup(fresh);
    }
    const char *text = file->kept != NULL ? file->kept : fresh;
    uint64_t count;
    double real;
    if (!field->stream.real) {
        if (parse_count(text, &count)) {
            tmk_tile_set(tile, file->field, count);
            if (field->ceiling != 0 && count == field->ceiling && trouble->saturated == NULL) {
                trouble->saturated = file->path;
            }
        }
    } else if (field->stream.kind == TMK_CUMULATIVE) {
        if (parse_count(text, &count)) {
            real = (double)unwrap_energy(device, count, context->now_ns, trouble);
            tmk_tile_set_real(tile, file->field, in_stream_units(field, real));
        }
    } else if (parse_real(text, &real)) {
        tmk_tile_set_real(tile, file->field, in_stream_units(field, real));
    }
}

void tmk_device_read(tmk_device *device, const tmk_source_context *context, tmk_tile *tile,
                     tmk_device_trouble *trouble)
{
    for (guint i = 0; i < device->files->len; i++) {
        read_file(device, &g_array_index(device->files, device_file, i), context, tile, trouble);
    }
    tmk_tile_identify(tile, device->identity ^ device->history.energy_restarts << 40);
}
