/* The interface between telemark-agent and a module: a shared object, NAME.so, that reads the space
 * of counters NAME. A module includes this header and links nothing of Telemark's:
 *
 *     cc -shared -fPIC -o NAME.so NAME.c
 *
 * Each module runs in a process of its own. Its functions are called from one thread, and may
 * block, start threads and keep their state in static variables.
 *
 * Structs only grow, at their ends, and each side tells the other the sizes that it was built with.
 * A member that the module lacks counts as 0, and one that the agent lacks is ignored. */
#ifndef TELEMARK_MODULE_H
#define TELEMARK_MODULE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* It stays the same when a struct grows. An agent refuses a module of a version that it lacks. */
#define TMK_MODULE_VERSION 1

/* What `open` and `read` give. With any but the first, call `report` to say why. */
enum {
    TMK_MODULE_OK = 0,
    TMK_MODULE_ABSENT = 1,      /* This host has nothing to measure. Nobody is warned. */
    TMK_MODULE_UNAVAILABLE = 2, /* Someone must act first: grant a permission, load a driver. */
    TMK_MODULE_FAILED = 3       /* It should work, and this time it did not. */
};

/* A stream's kind. */
enum {
    TMK_MODULE_GAUGE = 0,      /* A level. */
    TMK_MODULE_CUMULATIVE = 1, /* A total, never negative. A fall of over 1/1024 is a reset. */
    TMK_MODULE_DELTA = 2       /* What happened since the previous reading. */
};

/* A stream's type. */
enum {
    TMK_MODULE_INT = 0,
    TMK_MODULE_DOUBLE = 1
};

typedef struct tmk_module_stream {
    const char *name; /* 1 to 64 of a-z, 0-9, '_' and '-', beginning with a letter. */
    const char *unit; /* "ns", "bytes", "ratio" or your own. NULL for a plain count. */
    const char *help; /* May be NULL. */
    uint32_t kind;
    uint32_t type;
} tmk_module_stream;

/* The agent's side. Call its functions only during `open`, `read` or `close`, on their thread.
 * They copy their strings, which are UTF-8. */
typedef struct tmk_module_agent tmk_module_agent;
struct tmk_module_agent {
    size_t size;      /* For TMK_MODULE_AGENT_HAS. */
    const char *root; /* The folder that holds proc/ and sys/: usually "/". */

    /* In `read`: begins a tile, such as a device, once in a reading. The values that follow are
     * its. Those set before any tile belong to the tile "". When `identity` changes, another thing
     * has the name, and its totals start afresh. It may always be 0. */
    void (*tile)(const tmk_module_agent *agent, const char *name, uint64_t identity);

    /* In `read`. `stream` is an index in the module's streams. What is not set is absent. */
    void (*set_int)(const tmk_module_agent *agent, uint32_t stream, int64_t value);
    void (*set_double)(const tmk_module_agent *agent, uint32_t stream, double value);

    /* Says what is wrong, and the mend, in `sources` and --doctor. In a `read` that gives
     * TMK_MODULE_OK it makes the source "partial". Several are joined. */
    void (*report)(const tmk_module_agent *agent, const char *format, ...)
        __attribute__((format(printf, 2, 3)));

    /* A line for the agent's log, at --module-log-level. */
    void (*log)(const tmk_module_agent *agent, const char *format, ...)
        __attribute__((format(printf, 2, 3)));
};

/* Whether the running agent has a member. Every agent has those up to `log`. */
#define TMK_MODULE_AGENT_HAS(agent, member) (offsetof(tmk_module_agent, member) < (agent)->size)

typedef struct tmk_module {
    /* TMK_MODULE_HEADER fills in these three. */
    uint32_t version;
    uint32_t size;
    uint32_t stream_size;

    uint32_t stream_count; /* 1 to 4096. */
    const tmk_module_stream *streams;
    const char *help;       /* What the space is about. May be NULL. */
    const char *tile_title; /* What a tile is, such as "GPU". May be NULL. */

    /* `open` is called once, `read` at each interval, and `close` at the end if `open` succeeded.
     * After a failure the process ends, and the module is loaded again later. `open` and `close`
     * may be NULL. */
    int (*open)(const tmk_module_agent *agent);
    int (*read)(const tmk_module_agent *agent);
    void (*close)(const tmk_module_agent *agent);
} tmk_module;

#define TMK_MODULE_HEADER                                                                          \
    .version = TMK_MODULE_VERSION, .size = sizeof(tmk_module),                                     \
    .stream_size = sizeof(tmk_module_stream)

/* The one function that a module defines. It is called once, first. Its result, and all that it
 * points to, must last and stay the same. */
__attribute__((visibility("default"))) const tmk_module *tmk_module_describe(void);

#ifdef __cplusplus
}
#endif

#endif
