/* An application's spaces. Each frame carries its whole description, so it needs no earlier record:
 * a drop or a new agent cannot make it unreadable. */
#include "sdk/sized.h"
#include "sdk/thread.h"

#include <errno.h>
#include <stdlib.h>

enum {
    PLACE_FLAGS = TMK_CONTROL_USED | TMK_CONTROL_BACKGROUND | TMK_CONTROL_UNUSED,
    EDGE_FLAGS = TMK_CONTROL_SEPARATOR | TMK_CONTROL_LINK
};

typedef struct {
    sdk_stream fixed;
    char *texts; /* As in a frame; the name is first. */
    size_t texts_size;
    uint8_t *values;
    double *summary;
    uint32_t summary_room, summary_count;
} column;

struct tmk_app_space {
    char *texts;
    size_t texts_size;
    column *columns;
    uint32_t stream_count, tile_count;
    char **tile_names;
    uint8_t *controls;
};

static bool append_text(char **texts, size_t *size, const char *text, size_t room)
{
    char *grown = realloc(*texts, *size + sdk_text_length(sdk_or_empty(text), room) + 1);
    if (grown != NULL) {
        *texts = grown;
        *size += sdk_copy_text(grown + *size, text, room);
    }
    return grown != NULL;
}

static bool is_name(const char *name)
{
    return name != NULL && name[0] != '\0' && strlen(name) < SDK_NAME_BYTES;
}

static void store_int(const column *stream, uint32_t tile, int64_t value)
{
    size_t width = sdk_value_bytes(stream->fixed.type);
    int64_t most = INT64_MAX >> (64 - 8 * width);
    value = value > most ? most : value < -most - 1 ? -most - 1 : value;
    memcpy(stream->values + tile * width, &value, width);
}

static void store_double(const column *stream, uint32_t tile, double value)
{
    if (stream->fixed.type == TMK_CELL_DOUBLE) {
        memcpy(stream->values + tile * sizeof value, &value, sizeof value);
    } else if (value >= -0x1p63 && value < 0x1p63) {
        store_int(stream, tile, (int64_t)value);
    } else {
        store_int(stream, tile, value > 0 ? INT64_MAX : value < 0 ? INT64_MIN : 0);
    }
}

static void fill_with_default(const column *stream, uint32_t first, uint32_t end)
{
    for (uint32_t tile = first; tile < end; tile++) {
        store_double(stream, tile, stream->fixed.default_value);
    }
}

static void free_column(const column *stream)
{
    free(stream->texts);
    free(stream->values);
    free(stream->summary);
}

tmk_app_space *tmk_app_space_new(const char *name, const char *help, const char *tile_title,
                                 uint32_t tile_count)
{
    if (!is_name(name) || strchr(name, '.') != NULL) {
        errno = EINVAL;
        return NULL;
    }
    tmk_app_space *space = calloc(1, sizeof *space);
    bool described = space != NULL &&
                     append_text(&space->texts, &space->texts_size, name, SDK_NAME_BYTES) &&
                     append_text(&space->texts, &space->texts_size, help, SDK_STRING_BYTES) &&
                     append_text(&space->texts, &space->texts_size, tile_title, SDK_NAME_BYTES);
    int failure = described ? tmk_app_space_resize(space, tile_count) : -ENOMEM;
    if (failure != 0) {
        tmk_app_space_free(space);
        errno = -failure;
        return NULL;
    }
    return space;
}

void tmk_app_space_free(tmk_app_space *space)
{
    if (space == NULL) {
        return;
    }
    for (uint32_t i = 0; i < space->stream_count; i++) {
        free_column(&space->columns[i]);
    }
    for (uint32_t tile = 0; tile < space->tile_count; tile++) {
        free(space->tile_names[tile]);
    }
    free(space->texts);
    free(space->columns);
    free(space->tile_names);
    free(space->controls);
    free(space);
}

static bool make_column(column *made, const tmk_app_stream *stream, uint32_t tile_count)
{
    *made = (column){.fixed = {stream->type, stream->kind, stream->style, stream->paint,
                               stream->colour, stream->enum_count, stream->min, stream->max,
                               stream->zero, stream->default_value},
                     .summary_room = sdk_summary_count(stream)};
    made->values = malloc(tile_count * sdk_value_bytes(stream->type) + 1);
    made->summary = calloc(made->summary_room + 1, sizeof(double));
    bool whole = made->values != NULL && made->summary != NULL &&
                 append_text(&made->texts, &made->texts_size, stream->name, SDK_NAME_BYTES) &&
                 append_text(&made->texts, &made->texts_size, stream->help, SDK_STRING_BYTES);
    const char *const names[] = {stream->unit, stream->prefix, stream->suffix, stream->max_stream};
    for (size_t i = 0; whole && i < sizeof names / sizeof *names; i++) {
        whole = append_text(&made->texts, &made->texts_size, names[i], SDK_NAME_BYTES);
    }
    for (size_t i = 0; whole && i < stream->enum_count; i++) {
        whole = append_text(&made->texts, &made->texts_size, stream->enum_names[i], SDK_NAME_BYTES);
    }
    return whole;
}

static bool is_too_big(uint64_t stream_count, uint64_t tile_count)
{
    return stream_count > SDK_MAX_STREAMS || tile_count > SDK_MAX_TILES ||
           stream_count * tile_count > SDK_MAX_CELLS;
}

static int add_stream(tmk_app_space *space, const tmk_app_stream *stream)
{
    if (!is_name(stream->name) || !sdk_stream_is_valid(stream) ||
        (stream->enum_count > 0 && stream->enum_names == NULL)) {
        return -EINVAL;
    }
    for (uint32_t i = 0; i < space->stream_count; i++) {
        if (strcmp(space->columns[i].texts, stream->name) == 0) {
            return -EEXIST;
        }
    }
    if (is_too_big(space->stream_count + 1, space->tile_count)) {
        return -E2BIG;
    }
    column *columns = reallocarray(space->columns, space->stream_count + 1, sizeof *columns);
    if (columns == NULL) {
        return -ENOMEM;
    }
    space->columns = columns;
    column *added = &columns[space->stream_count];
    if (!make_column(added, stream, space->tile_count)) {
        free_column(added);
        return -ENOMEM;
    }
    fill_with_default(added, 0, space->tile_count);
    return (int)space->stream_count++;
}

int tmk_app_space_add_stream(tmk_app_space *space, const tmk_app_stream *stream)
{
    if (space == NULL || stream == NULL || stream->size < SDK_FIRST_STREAM_BYTES) {
        return -EINVAL;
    }
    tmk_app_stream known;
    sdk_copy_sized(&known, sizeof known, stream, stream->size);
    return add_stream(space, &known);
}

static bool grow_bytes(uint8_t **bytes, size_t size)
{
    uint8_t *grown = realloc(*bytes, size);
    *bytes = grown != NULL ? grown : *bytes;
    return grown != NULL;
}

/* A failure leaves some arrays longer than they need be, and the space as it was. */
static bool grow(tmk_app_space *space, uint32_t tile_count)
{
    char **names = reallocarray(space->tile_names, tile_count, sizeof *names);
    space->tile_names = names != NULL ? names : space->tile_names;
    if (names == NULL || !grow_bytes(&space->controls, tile_count)) {
        return false;
    }
    for (uint32_t tile = space->tile_count; tile < tile_count; tile++) {
        names[tile] = NULL;
        space->controls[tile] = TMK_CONTROL_USED;
    }
    for (uint32_t i = 0; i < space->stream_count; i++) {
        column *stream = &space->columns[i];
        if (!grow_bytes(&stream->values, tile_count * sdk_value_bytes(stream->fixed.type))) {
            return false;
        }
        fill_with_default(stream, space->tile_count, tile_count);
    }
    return true;
}

int tmk_app_space_resize(tmk_app_space *space, uint32_t tile_count)
{
    if (space == NULL) {
        return -EINVAL;
    }
    if (is_too_big(space->stream_count, tile_count)) {
        return -E2BIG;
    }
    if (tile_count > space->tile_count && !grow(space, tile_count)) {
        return -ENOMEM;
    }
    for (uint32_t tile = tile_count; tile < space->tile_count; tile++) {
        free(space->tile_names[tile]);
    }
    space->tile_count = tile_count;
    return 0;
}

int tmk_app_space_name_tile(tmk_app_space *space, uint32_t tile, const char *name)
{
    if (space == NULL || tile >= space->tile_count || !is_name(name)) {
        return -EINVAL;
    }
    char *copy = strdup(name);
    if (copy == NULL) {
        return -ENOMEM;
    }
    free(space->tile_names[tile]);
    space->tile_names[tile] = copy;
    return 0;
}

void tmk_app_space_reset(tmk_app_space *space)
{
    for (uint32_t i = 0; space != NULL && i < space->stream_count; i++) {
        fill_with_default(&space->columns[i], 0, space->tile_count);
        space->columns[i].summary_count = 0;
    }
    if (space != NULL && space->tile_count > 0) {
        memset(space->controls, TMK_CONTROL_USED, space->tile_count);
    }
}

static column *column_of(const tmk_app_space *space, int stream)
{
    return space != NULL && (uint32_t)stream < space->stream_count ? &space->columns[stream] : NULL;
}

void tmk_app_space_set_double(tmk_app_space *space, int stream, uint32_t tile, double value)
{
    const column *found = column_of(space, stream);
    if (found != NULL && tile < space->tile_count) {
        store_double(found, tile, value);
    }
}

void tmk_app_space_set_int(tmk_app_space *space, int stream, uint32_t tile, int64_t value)
{
    tmk_app_space_set_double(space, stream, tile, 0);
    tmk_app_space_add_int(space, stream, tile, value);
}

void tmk_app_space_add_int(tmk_app_space *space, int stream, uint32_t tile, int64_t value)
{
    const column *found = column_of(space, stream);
    if (found == NULL || tile >= space->tile_count) {
        return;
    }
    tmk_trace_value old = {.integer = sdk_value_at(found->values, found->fixed.type, tile)};
    int64_t sum;
    if (found->fixed.type == TMK_CELL_DOUBLE) {
        store_double(found, tile, old.real + (double)value);
    } else if (__builtin_add_overflow(old.integer, value, &sum)) {
        store_int(found, tile, value > 0 ? INT64_MAX : INT64_MIN);
    } else {
        store_int(found, tile, sum);
    }
}

void tmk_app_space_control(tmk_app_space *space, uint32_t first_tile, uint32_t count,
                           uint32_t flags)
{
    uint32_t kept = (flags & PLACE_FLAGS) != 0 ? EDGE_FLAGS : EDGE_FLAGS | PLACE_FLAGS;
    for (uint32_t tile = first_tile;
         space != NULL && tile < space->tile_count && tile - first_tile < count; tile++) {
        space->controls[tile] =
            (space->controls[tile] & kept) | (flags & (PLACE_FLAGS | EDGE_FLAGS));
    }
}

int tmk_app_space_summarize(tmk_app_space *space, int stream, const double *values, size_t count)
{
    column *found = column_of(space, stream);
    if (found == NULL || (count != 0 && (count != found->summary_room || values == NULL))) {
        return -EINVAL;
    }
    for (size_t i = 0; i < count; i++) {
        found->summary[i] = values[i];
    }
    found->summary_count = count;
    return 0;
}

static void put_frame(sdk_pen *pen, const sdk_frame *frame, const tmk_app_space *space,
                      const char *event)
{
    tmk_sdk_pen_put(pen, frame, sizeof *frame);
    tmk_sdk_pen_put(pen, event, strlen(event) + 1);
    tmk_sdk_pen_put(pen, space->texts, space->texts_size);
    for (uint32_t i = 0; i < space->stream_count; i++) {
        const column *stream = &space->columns[i];
        tmk_sdk_pen_put(pen, &stream->fixed, sizeof stream->fixed);
        tmk_sdk_pen_put(pen, stream->texts, stream->texts_size);
    }
    for (uint32_t tile = 0; tile < space->tile_count; tile++) {
        const char *name = sdk_or_empty(space->tile_names[tile]);
        tmk_sdk_pen_put(pen, name, strlen(name) + 1);
    }
    tmk_sdk_pen_put(pen, space->controls, space->tile_count);
    for (uint32_t i = 0; i < space->stream_count; i++) {
        const column *stream = &space->columns[i];
        tmk_sdk_pen_put(pen, stream->values,
                        space->tile_count * sdk_value_bytes(stream->fixed.type));
        tmk_sdk_pen_put(pen, &stream->summary_count, sizeof stream->summary_count);
        tmk_sdk_pen_put(pen, stream->summary, stream->summary_count * sizeof(double));
    }
}

void tmk_app_space_send(tmk_app_space *space, const char *event)
{
    sdk_thread *thread = space != NULL ? sdk_this_thread(SDK_LOST_FRAME) : NULL;
    if (thread == NULL) {
        return;
    }
    char name[SDK_NAME_BYTES];
    sdk_copy_text(name, event, sizeof name);
    sdk_frame frame = {.ts = sdk_clock_now(&thread->clock),
                       .stream_count = space->stream_count,
                       .tile_count = space->tile_count};
    sdk_pen ruler = {0};
    put_frame(&ruler, &frame, space, name);
    frame.head = sdk_make_head(SDK_FRAME, sdk_padded(ruler.written), 0, thread->tid);
    for (uint32_t i = 0; i < thread->outlet_count; i++) {
        sdk_pen pen;
        if (tmk_sdk_pen_open(&pen, &thread->outlets[i], ruler.written, thread->run)) {
            put_frame(&pen, &frame, space, name);
            tmk_sdk_pen_close(&pen);
        } else {
            sdk_count_drop(&thread->outlets[i].buffer, SDK_LOST_FRAME);
        }
    }
}
