/* A source reads one space. A new counter is one row of its fields; a new source is one file and
 * one line in list.c. It reports what the kernel says, and the sampler (sampler.h) does the rest.
 *
 * Threads: a running source is called from one thread at a time. */
#pragma once

#include "agent/sources/host.h"
#include "schema/layout.h"

/* A stream, and how raw values become its cells. All but `stream` may be left out. */
typedef struct {
    const char *key; /* Its name in the kernel's file, for sources that read by key. */
    tmk_stream stream;
    int64_t scale;  /* The stream's units in one raw unit. 0 means 1. */
    bool is_signed; /* Its raw values are int64. Not for a cumulative stream. */
    /* For cumulative streams: */
    int64_t max_rate; /* The most it can grow in a second, in the stream's units. 0: unknown. */
    bool wraps_32;    /* The kernel keeps it in 32 bits. */
    bool erratic;     /* When it falls far, the value is wrong: its tile has not been reset. */
    /* For the sources in hardware/: */
    bool setting;     /* It seldom changes, and is read about once a minute. */
    int64_t divisor;  /* For a stream that is real: raw units in `scale` of its own. 0 means 1. */
    uint64_t ceiling; /* The raw value at which the hardware stops counting. 0: none. */
} tmk_field;

/* What the user chose for one source. {0} gives the defaults. Lists end with NULL. */
typedef struct {
    const char *const *events;  /* For perf. NULL: its default set. */
    const char *const *include; /* Globs of the only tiles to keep. NULL or empty: all. */
    const char *const *exclude; /* Globs of tiles to leave out. NULL: the source's own, unless
                                   `include` has any. */
    const tmk_cpu_set *cpus;    /* Where reading may interrupt. NULL: all but isolated CPUs. */
    size_t max_series;          /* Tiles times streams. 0: TMK_DEFAULT_MAX_SERIES. */
    const char *state_path;     /* The state folder. NULL unless the agent publishes. */
} tmk_source_settings;

enum {
    TMK_DEFAULT_MAX_SERIES = 20000
};

/* What a source's functions are given. It stays at one address from `open` to `close`. */
typedef struct {
    const struct tmk_source *source;
    tmk_host *host; /* It may be another at each call: keep neither it nor what it lends. */
    const tmk_source_settings *settings;
    int64_t now_ns; /* On the boot clock. */
    void *state;    /* The source's own. */
    /* A call that fails may set these. */
    int64_t rest_ns; /* The least time until it is tried again. */
    bool absent;     /* The host lacks the hardware, which is no fault: the source is "off". */
    /* They start as the source's. `open` may point them at others, which last until `close`. */
    const char *help, *tile_title;
    const tmk_field *fields;
    size_t field_count;
    /* NULL, or a block that `open` makes and `close` frees. What `read` adds to it is published. */
    struct tmk_timeline *events;
} tmk_source_context;

/* One reading, as a source fills it in. What it does not set is absent. */
typedef struct tmk_reading tmk_reading;

typedef struct tmk_source {
    const char *name;  /* In --sources and in the `sources` table. */
    const char *space; /* NULL: the same as `name`. */
    const char *help;
    const char *tile_title;
    const tmk_field *fields;
    size_t field_count;
    const char *const *exclude; /* Globs of the tiles that are left out by default. */
    int64_t interval_ns;        /* The default for a costly source. 0: the agent's. */
    bool may_hang;              /* A read may wait long: run it off the sampling thread. */
    bool may_be_empty;          /* Having no tiles is no shortfall. */
    bool on_request;            /* Not among the default sources. */

    const struct tmk_device_class *devices; /* For the functions of hardware/devices.h. */

    /* `open` and `close` may be NULL. An `open` that fails leaves nothing to close. When `open` or
     * `read` fails it is tried again later; the message names the cause and the mend.
     * TMK_NOT_FOUND, TMK_PERMISSION_DENIED, TMK_UNIMPLEMENTED, TMK_FAILED_PRECONDITION and
     * TMK_INVALID_ARGUMENT make the source "unavailable", and other codes "failing". */
    bool (*open)(tmk_source_context *context, GError **error);
    bool (*read)(tmk_source_context *context, tmk_reading *reading, GError **error);
    void (*close)(tmk_source_context *context);
    bool reopens; /* After a `read` that fails it is closed, and opened afresh. */
} tmk_source;

/* Every source, ending with NULL. */
extern const tmk_source *const *tmk_sources;

/* Appends one, which is kept for good. Call it before any thread is started. */
void tmk_sources_add(const tmk_source *source);

/* By its name or its space's, in any letter case. NULL if there is none. */
const tmk_source *tmk_source_find(const char *name);

/* One tile of a reading. It is borrowed until `read` returns. */
typedef struct tmk_tile tmk_tile;

/* Adds a tile: "" in a space that has only one. The name need not end with NUL. Gives NULL for a
 * tile that is excluded, over the cap or already in this reading; the functions below take NULL and
 * do nothing. Tiles are found fastest when they come in the same order each time. */
tmk_tile *tmk_reading_tile(tmk_reading *reading, const char *name, size_t length);

/* Whether --include and --exclude leave such a tile out: for a source that chooses among many. */
bool tmk_reading_excludes(const tmk_reading *reading, const char *name);

/* The same as tmk_reading_tile, for a tile that is named by a number, such as a CPU. */
tmk_tile *tmk_reading_numbered_tile(tmk_reading *reading, unsigned number);

/* `field` is an index in the context's fields. A cumulative field is given its raw total. */
void tmk_tile_set(tmk_tile *tile, size_t field, uint64_t raw);

/* For a stream that is `real`. The value is in the stream's units. */
void tmk_tile_set_real(tmk_tile *tile, size_t field, double value);

/* Says which thing has the name now, such as a device number or a count of reopenings. When that
 * changes, the tile starts a new baseline. */
void tmk_tile_identify(tmk_tile *tile, uint64_t identity);

/* Makes the source "partial", or "stuck", until its next reading. The text says what is missing,
 * why, and the mend. Several are joined. */
void tmk_reading_partial(tmk_reading *reading, const char *format, ...) G_GNUC_PRINTF(2, 3);
void tmk_reading_stuck(tmk_reading *reading, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* For hardware that many hosts lack, which is no fault: makes the source "off" until its next
 * reading, with the reason "this host has no WHAT". */
void tmk_reading_absent(tmk_reading *reading, const char *what);
