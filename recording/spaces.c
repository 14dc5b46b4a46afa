#include "recording/spaces.h"

#include "schema/limits.h"
#include "schema/message.h"

enum {
    MAX_HELP_BYTES = 1024,
    MAX_SUMMARY_VALUES = 8192 /* In one frame. */
};

typedef struct {
    uint64_t layout_number;
    tmk_frame *frame; /* NULL if that layout is past a limit. */
    size_t series, bytes;
    bool started;
} known_space;

struct tmk_app_frames {
    GHashTable *by_name;
    tmk_name_is_reserved reserved;
    size_t series_left, bytes_left;
};

static void free_known(void *data)
{
    known_space *known = data;
    g_clear_pointer(&known->frame, tmk_frame_free);
    g_free(known);
}

tmk_app_frames *tmk_app_frames_new(size_t max_series, tmk_name_is_reserved reserved)
{
    tmk_app_frames *frames = g_new(tmk_app_frames, 1);
    *frames = (tmk_app_frames){
        .by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_known),
        .reserved = reserved,
        .series_left = MIN(max_series, TMK_MAX_APP_SERIES),
        .bytes_left = TMK_MAX_APP_LAYOUT_BYTES,
    };
    return frames;
}

void tmk_app_frames_free(tmk_app_frames *frames)
{
    g_hash_table_unref(frames->by_name);
    g_free(frames);
}

/* `pool` frees what is put in it. */
static void *keep(GPtrArray *pool, void *memory)
{
    g_ptr_array_add(pool, memory);
    return memory;
}

static char *keep_name(GPtrArray *pool, const char *text)
{
    return keep(pool, tmk_name_mend(text, TMK_MAX_NAME_BYTES));
}

static const Telemark__V1__Presentation *present(GPtrArray *pool, const tmk_app_stream *stream)
{
    G_STATIC_ASSERT((int)TMK_STYLE_ENUM == (int)TELEMARK__V1__STYLE__STYLE_ENUM);
    Telemark__V1__Presentation *shown = keep(pool, g_new(Telemark__V1__Presentation, 1));
    telemark__v1__presentation__init(shown);
    shown->style = (Telemark__V1__Style)stream->style;
    shown->min = stream->min;
    shown->max = stream->max;
    shown->zero = stream->zero;
    shown->paint_zero = stream->paint == TMK_PAINT_ZERO;
    shown->prefix = keep_name(pool, stream->prefix);
    shown->suffix = keep_name(pool, stream->suffix);
    shown->max_stream = keep_name(pool, stream->max_stream);
    shown->colour = stream->colour;
    shown->n_enum_names = stream->enum_count;
    shown->enum_names = keep(pool, g_new(char *, stream->enum_count));
    for (size_t i = 0; i < stream->enum_count; i++) {
        shown->enum_names[i] = keep_name(pool, stream->enum_names[i]);
    }
    return protobuf_c_message_get_packed_size(&shown->base) > 0 ? shown : NULL;
}

static GHashTable *new_name_set(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static tmk_space *make_space(const tmk_trace_frame *given, tmk_name_is_reserved reserved)
{
    G_STATIC_ASSERT((int)TMK_APP_CUMULATIVE == (int)TMK_CUMULATIVE &&
                    (int)TMK_APP_DELTA == (int)TMK_DELTA);
    g_autoptr(GPtrArray) pool = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) taken = new_name_set();
    g_autofree tmk_stream *streams = g_new(tmk_stream, given->stream_count);
    for (size_t i = 0; i < given->stream_count; i++) {
        const tmk_app_stream *stream = given->columns[i]->stream;
        streams[i] = (tmk_stream){
            .name = tmk_name_mend_distinct(stream->name, i, taken),
            .help = keep(pool, tmk_name_mend(stream->help, MAX_HELP_BYTES)),
            .unit = keep_name(pool, stream->unit),
            .kind = (tmk_stream_kind)stream->kind,
            .real = stream->type == TMK_CELL_DOUBLE,
            .presentation = present(pool, stream),
        };
    }
    g_autofree char *name =
        tmk_name_mend_space(given->space, streams, given->stream_count, reserved);
    return tmk_space_new(name, keep(pool, tmk_name_mend(given->help, MAX_HELP_BYTES)),
                         keep_name(pool, given->tile_title), streams, given->stream_count, NULL);
}

static tmk_layout *make_layout(const tmk_trace_frame *given, tmk_name_is_reserved reserved)
{
    g_autoptr(tmk_space) space = make_space(given, reserved);
    if (space == NULL) {
        return NULL;
    }
    g_autoptr(GHashTable) taken = new_name_set();
    g_autofree const char **tiles = g_new(const char *, given->tile_count);
    for (size_t i = 0; i < given->tile_count; i++) {
        char index[24];
        g_snprintf(index, sizeof index, "%zu", i);
        bool by_index = *given->tile_names[i] == '\0' && given->tile_count > 1;
        tiles[i] = tmk_name_mend_distinct(by_index ? index : given->tile_names[i], i, taken);
    }
    return tmk_layout_new(space, tiles, given->tile_count, NULL);
}

static void change_layout(tmk_app_frames *frames, known_space *known, const tmk_trace_frame *given)
{
    frames->series_left += known->series;
    frames->bytes_left += known->bytes;
    g_clear_pointer(&known->frame, tmk_frame_free);
    *known = (known_space){.layout_number = given->layout, .started = known->started};
    size_t series = given->tile_count * given->stream_count;
    g_autoptr(tmk_layout) layout =
        series <= frames->series_left ? make_layout(given, frames->reserved) : NULL;
    if (layout == NULL) {
        return;
    }
    g_autoptr(GBytes) packed = tmk_layout_pack(layout);
    if (g_bytes_get_size(packed) <= frames->bytes_left) {
        known->frame = tmk_frame_new(layout);
        known->series = series;
        known->bytes = g_bytes_get_size(packed);
        frames->series_left -= known->series;
        frames->bytes_left -= known->bytes;
    }
}

static known_space *find_or_add(tmk_app_frames *frames, const tmk_trace_frame *given)
{
    known_space *known = g_hash_table_lookup(frames->by_name, given->space);
    if (known == NULL && g_hash_table_size(frames->by_name) < TMK_MAX_APP_SPACES) {
        known = g_new0(known_space, 1);
        g_hash_table_insert(frames->by_name, g_strdup(given->space), known);
        change_layout(frames, known, given);
    } else if (known != NULL && known->layout_number != given->layout) {
        change_layout(frames, known, given);
    }
    return known;
}

/* NULL if there is nothing to say. */
static GBytes *pack_note(const tmk_trace_frame *given)
{
    g_autoptr(GPtrArray) summaries = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0, values = 0; i < given->stream_count; i++) {
        const tmk_trace_column *column = given->columns[i];
        values += column->summary_count;
        if (column->summary_count > 0 && values <= MAX_SUMMARY_VALUES) {
            Telemark__V1__Summary *summary = keep(summaries, g_new(Telemark__V1__Summary, 1));
            telemark__v1__summary__init(summary);
            summary->stream = (uint32_t)i;
            summary->n_values = column->summary_count;
            summary->values = (double *)column->summary;
        }
    }
    g_autofree char *event = tmk_name_mend(given->event, TMK_MAX_NAME_BYTES);
    Telemark__V1__FrameNote note = TELEMARK__V1__FRAME_NOTE__INIT;
    note.event = event;
    note.n_summaries = summaries->len;
    note.summaries = (Telemark__V1__Summary **)summaries->pdata;
    return *event != '\0' || summaries->len > 0 ? tmk_message_pack(&note.base) : NULL;
}

static unsigned tile_flags(uint8_t control)
{
    return (control & TMK_CONTROL_BACKGROUND ? TMK_TILE_BACKGROUND : 0) |
           (control & TMK_CONTROL_UNUSED ? TMK_TILE_UNUSED : 0) |
           (control & TMK_CONTROL_SEPARATOR ? TMK_TILE_SEPARATOR : 0) |
           (control & TMK_CONTROL_LINK ? TMK_TILE_LINK : 0);
}

static bool has_totals(const tmk_space *space)
{
    bool any = false;
    for (size_t i = 0; i < space->stream_count; i++) {
        any |= space->streams[i].kind == TMK_CUMULATIVE;
    }
    return any;
}

/* A program that lies may give one number to different layouts. */
static bool fits(const tmk_layout *layout, const tmk_trace_frame *given)
{
    return layout->tile_count == given->tile_count &&
           layout->space->stream_count == given->stream_count;
}

tmk_frame *tmk_app_frames_convert(tmk_app_frames *frames, const tmk_trace_frame *given)
{
    known_space *known = find_or_add(frames, given);
    tmk_frame *frame = known != NULL ? known->frame : NULL;
    if (frame == NULL || !fits(frame->layout, given)) {
        return NULL;
    }
    /* An earlier program may have used the same names. */
    unsigned baseline = !known->started && has_totals(frame->layout->space) ? TMK_TILE_BASELINE : 0;
    known->started = true;
    tmk_frame_clear(frame);
    for (size_t tile = 0; tile < given->tile_count; tile++) {
        frame->tile_flags[tile] = (uint8_t)(tile_flags(given->controls[tile]) | baseline);
        for (size_t stream = 0; stream < given->stream_count; stream++) {
            tmk_frame_set(frame, tile, stream,
                          (tmk_cell){.integer = given->columns[stream]->values[tile].integer});
        }
    }
    frame->note = pack_note(given);
    return frame;
}
