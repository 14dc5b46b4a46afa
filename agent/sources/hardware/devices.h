/* What the hardware sources share. A source says how its devices are found. This searches again
 * when they come and go, and reads them in turn within a budget of time.
 *
 * Threads: those of the source. */
#pragma once

#include "agent/sources/fields.h"
#include "agent/sources/hardware/device.h"

/* A gauge or a total whose cells are doubles: `divisor_` of the file's units make one of ours. */
#define TMK_REAL_FIELD(kind_, key_, name_, unit_, divisor_, help_, ...)                            \
    {                                                                                              \
        .key = (key_),                                                                             \
        .stream = {.name = (name_),                                                                \
                   .unit = (unit_),                                                                \
                   .help = (help_),                                                                \
                   .kind = (kind_),                                                                \
                   .real = true},                                                                  \
        .divisor = (divisor_), __VA_ARGS__                                                         \
    }
#define TMK_MEASURE(...) TMK_REAL_FIELD(TMK_GAUGE, __VA_ARGS__)
#define TMK_ENERGY(key, help) TMK_REAL_FIELD(TMK_CUMULATIVE, key, "energy", "joules", 1000000, help)

/* One search for devices. */
typedef struct {
    const tmk_source_context *context;
    tmk_cpu_set spared; /* The CPUs that a reading must not interrupt. */
    GPtrArray *devices;
    GHashTable *by_name;
} tmk_search;

/* Adds a tile, which is dropped again if no file is bound to it. A name that is taken gets "#2".
 * The search owns the result. */
tmk_device *tmk_search_add(tmk_search *search, const char *folder, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

typedef struct tmk_device_class {
    const char *what;    /* For "this host has no ...". */
    const char *folder;  /* Such as "sys/class/hwmon". */
    const char *pattern; /* For the entries in it that `find` is called with. */
    /* `folder` is the entry's own, with the root. */
    void (*find)(tmk_search *search, const char *folder, const char *entry);
    /* For cells that are not a file each. It may be NULL. */
    void (*fill)(const tmk_device *device, tmk_tile *tile);
} tmk_device_class;

/* A source's functions. They work from its `devices`. */
bool tmk_devices_open(tmk_source_context *context, GError **error);
bool tmk_devices_read(tmk_source_context *context, tmk_reading *reading, GError **error);
void tmk_devices_close(tmk_source_context *context);

/* The members of such a tmk_source: its fields, then those of its class. */
#define TMK_DEVICES(fields_, ...)                                                                  \
    .fields = (fields_), .field_count = G_N_ELEMENTS(fields_), .open = tmk_devices_open,           \
    .read = tmk_devices_read, .close = tmk_devices_close, .devices = &(const tmk_device_class)     \
    {                                                                                              \
        __VA_ARGS__                                                                                \
    }
