/* A model: what the reader's callbacks are given, copied so that it lasts. */
#include "sdk/every_callback.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    KINDS = TMK_MODEL_THREADS + 1,
    BLOCK_BYTES = 65536
};

typedef struct block {
    struct block *previous;
    size_t used, size;
    _Alignas(8) char bytes[];
} block;

typedef struct {
    const void **items;
    size_t count, room;
} list;

struct tmk_model {
    tmk_trace_origin origin;
    tmk_trace_loss loss;
    list lists[KINDS];
    const char *texts[TMK_TRACE_TEXT_NUMBERS];
    block *blocks;
    bool out_of_memory; /* Then copies give NULL, and the model is thrown away. */
};

static void *copy(tmk_model *model, const void *bytes, size_t size)
{
    size_t padded = (size + 7) & ~(size_t)7;
    block *last = model->blocks;
    if (last == NULL || last->size - last->used < padded) {
        size_t room = padded > BLOCK_BYTES ? padded : BLOCK_BYTES;
        last = malloc(sizeof *last + room);
        if (last == NULL) {
            model->out_of_memory = true;
            return NULL;
        }
        last->previous = model->blocks;
        last->used = 0;
        last->size = room;
        model->blocks = last;
    }
    last->used += padded;
    return memcpy(last->bytes + last->used - padded, bytes, size);
}

static void keep_string(tmk_model *model, const char **text)
{
    *text = copy(model, *text, strlen(*text) + 1);
}

static void keep_text(tmk_model *model, tmk_trace_text *text)
{
    if (text->number == 0 || model->texts[text->number] == NULL) {
        keep_string(model, &text->text);
        model->texts[text->number] = text->text;
    }
    text->text = model->texts[text->number];
}

static const char *const *copy_strings(tmk_model *model, const char *const *texts, size_t count)
{
    const char **kept = copy(model, texts, count * sizeof *texts);
    for (size_t i = 0; kept != NULL && i < count; i++) {
        keep_string(model, &kept[i]);
    }
    return kept;
}

static const tmk_arg *copy_args(tmk_model *model, const tmk_arg *args, size_t count)
{
    tmk_arg *kept = copy(model, args, count * sizeof *args);
    for (size_t i = 0; kept != NULL && i < count; i++) {
        keep_string(model, &kept[i].key);
        if (kept[i].type == TMK_ARG_TYPE_STRING) {
            keep_string(model, &kept[i].value.string);
        }
    }
    return kept;
}

static void append(tmk_model *model, uint32_t kind, const void *object, size_t size)
{
    list *objects = &model->lists[kind];
    if (objects->count == objects->room) {
        size_t room = 2 * objects->room + 16;
        const void **items = reallocarray(objects->items, room, sizeof *items);
        if (items == NULL) {
            model->out_of_memory = true;
            return;
        }
        objects->items = items;
        objects->room = room;
    }
    objects->items[objects->count++] = copy(model, object, size);
}

static void on_origin(const tmk_trace_origin *origin, void *data)
{
    tmk_model *model = data;
    model->origin = *origin;
    keep_string(model, &model->origin.process_name);
}

static void on_span(const tmk_trace_span *span, void *model)
{
    tmk_trace_span kept = *span;
    keep_text(model, &kept.category);
    keep_text(model, &kept.name);
    kept.args = copy_args(model, span->args, span->arg_count);
    append(model, TMK_MODEL_SPANS, &kept, sizeof kept);
}

static void on_event(const tmk_trace_event *event, void *model)
{
    tmk_trace_event kept = *event;
    keep_text(model, &kept.class_name);
    keep_text(model, &kept.name);
    kept.args = copy_args(model, event->args, event->arg_count);
    append(model, TMK_MODEL_EVENTS, &kept, sizeof kept);
}

static void append_named(tmk_model *model, uint32_t kind, tmk_trace_named named)
{
    keep_string(model, &named.name);
    append(model, kind, &named, sizeof named);
}

static void on_label(const tmk_trace_named *label, void *model)
{
    append_named(model, TMK_MODEL_LABELS, *label);
}

static void on_entity(const tmk_trace_named *entity, void *model)
{
    append_named(model, TMK_MODEL_ENTITIES, *entity);
}

static void on_event_class(const tmk_trace_named *event_class, void *model)
{
    append_named(model, TMK_MODEL_EVENT_CLASSES, *event_class);
}

static void on_link(const tmk_trace_link *link, void *model)
{
    append(model, TMK_MODEL_LINKS, link, sizeof *link);
}

static void on_flow(const tmk_trace_flow *flow, void *model)
{
    append(model, TMK_MODEL_FLOWS, flow, sizeof *flow);
}

static void on_counter(const tmk_trace_counter *counter, void *model)
{
    tmk_trace_counter kept = *counter;
    keep_text(model, &kept.name);
    append(model, TMK_MODEL_COUNTERS, &kept, sizeof kept);
}

static const tmk_trace_column *copy_column(tmk_model *model, const tmk_trace_column *column,
                                           size_t tile_count)
{
    tmk_app_stream stream = *column->stream;
    const char **texts[] = {&stream.name,   &stream.help,   &stream.unit,
                            &stream.prefix, &stream.suffix, &stream.max_stream};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        keep_string(model, texts[i]);
    }
    stream.enum_names = copy_strings(model, stream.enum_names, stream.enum_count);
    tmk_trace_column kept = *column;
    kept.stream = copy(model, &stream, sizeof stream);
    kept.values = copy(model, column->values, tile_count * sizeof *column->values);
    kept.summary = copy(model, column->summary, column->summary_count * sizeof(double));
    return copy(model, &kept, sizeof kept);
}

static void on_frame(const tmk_trace_frame *frame, void *model)
{
    tmk_trace_frame kept = *frame;
    keep_string(model, &kept.event);
    keep_string(model, &kept.space);
    keep_string(model, &kept.help);
    keep_string(model, &kept.tile_title);
    kept.tile_names = copy_strings(model, frame->tile_names, frame->tile_count);
    kept.controls = copy(model, frame->controls, frame->tile_count);
    const tmk_trace_column **columns =
        copy(model, frame->columns, frame->stream_count * sizeof *columns);
    for (size_t i = 0; columns != NULL && i < frame->stream_count; i++) {
        columns[i] = copy_column(model, frame->columns[i], frame->tile_count);
    }
    kept.columns = columns;
    append(model, TMK_MODEL_FRAMES, &kept, sizeof kept);
}

static void on_thread(const tmk_trace_thread *thread, void *model)
{
    tmk_trace_thread kept = *thread;
    keep_string(model, &kept.name);
    append(model, TMK_MODEL_THREADS, &kept, sizeof kept);
}

static void on_loss(const tmk_trace_loss *loss, void *data)
{
    tmk_model *model = data;
    model->loss.spans += loss->spans;
    model->loss.records += loss->records;
    model->loss.frames += loss->frames;
    model->loss.damaged += loss->damaged;
}

static const tmk_trace_callbacks callbacks = TMK_EVERY_CALLBACK;

int tmk_model_read(const char *path, tmk_model **model)
{
    *model = NULL;
    tmk_model *made = calloc(1, sizeof *made);
    if (made == NULL) {
        return -ENOMEM;
    }
    int failure = path != NULL ? tmk_trace_read_file(path, &callbacks, made)
                               : tmk_trace_read(&callbacks, made);
    if (failure != 0 || made->out_of_memory) {
        tmk_model_free(made);
        return failure != 0 ? failure : -ENOMEM;
    }
    *model = made;
    return 0;
}

void tmk_model_free(tmk_model *model)
{
    if (model == NULL) {
        return;
    }
    for (size_t kind = 0; kind < KINDS; kind++) {
        free(model->lists[kind].items);
    }
    while (model->blocks != NULL) {
        block *last = model->blocks;
        model->blocks = last->previous;
        free(last);
    }
    free(model);
}

size_t tmk_model_count(const tmk_model *model, uint32_t kind)
{
    return kind < KINDS ? model->lists[kind].count : 0;
}

const tmk_trace_origin *tmk_model_origin(const tmk_model *model)
{
    return &model->origin;
}

const tmk_trace_loss *tmk_model_loss(const tmk_model *model)
{
    return &model->loss;
}

#define DEFINE_GETTER(name, type, kind)                                                            \
    const type *name(const tmk_model *model, size_t index)                                         \
    {                                                                                              \
        return index < model->lists[kind].count ? model->lists[kind].items[index] : NULL;          \
    }

DEFINE_GETTER(tmk_model_span, tmk_trace_span, TMK_MODEL_SPANS)
DEFINE_GETTER(tmk_model_event, tmk_trace_event, TMK_MODEL_EVENTS)
DEFINE_GETTER(tmk_model_label, tmk_trace_named, TMK_MODEL_LABELS)
DEFINE_GETTER(tmk_model_entity, tmk_trace_named, TMK_MODEL_ENTITIES)
DEFINE_GETTER(tmk_model_event_class, tmk_trace_named, TMK_MODEL_EVENT_CLASSES)
DEFINE_GETTER(tmk_model_link, tmk_trace_link, TMK_MODEL_LINKS)
DEFINE_GETTER(tmk_model_flow, tmk_trace_flow, TMK_MODEL_FLOWS)
DEFINE_GETTER(tmk_model_counter, tmk_trace_counter, TMK_MODEL_COUNTERS)
DEFINE_GETTER(tmk_model_frame, tmk_trace_frame, TMK_MODEL_FRAMES)
DEFINE_GETTER(tmk_model_thread, tmk_trace_thread, TMK_MODEL_THREADS)
