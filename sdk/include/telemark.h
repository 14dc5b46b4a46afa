/* libtelemark: records a program's spans, events and counters. The manual is docs/sdk.md.
 *
 *     tmk_init_args args = TMK_INIT_DEFAULTS;
 *     tmk_init(&args);
 *     { TMK_SPAN("db", "commit"); ... }
 *     tmk_shutdown();
 *
 * Any thread may call anything, unless a comment says otherwise. Calls that record never block,
 * copy their strings, and do nothing before tmk_init. What finds no room is dropped and counted.
 * None is for a signal handler.
 * A function that returns an int gives 0 or more on success, and a negative errno on failure.
 *
 * Later versions keep every function, constant and field. They add fields at the end of a struct
 * that starts with its `size`: zero then means "as before", and an earlier library ignores them. */
#ifndef TELEMARK_H
#define TELEMARK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TMK_API __attribute__((visibility("default")))

/* Starting and stopping. */

enum {
    TMK_BACKEND_IN_PROCESS = 1 << 0, /* Keeps the trace in memory: see telemark_reader.h. */
    TMK_BACKEND_SYSTEM = 1 << 1      /* Shares a buffer with this host's agent. */
};

/* Start from a preset. */
typedef struct {
    uint32_t size;               /* Of this struct. */
    uint32_t backends;           /* TMK_BACKEND_ bits. */
    uint32_t shmem_size_hint_kb; /* A multiple of 4 up to 32768; anything else gives 4096. */
    uint32_t reserved;           /* Must be 0. */
    const char *socket_path;     /* NULL: $TELEMARK_SOCKET, or else the agent's default. */
    const char *categories;      /* As tmk_set_categories. $TELEMARK_CATEGORIES overrides it. */
    const char *process_name;    /* NULL: the program's name. */
} tmk_init_args;

/* clang-format off */
#define TMK_INIT_DEFAULTS {sizeof(tmk_init_args), TMK_BACKEND_SYSTEM, 0, 0, NULL, NULL, NULL}
#define TMK_INIT_TESTING {sizeof(tmk_init_args), TMK_BACKEND_IN_PROCESS, 0, 0, NULL, NULL, NULL}
/* clang-format on */

/* NULL means TMK_INIT_DEFAULTS. An absent agent is no failure. Fails with -EALREADY if already
 * started, -EINVAL, -ENAMETOOLONG for the socket's path, -E2BIG for the categories, or the reason
 * that there is no buffer. */
TMK_API int tmk_init(const tmk_init_args *args);

/* Stops recording and discards the in-process trace. It does not wait: a connected agent keeps the
 * buffer and reads the rest. tmk_init may be called again. */
TMK_API void tmk_shutdown(void);

/* The library's version, such as "1.2.0". */
TMK_API const char *tmk_version(void);

/* Words for a failure of any function of the library. */
TMK_API const char *tmk_strerror(int failure);

/* The size that each backend's buffer got, or 0 if not started. */
TMK_API uint32_t tmk_buffer_size_kb(void);

/* Whether an agent is connected or the in-process backend is on. Ask before gathering a frame. */
TMK_API bool tmk_is_recording(void);

/* How many records one backend has dropped since tmk_init. */
TMK_API uint64_t tmk_dropped(uint32_t backend);

/* Waits until the agent has kept all that was recorded before the call. Fails with -ETIMEDOUT.
 * Without the system backend it succeeds at once, as does tmk_wait_for_room. */
TMK_API int tmk_flush(uint32_t timeout_ms);

/* Waits until half of the system buffer is free, for a program that would rather wait than drop.
 * It is cheap if there is room. Fails with -ETIMEDOUT. */
TMK_API int tmk_wait_for_room(uint32_t timeout_ms);

/* Categories. */

/* Replaces the rules, such as "-*,db,net.*". All categories start on; then each rule in turn
 * switches those that match on, or off after a "-". Fails with -E2BIG past 1023 bytes. */
TMK_API int tmk_set_categories(const char *rules);

/* False also when not started. */
TMK_API bool tmk_category_is_enabled(const char *category);

/* Arguments. */

enum {
    TMK_ARG_TYPE_INT,
    TMK_ARG_TYPE_UINT,
    TMK_ARG_TYPE_DOUBLE,
    TMK_ARG_TYPE_BOOL, /* In `integer`, as 0 or 1. */
    TMK_ARG_TYPE_STRING
};

/* It is passed in arrays, so its size is fixed. */
typedef struct {
    const char *key;
    uint32_t type; /* TMK_ARG_TYPE_ */
    union {
        int64_t integer;
        uint64_t unsigned_integer;
        double real;
        const char *string;
    } value;
} tmk_arg;

#define TMK_DEFINE_ARG_(name, value_type, tag, member)                                             \
    static inline tmk_arg name(const char *key, value_type value)                                  \
    {                                                                                              \
        tmk_arg arg = {key, tag, {0}};                                                             \
        arg.value.member = value;                                                                  \
        return arg;                                                                                \
    }

/* tmk_arg_int("rows", 12), and so on. */
TMK_DEFINE_ARG_(tmk_arg_int, int64_t, TMK_ARG_TYPE_INT, integer)
TMK_DEFINE_ARG_(tmk_arg_uint, uint64_t, TMK_ARG_TYPE_UINT, unsigned_integer)
TMK_DEFINE_ARG_(tmk_arg_double, double, TMK_ARG_TYPE_DOUBLE, real)
TMK_DEFINE_ARG_(tmk_arg_bool, bool, TMK_ARG_TYPE_BOOL, integer)
TMK_DEFINE_ARG_(tmk_arg_string, const char *, TMK_ARG_TYPE_STRING, string)

/* Spans. They nest on their thread, and only that thread may end one or add to it. Each is named
 * by its id, which is the one in the store. An id of 0 means "not recorded", and every call accepts
 * and ignores it. */

TMK_API int64_t tmk_span_begin(const char *category, const char *name);

/* Also ends any spans still open inside it. */
TMK_API void tmk_span_end(int64_t span);

/* The innermost open span of this thread, or 0. */
TMK_API int64_t tmk_span_current(void);

TMK_API void tmk_span_add_args(int64_t span, const tmk_arg *args, size_t count);

enum {
    TMK_MEASURE_CYCLES = 1 << 0,       /* The argument "cycles", in user mode. */
    TMK_MEASURE_INSTRUCTIONS = 1 << 1, /* "instructions", likewise. */
    TMK_MEASURE_FAULTS = 1 << 2,       /* "page_faults" */
    TMK_MEASURE_CPU_TIME = 1 << 3,     /* "cpu_time_ns" */
    TMK_MEASURE_PREEMPTIONS = 1 << 4,  /* "preemptions": how often the thread lost its CPU. */
    TMK_MEASURE_WAITS = 1 << 5,        /* "waits": how often it blocked. */
    TMK_MEASURE_IO = 1 << 6,           /* "io_bytes": read from disk, or dirtied for writing. */
    TMK_MEASURE_ALL = 0x7f
};

/* Counts from now to the span's end, into its arguments. This costs system calls. Gives the
 * TMK_MEASURE_ bits that this host can count; the others are left out. */
TMK_API uint32_t tmk_span_measure(int64_t span, uint32_t counters);

/* An async span may overlap others, and end on any thread. The caller keeps this struct, and may
 * move it. Its size is fixed. */
typedef struct {
    uint64_t opaque[64];
} tmk_async_span;

/* Gives its id, or 0. Its parent is this thread's current span. */
TMK_API int64_t tmk_async_begin(tmk_async_span *span, const char *category, const char *name);

/* Likewise under any span of this process, for code that keeps track of its own tasks. */
TMK_API int64_t tmk_async_begin_in(tmk_async_span *span, int64_t parent, const char *category,
                                   const char *name);

TMK_API void tmk_async_end(tmk_async_span *span, const tmk_arg *args, size_t count);

/* Flows join the spans that give the same key, across threads, processes and hosts. */

enum {
    TMK_ROLE_BEGIN,
    TMK_ROLE_STEP,
    TMK_ROLE_END
};

TMK_API void tmk_flow(int64_t span, uint32_t role, uint64_t key);

/* The key for a text, such as a request id. It is the same on every host and in every version. */
TMK_API uint64_t tmk_flow_key(const char *text);

/* Instants, counters and names. */

/* An event at this time on this thread, whose class is `category`. Gives its id, or 0. */
TMK_API int64_t tmk_instant(const char *category, const char *name, const tmk_arg *args,
                            size_t count);

/* Asks the agent for a capture of the seconds around now, and does not wait. It records an instant
 * named `reason` in the category TMK_TRIGGER_CATEGORY, and gives its id, or 0. The agent's rules
 * and rate limits decide what comes of it. */
#define TMK_TRIGGER_CATEGORY "trigger"
TMK_API int64_t tmk_trigger(const char *reason);

/* A gauge named "space.stream", whose tile is the pid. Counters are in the category "counter". */
TMK_API void tmk_counter_int(const char *name, int64_t value);
TMK_API void tmk_counter_double(const char *name, double value);

/* Until this is called, a thread has the name that the kernel had for it at its first record. */
TMK_API void tmk_set_thread_name(const char *name);

/* The graph. Each call gives the new object's id, or 0 if not started. A link joins any two ids,
 * those of spans and instants too. */

enum {
    TMK_RELATION_RETENTION, /* The head owns the tail. */
    TMK_RELATION_EXECUTION, /* The head follows the tail, or the tail is an event of the head. */
    TMK_RELATION_DATA,      /* The head consumes the tail's data. */
    TMK_RELATION_LABEL      /* The tail is a label that describes the head. */
};

TMK_API int64_t tmk_declare_label(const char *text);
TMK_API int64_t tmk_declare_entity(const char *name);
TMK_API int64_t tmk_declare_event_class(const char *name);

/* `attribute` is the id of a label or an event class that states the link's role, or 0. */
TMK_API int64_t tmk_declare_link(uint32_t relation, int64_t head, int64_t tail, int64_t attribute);

/* Spaces: a row of tiles with a value for each stream, sent as frames. One thread at a time may
 * use a space. It is independent of tmk_init and tmk_shutdown. */

enum {
    TMK_CELL_INT64,
    TMK_CELL_DOUBLE,
    TMK_CELL_BYTE, /* Signed, of 8, 16 and 32 bits. Values saturate. */
    TMK_CELL_SHORT,
    TMK_CELL_INT
};

enum {
    TMK_APP_GAUGE,
    TMK_APP_CUMULATIVE,
    TMK_APP_DELTA
};

enum {
    TMK_STYLE_PLAIN,
    TMK_STYLE_PLUS,        /* Marks values above `max`. */
    TMK_STYLE_MAX_VAR,     /* Scaled to the same tile in `max_stream`, or else to the largest. */
    TMK_STYLE_PERCENT,     /* Of the range from `min` to `max`. */
    TMK_STYLE_PERCENT_VAR, /* Of the same tile in `max_stream`. */
    TMK_STYLE_ENUM         /* An index into `enum_names`. */
};

enum {
    TMK_PAINT_PLAIN,
    TMK_PAINT_ZERO /* Tiles that equal `zero` are drawn as empty frames. */
};

enum {
    TMK_CONTROL_USED = 1 << 0,
    TMK_CONTROL_BACKGROUND = 1 << 1,
    TMK_CONTROL_UNUSED = 1 << 2,
    TMK_CONTROL_SEPARATOR = 1 << 3, /* A divider before the tile. */
    TMK_CONTROL_LINK = 1 << 4       /* A connector to the next tile. */
};

/* Zero it, set `size` and `name`, then what else you need. */
typedef struct {
    uint32_t size;   /* Of this struct. */
    uint32_t type;   /* TMK_CELL_ */
    uint32_t kind;   /* TMK_APP_ */
    uint32_t style;  /* TMK_STYLE_ */
    uint32_t paint;  /* TMK_PAINT_ */
    uint32_t colour; /* 0xRRGGBB */
    const char *name;
    const char *help;
    const char *unit; /* "ns", "bytes", "ratio", ... */
    const char *prefix;
    const char *suffix;
    const char *max_stream; /* The name of a stream of the same space. */
    const char *const *enum_names;
    size_t enum_count;
    double min, max, zero;
    double default_value; /* Of each tile, at first and after a reset. */
} tmk_app_stream;

typedef struct tmk_app_space tmk_app_space;

/* `name` has no dot. Gives NULL and sets errno on failure; the other calls accept NULL. */
TMK_API tmk_app_space *tmk_app_space_new(const char *name, const char *help, const char *tile_title,
                                         uint32_t tile_count);
TMK_API void tmk_app_space_free(tmk_app_space *space);

/* Gives the stream's index. Fails with -EINVAL, -EEXIST, -E2BIG or -ENOMEM. */
TMK_API int tmk_app_space_add_stream(tmk_app_space *space, const tmk_app_stream *stream);

/* Tiles that stay keep their values. New ones are used, and named by their index. */
TMK_API int tmk_app_space_resize(tmk_app_space *space, uint32_t tile_count);

/* The names of a space's tiles must differ. */
TMK_API int tmk_app_space_name_tile(tmk_app_space *space, uint32_t tile, const char *name);

/* The calls from here on neither allocate nor block, and ignore a stream or tile out of range. */

/* Gives every cell its default, makes every tile plainly used, and drops the summaries. */
TMK_API void tmk_app_space_reset(tmk_app_space *space);

TMK_API void tmk_app_space_set_int(tmk_app_space *space, int stream, uint32_t tile, int64_t value);
TMK_API void tmk_app_space_add_int(tmk_app_space *space, int stream, uint32_t tile, int64_t value);
TMK_API void tmk_app_space_set_double(tmk_app_space *space, int stream, uint32_t tile,
                                      double value);

/* Adds TMK_CONTROL_ flags to `count` tiles. Used, background and unused replace one another. */
TMK_API void tmk_app_space_control(tmk_app_space *space, uint32_t first_tile, uint32_t count,
                                   uint32_t flags);

/* Two values (numerator, denominator) for the percent styles, one for each name for an enum, and
 * otherwise one. Fails with -EINVAL for another count, but 0 drops the summary. */
TMK_API int tmk_app_space_summarize(tmk_app_space *space, int stream, const double *values,
                                    size_t count);

/* Records a frame of the whole space, at the point in the program that `event` names. */
TMK_API void tmk_app_space_send(tmk_app_space *space, const char *event);

/* The macros. They are quicker than the functions, and when the category is off they evaluate
 * nothing else. The category is a string literal. The name may be any string; a literal is
 * quickest. */

/* A span that ends with the enclosing scope. */
#define TMK_SPAN(category, name) TMK_SPAN_AS(TMK_JOIN_(tmk_scope_, __COUNTER__), category, name)

/* Likewise, and declares `variable`, which holds its id. */
#define TMK_SPAN_AS(variable, category, name)                                                      \
    const int64_t variable __attribute__((cleanup(tmk_scope_end_), unused)) =                      \
        TMK_SPAN_BEGIN(category, name)

/* Gives an id for tmk_span_end. */
#define TMK_SPAN_BEGIN(category, name)                                                             \
    __extension__({                                                                                \
        TMK_SITE_(category, name);                                                                 \
        tmk_site_is_on_(&tmk_site_) ? tmk_site_span_begin(&tmk_site_, name) : 0;                   \
    })

/* TMK_SPAN_ARGS(span, tmk_arg_int("rows", n), tmk_arg_string("table", table)) */
#define TMK_SPAN_ARGS(span, ...)                                                                   \
    do {                                                                                           \
        const int64_t tmk_span_ = (span);                                                          \
        if (tmk_span_ != 0) {                                                                      \
            TMK_ADD_ARGS_(tmk_span_, __VA_ARGS__);                                                 \
        }                                                                                          \
    } while (0)

#define TMK_INSTANT(category, name)                                                                \
    do {                                                                                           \
        TMK_SITE_(category, name);                                                                 \
        if (tmk_site_is_on_(&tmk_site_)) {                                                         \
            tmk_site_instant(&tmk_site_, name, NULL, 0);                                           \
        }                                                                                          \
    } while (0)

#define TMK_INSTANT_ARGS(category, name, ...)                                                      \
    do {                                                                                           \
        TMK_SITE_(category, name);                                                                 \
        if (tmk_site_is_on_(&tmk_site_)) {                                                         \
            TMK_INSTANT_WITH_(&tmk_site_, name, __VA_ARGS__);                                      \
        }                                                                                          \
    } while (0)

/* A floating-point value is kept as a double, any other as an int64. */
#define TMK_COUNTER(name, value)                                                                   \
    do {                                                                                           \
        TMK_SITE_("counter", name);                                                                \
        if (tmk_site_is_on_(&tmk_site_)) {                                                         \
            if (__builtin_classify_type((value) + 0) == __builtin_classify_type(0.0)) {            \
                tmk_site_counter_double(&tmk_site_, name, TMK_CAST_(double, value));               \
            } else {                                                                               \
                tmk_site_counter_int(&tmk_site_, name, TMK_CAST_(int64_t, value));                 \
            }                                                                                      \
        }                                                                                          \
    } while (0)

/* What the macros are made of. It is part of the ABI, but not for direct use. */

/* One use of a macro. Programs hold it and read `enabled`, so it never changes. The library keeps
 * no pointer to it, so its code may be unloaded. */
typedef struct {
    const uint8_t *enabled; /* The category's switch; until the first use, any byte but 0. */
    const char *category;
    const char *name; /* NULL if it is made at run time. */
    uint64_t cache;
} tmk_site;

TMK_API int64_t tmk_site_span_begin(tmk_site *site, const char *name);
TMK_API int64_t tmk_site_instant(tmk_site *site, const char *name, const tmk_arg *args,
                                 size_t count);
TMK_API void tmk_site_counter_int(tmk_site *site, const char *name, int64_t value);
TMK_API void tmk_site_counter_double(tmk_site *site, const char *name, double value);

#ifdef __cplusplus
/* The array is made within the call, so that a temporary string outlives it. */
extern "C++" {
template <size_t count> inline void tmk_add_args_(int64_t span, const tmk_arg (&args)[count])
{
    tmk_span_add_args(span, args, count);
}

template <size_t count>
inline void tmk_instant_with_(tmk_site *site, const char *name, const tmk_arg (&args)[count])
{
    tmk_site_instant(site, name, args, count);
}

/* Without it Clang warns of a temporary name that dangles, in a branch that is never taken. */
constexpr const char *tmk_literal_(const char *name)
{
    return name;
}
}
#define TMK_LITERAL_(name) tmk_literal_(name)
#define TMK_ADD_ARGS_(span, ...) tmk_add_args_(span, {__VA_ARGS__})
#define TMK_INSTANT_WITH_(site, name, ...) tmk_instant_with_(site, name, {__VA_ARGS__})
#define TMK_CAST_(type, value) static_cast<type>(value)
#else
#define TMK_ADD_ARGS_(span, ...)                                                                   \
    const tmk_arg tmk_args_[] = {__VA_ARGS__};                                                     \
    tmk_span_add_args(span, tmk_args_, sizeof tmk_args_ / sizeof *tmk_args_)
#define TMK_INSTANT_WITH_(site, name, ...)                                                         \
    const tmk_arg tmk_args_[] = {__VA_ARGS__};                                                     \
    tmk_site_instant(site, name, tmk_args_, sizeof tmk_args_ / sizeof *tmk_args_)
#define TMK_LITERAL_(name) (name)
#define TMK_CAST_(type, value) ((type)(value))
#endif
#define TMK_PASTE_(a, b) a##b
#define TMK_JOIN_(a, b) TMK_PASTE_(a, b)
#define TMK_SITE_(category, name)                                                                  \
    static const uint8_t tmk_unused_yet_ = 1;                                                      \
    static tmk_site tmk_site_ = {&tmk_unused_yet_, "" category,                                    \
                                 __builtin_constant_p(name) ? TMK_LITERAL_(name) : NULL, 0}

static inline bool tmk_site_is_on_(const tmk_site *site)
{
    const uint8_t *enabled = __atomic_load_n(&site->enabled, __ATOMIC_RELAXED);
    return __builtin_expect(__atomic_load_n(enabled, __ATOMIC_RELAXED), 0) != 0;
}

static inline void tmk_scope_end_(const int64_t *span)
{
    if (*span != 0) {
        tmk_span_end(*span);
    }
}

#ifdef __cplusplus
}
#endif

#endif
