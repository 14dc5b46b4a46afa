/* One tile of a hardware source, and the files of sys/ that give its cells, a number each. A file
 * is opened for each reading: a large host has thousands, and descriptors are needed elsewhere.
 *
 * Threads: those of the source. Reading waits for the hardware. */
#pragma once

#include "agent/sources/source.h"

typedef struct {
    char *name;
    char *folder;      /* With the root. */
    uint64_t identity; /* The folder's inode, which is new when the device is. */
    GArray *files;
    uint64_t energy_range; /* Where its count of energy wraps, in microjoules. 0: nowhere. */
    /* What outlives a new search for devices. */
    struct {
        uint64_t energy_raw, energy_total, energy_restarts;
        int64_t energy_read_ns;
        bool was_slow;
        int64_t resting_until_ns;
    } history;
} tmk_device;

/* What went wrong in one reading of all the devices: the first of each kind. It starts as {0}. */
typedef struct {
    const char *unreadable, *saturated; /* Paths, borrowed from the devices. */
    int error_number;
    const char *outrun; /* The name of a device whose energy may have wrapped unseen. */
    bool vanished;
} tmk_device_trouble;

tmk_device *tmk_device_new(const char *name, const char *folder);
void tmk_device_free(tmk_device *device);

/* Has the field read from the first of `files` that exists: paths in the device's folder, joined by
 * '|'. False if none does. */
bool tmk_device_bind(tmk_device *device, size_t field, const char *files);

/* The same for each of the fields from `first` up to `end`, by their keys. */
void tmk_device_bind_keys(tmk_device *device, const tmk_field *fields, size_t first, size_t end);

/* Sets the tile's cells. One whose file fails or holds no number stays absent. A field that is both
 * real and cumulative is the device's energy. */
void tmk_device_read(tmk_device *device, const tmk_source_context *context, tmk_tile *tile,
                     tmk_device_trouble *trouble);

/* A small file without the white space around it, or NULL if it is unreadable or empty. The caller
 * frees it. */
char *tmk_sysfs_text(const char *folder, const char *file);

/* Whether the file exists. */
bool tmk_sysfs_has(const char *folder, const char *file);

/* The names in a folder that match a shell pattern, with numbers in order. There are none if it
 * cannot be read. The caller frees them. */
GStrv tmk_sysfs_list(const char *folder, const char *pattern);
