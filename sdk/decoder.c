#include "sdk/decoder.h"

#include "sdk/clock.h"
#include "sdk/sized.h"

#include <errno.h>
#include <stdlib.h>

void *tmk_sdk_scratch(sdk_scratch *scratch, size_t size)
{
    if (scratch->bytes == NULL || size > scratch->size) {
        free(scratch->bytes);
        scratch->bytes = malloc(size + 1);
        scratch->size = size;
    }
    return scratch->bytes;
}

void tmk_sdk_decoder_init(sdk_decoder *decoder, const sdk_origin *origin)
{
    memcpy(decoder->process_name, origin->process_name, SDK_NAME_BYTES - 1);
    decoder->latest_ts = INT64_MAX;
    decoder->origin = (tmk_trace_origin){.process_name = decoder->process_name,
                                         .pid = origin->pid & INT32_MAX,
                                         .id_base = origin->id_base,
                                         .start_ts = sdk_bounded_ts(decoder, origin->start_ts),
                                         .wall_offset_ns = origin->wall_offset_ns};
    /* The writer must not be able to make two layouts hash alike. */
    decoder->layout_seed = sdk_hash_step((uintptr_t)decoder, sdk_read_clock(CLOCK_MONOTONIC));
}

void tmk_sdk_decoder_clear(sdk_decoder *decoder)
{
    free(decoder->frame.bytes);
}

void tmk_sdk_decoder_aim(sdk_decoder *decoder, const tmk_trace_callbacks *callbacks, void *data)
{
    decoder->callbacks = (tmk_trace_callbacks){0};
    if (callbacks != NULL) {
        sdk_copy_sized(&decoder->callbacks, sizeof *callbacks, callbacks, callbacks->size);
    }
    decoder->data = data;
}

bool tmk_sdk_decoder_define_text(sdk_decoder *decoder, uint64_t number, const char *text,
                                 size_t room)
{
    if (number == 0 || number >= TMK_TRACE_TEXT_NUMBERS || decoder->text_is_checked[number]) {
        return false;
    }
    for (size_t i = 0; i < SDK_NAME_BYTES / 8 && i < room / 8; i++) {
        size_t word = number + i;
        if (word == TMK_TRACE_TEXT_NUMBERS) {
            break;
        }
        if (!decoder->word_is_set[word]) {
            memcpy(decoder->texts + word * 8, text + i * 8, 8);
            decoder->word_is_set[word] = true;
        }
        if (memchr(decoder->texts + word * 8, '\0', 8) != NULL) {
            decoder->text_is_checked[number] = true;
            return true;
        }
    }
    return false;
}

static bool fetch_text(sdk_decoder *decoder, uint16_t number)
{
    if (decoder->live_texts == NULL || number >= TMK_TRACE_TEXT_NUMBERS ||
        !tmk_sdk_decoder_define_text(decoder, number, decoder->live_texts + number * 8,
                                     SDK_NAME_BYTES)) {
        return false;
    }
    if (decoder->on_text != NULL) {
        decoder->on_text(number, decoder->texts + number * 8, decoder->data);
    }
    return true;
}

/* The number 0 gives "". */
SDK_INLINE tmk_trace_text numbered(sdk_decoder *decoder, sdk_cursor *cursor, uint16_t number)
{
    if (SDK_UNLIKELY(number >= TMK_TRACE_TEXT_NUMBERS || !decoder->text_is_checked[number]) &&
        number != 0 && !fetch_text(decoder, number)) {
        cursor->failed = true;
        number = 0;
    }
    return (tmk_trace_text){decoder->texts + number * 8, number};
}

SDK_INLINE tmk_trace_text take_name(sdk_decoder *decoder, sdk_cursor *cursor, uint16_t number)
{
    return number != 0 ? numbered(decoder, cursor, number)
                       : (tmk_trace_text){sdk_take_text(cursor, SDK_NAME_BYTES), 0};
}

static size_t take_args(sdk_cursor *cursor, tmk_arg args[SDK_MAX_ARGS])
{
    size_t count = 0;
    while (!cursor->failed && cursor->at < cursor->end && *cursor->at != 0) {
        uint32_t type = *cursor->at++ - 1U;
        if (count == SDK_MAX_ARGS || type > TMK_ARG_TYPE_STRING) {
            cursor->failed = true;
            break;
        }
        tmk_arg *arg = &args[count++];
        *arg = (tmk_arg){.key = sdk_take_text(cursor, SDK_NAME_BYTES), .type = type};
        if (type == TMK_ARG_TYPE_STRING) {
            arg->value.string = sdk_take_text(cursor, SDK_STRING_BYTES);
        } else {
            sdk_take_into(cursor, &arg->value, sizeof(int64_t));
        }
        if (type == TMK_ARG_TYPE_BOOL) {
            arg->value.integer = arg->value.integer != 0;
        }
    }
    return count;
}

/* The same sum as the store's tmk_id. */
SDK_INLINE int64_t id_of(const sdk_decoder *decoder, uint64_t serial)
{
    int64_t id = (int64_t)((decoder->origin.id_base + serial) & INT64_MAX);
    return id != 0 ? id : INT64_MAX;
}

/* Each of these gives false if the record makes no sense. */

#define DELIVER(decoder, callback, object)                                                         \
    ((decoder)->callbacks.callback != NULL                                                         \
         ? (decoder)->callbacks.callback(object, (decoder)->data)                                  \
         : (void)0)

static bool decode_span(sdk_decoder *decoder, sdk_cursor *cursor)
{
    const sdk_span *record = (const sdk_span *)sdk_take(cursor, sizeof *record);
    if (record == NULL) {
        return false;
    }
    tmk_arg args[SDK_MAX_ARGS];
    uint64_t parent = sdk_pair_serial(record->parent_category);
    tmk_trace_span span = {.id = id_of(decoder, sdk_pair_serial(record->id_name)),
                           .parent_id = parent != 0 ? id_of(decoder, parent) : 0,
                           .ts = sdk_bounded_ts(decoder, record->ts),
                           .tid = sdk_head_tid(record->head),
                           .category = numbered(decoder, cursor, (uint16_t)record->parent_category),
                           .args = args,
                           .state = sdk_head_flags(record->head) & SDK_SPAN_STATE,
                           .async = (sdk_head_flags(record->head) & SDK_SPAN_ASYNC) != 0};
    span.name = take_name(decoder, cursor, (uint16_t)record->id_name);
    span.arg_count = cursor->at < cursor->end ? take_args(cursor, args) : 0;
    int64_t end = sdk_bounded_ts(decoder, record->end);
    bool has_ended = span.state == TMK_TRACE_WHOLE || span.state == TMK_TRACE_ENDED;
    span.dur = has_ended && end > span.ts ? end - span.ts : 0;
    if (cursor->failed) {
        return false;
    }
    decoder->last_serial = sdk_pair_serial(record->id_name);
    DELIVER(decoder, on_span, &span);
    return true;
}

static bool decode_event(sdk_decoder *decoder, sdk_cursor *cursor)
{
    sdk_event record = {0};
    sdk_take_into(cursor, &record, sizeof record);
    tmk_arg args[SDK_MAX_ARGS];
    tmk_trace_event event = {.id = id_of(decoder, sdk_pair_serial(record.id_name)),
                             .ts = sdk_bounded_ts(decoder, record.ts),
                             .tid = sdk_head_tid(record.head),
                             .class_name = numbered(decoder, cursor, (uint16_t)record.category),
                             .args = args};
    event.name = take_name(decoder, cursor, (uint16_t)record.id_name);
    event.arg_count = take_args(cursor, args);
    if (!cursor->failed) {
        DELIVER(decoder, on_event, &event);
    }
    return !cursor->failed;
}

static bool decode_counter(sdk_decoder *decoder, sdk_cursor *cursor)
{
    sdk_counter record = {0};
    sdk_take_into(cursor, &record, sizeof record);
    tmk_trace_counter counter = {.ts = sdk_bounded_ts(decoder, record.ts),
                                 .name = take_name(decoder, cursor, (uint16_t)record.name),
                                 .value = record.value,
                                 .real = (sdk_head_flags(record.head) & SDK_COUNTER_REAL) != 0};
    if (!cursor->failed) {
        DELIVER(decoder, on_counter, &counter);
    }
    return !cursor->failed;
}

static bool decode_flow(sdk_decoder *decoder, sdk_cursor *cursor)
{
    sdk_flow record;
    if (!sdk_take_into(cursor, &record, sizeof record) || record.span <= 0 ||
        sdk_head_flags(record.head) > TMK_ROLE_END) {
        return false;
    }
    tmk_trace_flow flow = {record.span, sdk_bounded_ts(decoder, record.ts), record.key,
                           sdk_head_flags(record.head)};
    DELIVER(decoder, on_flow, &flow);
    return true;
}

static bool decode_link(sdk_decoder *decoder, sdk_cursor *cursor)
{
    sdk_link record;
    if (!sdk_take_into(cursor, &record, sizeof record) || record.from <= 0 || record.to <= 0 ||
        record.attribute < 0 || sdk_head_flags(record.head) > TMK_RELATION_LABEL) {
        return false;
    }
    tmk_trace_link link = {id_of(decoder, record.serial), record.from, record.to, record.attribute,
                           sdk_head_flags(record.head)};
    DELIVER(decoder, on_link, &link);
    return true;
}

static bool decode_named(sdk_decoder *decoder, sdk_cursor *cursor,
                         void (*callback)(const tmk_trace_named *named, void *data))
{
    sdk_named record = {0};
    sdk_take_into(cursor, &record, sizeof record);
    tmk_trace_named named = {id_of(decoder, record.value), sdk_take_text(cursor, SDK_STRING_BYTES)};
    if (!cursor->failed && callback != NULL) {
        callback(&named, decoder->data);
    }
    return !cursor->failed;
}

static bool decode_thread(sdk_decoder *decoder, sdk_cursor *cursor)
{
    sdk_named record = {0};
    sdk_take_into(cursor, &record, sizeof record);
    tmk_trace_thread thread = {sdk_bounded_ts(decoder, (int64_t)record.value),
                               sdk_head_tid(record.head), sdk_take_text(cursor, SDK_NAME_BYTES)};
    if (!cursor->failed) {
        DELIVER(decoder, on_thread, &thread);
    }
    return !cursor->failed;
}

static bool decode_small(sdk_decoder *decoder, sdk_cursor *cursor, uint32_t type)
{
    switch (type) {
    case SDK_SPAN:
        return decode_span(decoder, cursor);
    case SDK_EVENT:
        return decode_event(decoder, cursor);
    case SDK_COUNTER:
        return decode_counter(decoder, cursor);
    case SDK_FLOW:
        return decode_flow(decoder, cursor);
    case SDK_LABEL:
        return decode_named(decoder, cursor, decoder->callbacks.on_label);
    case SDK_ENTITY:
        return decode_named(decoder, cursor, decoder->callbacks.on_entity);
    case SDK_EVENT_CLASS:
        return decode_named(decoder, cursor, decoder->callbacks.on_event_class);
    case SDK_LINK:
        return decode_link(decoder, cursor);
    case SDK_THREAD:
        return decode_thread(decoder, cursor);
    default:
        return type != 0;
    }
}

int tmk_sdk_decode(sdk_decoder *decoder, const void *records, size_t size)
{
    const uint8_t *at = records;
    while (size > 0) {
        sdk_head head = size >= sizeof head ? *(const sdk_head *)at : 0;
        size_t record_size = sdk_head_size(head);
        if (record_size == 0 || record_size % 8 != 0 || record_size > size) {
            return -EBADMSG;
        }
        sdk_cursor cursor = {at, at + record_size, false};
        if (sdk_head_type(head) == SDK_FRAME) {
            int failure = tmk_sdk_decode_frame(decoder, &cursor);
            if (failure != 0) {
                return failure;
            }
        } else if (!decode_small(decoder, &cursor, sdk_head_type(head))) {
            return -EBADMSG;
        }
        at += record_size;
        size -= record_size;
    }
    return 0;
}
