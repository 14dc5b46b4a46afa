/* Reads back what libtelemark recorded, from the in-process backend or a trace file: through
 * callbacks, or into a model that a test can look through. The manual is docs/sdk.md.
 *
 * Times are nanoseconds of the recording host's CLOCK_BOOTTIME. The library makes the structs that
 * it hands out by pointer, and later versions add fields at their ends and values to their enums.
 * No string in them is NULL; they hold the program's bytes, which need not be UTF-8. */
#ifndef TELEMARK_READER_H
#define TELEMARK_READER_H

#include "telemark.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A trace file starts with these 8 bytes. */
#define TMK_TRACE_MAGIC "\x89TMKTRC\n"

enum {
    TMK_TRACE_TEXT_NUMBERS = 32768
};

/* It lies inside other structs, so its size is fixed. */
typedef struct {
    const char *text;
    /* Below TMK_TRACE_TEXT_NUMBERS. Unless it is 0, it stands for this text all through one trace,
     * so it can index a cache. A text may have several numbers. */
    uint32_t number;
} tmk_trace_text;

typedef struct {
    const char *process_name;
    int64_t pid;            /* As the program saw it, in its own namespace; so are the tids. */
    uint64_t id_base;       /* Random: it tells this recording from every other. */
    int64_t start_ts;       /* When the recording began. */
    int64_t wall_offset_ns; /* Add it to a time for nanoseconds since 1970. */
} tmk_trace_origin;

enum {
    TMK_TRACE_WHOLE,     /* It has ended, and was not reported before. */
    TMK_TRACE_OPEN,      /* Still running; `dur` is 0. */
    TMK_TRACE_ENDED,     /* The end of one that an agent may have seen open. */
    TMK_TRACE_UNFINISHED /* Its thread or the recording ended first; `dur` is 0. */
};

typedef struct {
    int64_t id, parent_id, ts, dur, tid;
    tmk_trace_text category, name;
    const tmk_arg *args; /* A key may repeat; the last counts. */
    size_t arg_count;
    uint32_t state; /* TMK_TRACE_ */
    bool async;
} tmk_trace_span;

typedef struct {
    int64_t id, ts, tid;
    tmk_trace_text class_name, name;
    const tmk_arg *args;
    size_t arg_count;
} tmk_trace_event;

/* A label, an entity or an event class. */
typedef struct {
    int64_t id;
    const char *name;
} tmk_trace_named;

typedef struct {
    int64_t id, head, tail, attribute;
    uint32_t relation; /* TMK_RELATION_ */
} tmk_trace_link;

typedef struct {
    int64_t span_id, ts;
    uint64_t key;
    uint32_t role; /* TMK_ROLE_ */
} tmk_trace_flow;

/* It is passed in arrays, so its size is fixed. */
typedef union {
    int64_t integer;
    double real;
} tmk_trace_value;

typedef struct {
    int64_t ts;
    tmk_trace_text name;
    tmk_trace_value value;
    bool real;
} tmk_trace_counter;

/* A thread's name from `ts` on. */
typedef struct {
    int64_t ts, tid;
    const char *name;
} tmk_trace_thread;

/* One stream of a frame. */
typedef struct {
    const tmk_app_stream *stream;
    const tmk_trace_value *values; /* For each tile: `real` if TMK_CELL_DOUBLE, else `integer`. */
    const double *summary;
    size_t summary_count;
} tmk_trace_column;

typedef struct {
    int64_t ts;
    const char *event;
    const char *space, *help, *tile_title;
    uint64_t layout; /* Frames of a trace that share it have the same space, streams and tiles. */
    const tmk_trace_column *const *columns;
    size_t stream_count;
    const char *const *tile_names; /* "" for a tile that goes by its index. */
    const uint8_t *controls;       /* For each tile, its TMK_CONTROL_ bits. */
    size_t tile_count;
} tmk_trace_frame;

/* What was lost since the previous report. */
typedef struct {
    uint64_t spans;   /* Dropped, as are the next two. */
    uint64_t records; /* Events, flow points, labels, entities, event classes and links. */
    uint64_t frames;  /* Frames and counter values. */
    uint64_t damaged; /* Stretches of the buffer that made no sense, and held an unknown number. */
} tmk_trace_loss;

/* Any callback may be NULL. What it is given lasts until it returns. The origin comes first. Each
 * thread's records come in the order written, and a span is written when it ends. */
typedef struct {
    size_t size; /* Of this struct. Without it, reading fails with -EINVAL. */
    void (*on_origin)(const tmk_trace_origin *origin, void *data);
    void (*on_span)(const tmk_trace_span *span, void *data);
    void (*on_event)(const tmk_trace_event *event, void *data);
    void (*on_label)(const tmk_trace_named *label, void *data);
    void (*on_entity)(const tmk_trace_named *entity, void *data);
    void (*on_event_class)(const tmk_trace_named *event_class, void *data);
    void (*on_link)(const tmk_trace_link *link, void *data);
    void (*on_flow)(const tmk_trace_flow *flow, void *data);
    void (*on_counter)(const tmk_trace_counter *counter, void *data);
    void (*on_frame)(const tmk_trace_frame *frame, void *data);
    void (*on_thread)(const tmk_trace_thread *thread, void *data);
    void (*on_loss)(const tmk_trace_loss *loss, void *data);
} tmk_trace_callbacks;

/* The next three work on the in-process trace, while other threads go on recording. They fail with
 * -ENODATA if that backend is off. Their callbacks must not call libtelemark, nor fork. */

/* Reads the trace, open spans included, and leaves it as it is. */
TMK_API int tmk_trace_read(const tmk_trace_callbacks *callbacks, void *data);

/* Reads all but the open spans and removes it from the trace, which makes room for more. */
TMK_API int tmk_trace_take(const tmk_trace_callbacks *callbacks, void *data);

/* Writes the trace to a file that `telemark import` takes, and leaves it as it is. */
TMK_API int tmk_trace_write_file(const char *path);

/* Fails, perhaps after some callbacks, with -ENOMSG if it is not a trace, -EPROTONOSUPPORT if its
 * version is newer, -EBADMSG if it is cut short or damaged, or as open and read do. */
TMK_API int tmk_trace_read_file(const char *path, const tmk_trace_callbacks *callbacks, void *data);

/* Likewise, from any source. `read` gives the number of bytes that it put in `bytes`, 0 at the end,
 * or a negative errno, which stops the reading and is returned. */
typedef ptrdiff_t (*tmk_trace_input)(void *source, void *bytes, size_t size);
TMK_API int tmk_trace_read_from(tmk_trace_input read, void *source,
                                const tmk_trace_callbacks *callbacks, void *data);

/* A model is a copy of a whole trace. */
typedef struct tmk_model tmk_model;

/* Reads the file, or the in-process trace if `path` is NULL. The caller frees `*model`, which is
 * NULL on failure. */
TMK_API int tmk_model_read(const char *path, tmk_model **model);
TMK_API void tmk_model_free(tmk_model *model);

enum {
    TMK_MODEL_SPANS,
    TMK_MODEL_EVENTS,
    TMK_MODEL_LABELS,
    TMK_MODEL_ENTITIES,
    TMK_MODEL_EVENT_CLASSES,
    TMK_MODEL_LINKS,
    TMK_MODEL_FLOWS,
    TMK_MODEL_COUNTERS,
    TMK_MODEL_FRAMES,
    TMK_MODEL_THREADS
};

TMK_API size_t tmk_model_count(const tmk_model *model, uint32_t kind);

/* The results belong to the model. An index out of range gives NULL. */
TMK_API const tmk_trace_origin *tmk_model_origin(const tmk_model *model);
TMK_API const tmk_trace_loss *tmk_model_loss(const tmk_model *model);
TMK_API const tmk_trace_span *tmk_model_span(const tmk_model *model, size_t index);
TMK_API const tmk_trace_event *tmk_model_event(const tmk_model *model, size_t index);
TMK_API const tmk_trace_named *tmk_model_label(const tmk_model *model, size_t index);
TMK_API const tmk_trace_named *tmk_model_entity(const tmk_model *model, size_t index);
TMK_API const tmk_trace_named *tmk_model_event_class(const tmk_model *model, size_t index);
TMK_API const tmk_trace_link *tmk_model_link(const tmk_model *model, size_t index);
TMK_API const tmk_trace_flow *tmk_model_flow(const tmk_model *model, size_t index);
TMK_API const tmk_trace_counter *tmk_model_counter(const tmk_model *model, size_t index);
TMK_API const tmk_trace_frame *tmk_model_frame(const tmk_model *model, size_t index);
TMK_API const tmk_trace_thread *tmk_model_thread(const tmk_model *model, size_t index);

#ifdef __cplusplus
}
#endif

#endif
