/* Decodes a frame of an application's space. */
#include "sdk/decoder.h"

#include <errno.h>

enum {
    CONTROL_FLAGS = 2 * TMK_CONTROL_LINK - 1
};

typedef struct {
    tmk_trace_column column;
    tmk_app_stream stream;
} decoded_stream;

/* The frame's arrays, cut from one allocation. */
typedef struct {
    decoded_stream *streams;
    tmk_trace_value *values;
    double *summaries;
    const tmk_trace_column **columns;
    const char **names; /* The tiles', then the enums'. */
} arrays;

/* Every enum name and summary takes room in the record, which bounds their number. */
static bool make_arrays(sdk_decoder *decoder, const sdk_frame *record, arrays *made)
{
    size_t streams = record->stream_count;
    size_t cells = streams * record->tile_count;
    size_t extras = streams * SDK_MAX_ENUM_NAMES;
    extras = extras < sdk_head_size(record->head) ? extras : sdk_head_size(record->head);
    size_t size = streams * sizeof(decoded_stream) + (cells + extras) * sizeof(double) +
                  (streams + record->tile_count + extras) * sizeof(void *);
    made->streams = tmk_sdk_scratch(&decoder->frame, size);
    if (made->streams == NULL) {
        return false;
    }
    made->values = (tmk_trace_value *)(made->streams + streams);
    made->summaries = (double *)(made->values + cells);
    made->columns = (const tmk_trace_column **)(made->summaries + extras);
    made->names = (const char **)(made->columns + streams);
    return true;
}

static void take_names(sdk_cursor *cursor, const char **names, size_t count)
{
    for (size_t i = 0; i < count && !cursor->failed; i++) {
        names[i] = sdk_take_text(cursor, SDK_NAME_BYTES);
    }
}

static void take_stream(sdk_cursor *cursor, tmk_app_stream *stream, const char **enum_names)
{
    sdk_stream fixed = {0};
    sdk_take_into(cursor, &fixed, sizeof fixed);
    *stream = (tmk_app_stream){.size = sizeof *stream,
                               .type = fixed.type,
                               .kind = fixed.kind,
                               .style = fixed.style,
                               .paint = fixed.paint,
                               .colour = fixed.colour,
                               .enum_names = enum_names,
                               .enum_count = fixed.enum_count,
                               .min = fixed.min,
                               .max = fixed.max,
                               .zero = fixed.zero,
                               .default_value = fixed.default_value};
    stream->name = sdk_take_text(cursor, SDK_NAME_BYTES);
    stream->help = sdk_take_text(cursor, SDK_STRING_BYTES);
    stream->unit = sdk_take_text(cursor, SDK_NAME_BYTES);
    stream->prefix = sdk_take_text(cursor, SDK_NAME_BYTES);
    stream->suffix = sdk_take_text(cursor, SDK_NAME_BYTES);
    stream->max_stream = sdk_take_text(cursor, SDK_NAME_BYTES);
    if (!sdk_stream_is_valid(stream)) {
        cursor->failed = true;
        stream->enum_count = 0;
    }
    take_names(cursor, enum_names, stream->enum_count);
}

static void take_description(sdk_cursor *cursor, tmk_trace_frame *frame, const arrays *room)
{
    frame->space = sdk_take_text(cursor, SDK_NAME_BYTES);
    frame->help = sdk_take_text(cursor, SDK_STRING_BYTES);
    frame->tile_title = sdk_take_text(cursor, SDK_NAME_BYTES);
    const char **enum_names = room->names + frame->tile_count;
    for (size_t i = 0; i < frame->stream_count && !cursor->failed; i++) {
        take_stream(cursor, &room->streams[i].stream, enum_names);
        enum_names += cursor->failed ? 0 : room->streams[i].stream.enum_count;
    }
    take_names(cursor, room->names, frame->tile_count);
}

static void take_values(sdk_cursor *cursor, tmk_trace_frame *frame, const arrays *room)
{
    frame->controls = sdk_take(cursor, frame->tile_count);
    for (size_t tile = 0; tile < frame->tile_count && !cursor->failed; tile++) {
        cursor->failed = frame->controls[tile] > CONTROL_FLAGS;
    }
    double *summary = room->summaries;
    for (size_t i = 0; i < frame->stream_count && !cursor->failed; i++) {
        const tmk_app_stream *stream = &room->streams[i].stream;
        tmk_trace_value *values = room->values + i * frame->tile_count;
        const uint8_t *packed = sdk_take(cursor, frame->tile_count * sdk_value_bytes(stream->type));
        for (size_t tile = 0; packed != NULL && tile < frame->tile_count; tile++) {
            values[tile].integer = sdk_value_at(packed, stream->type, tile);
        }
        uint32_t count = 0;
        sdk_take_into(cursor, &count, sizeof count);
        cursor->failed |= count != 0 && count != sdk_summary_count(stream);
        if (sdk_take_into(cursor, summary, count * sizeof(double))) {
            room->streams[i].column = (tmk_trace_column){stream, values, summary, count};
            room->columns[i] = &room->streams[i].column;
            summary += count;
        }
    }
}

int tmk_sdk_decode_frame(sdk_decoder *decoder, sdk_cursor *cursor)
{
    sdk_frame record;
    if (!sdk_take_into(cursor, &record, sizeof record)) {
        return -EBADMSG;
    }
    uint64_t cells = (uint64_t)record.stream_count * record.tile_count;
    if (record.stream_count > SDK_MAX_STREAMS || record.tile_count > SDK_MAX_TILES ||
        cells > SDK_MAX_CELLS || cells > sdk_head_size(record.head)) {
        return -EBADMSG;
    }
    arrays room;
    if (!make_arrays(decoder, &record, &room)) {
        return -ENOMEM;
    }
    tmk_trace_frame frame = {.ts = sdk_bounded_ts(decoder, record.ts),
                             .event = sdk_take_text(cursor, SDK_NAME_BYTES),
                             .columns = room.columns,
                             .stream_count = record.stream_count,
                             .tile_names = room.names,
                             .tile_count = record.tile_count};
    const uint8_t *description = cursor->at;
    take_description(cursor, &frame, &room);
    uint64_t shape = (uint64_t)record.stream_count << 32 | record.tile_count;
    frame.layout = sdk_hash(description, (size_t)(cursor->at - description),
                            sdk_hash_step(decoder->layout_seed, shape));
    take_values(cursor, &frame, &room);
    if (cursor->failed) {
        return -EBADMSG;
    }
    if (decoder->callbacks.on_frame != NULL) {
        decoder->callbacks.on_frame(&frame, decoder->data);
    }
    return 0;
}
