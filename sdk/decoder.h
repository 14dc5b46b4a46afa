/* Turns records into callbacks, for the tap and for the readers of files alike. It trusts nothing
 * in them, but they must be in memory that nobody else can change. */
#pragma once

#include "sdk/format.h"

/* Memory that only grows, and keeps nothing when it does. */
typedef struct {
    void *bytes;
    size_t size;
} sdk_scratch;

/* Gives NULL if there is no memory. */
void *tmk_sdk_scratch(sdk_scratch *scratch, size_t size);

/* Start from all zeros. */
typedef struct {
    tmk_trace_origin origin;
    char process_name[SDK_NAME_BYTES];
    tmk_trace_callbacks callbacks;
    void *data;
    int64_t latest_ts;    /* Later times are brought back to it. */
    uint64_t last_serial; /* Of the last span decoded. */
    uint64_t layout_seed;
    sdk_scratch frame;

    /* Texts are copied from `live_texts`, if any, at their first use, which `on_text` hears of. A
     * word is set only once, so that a number never changes its meaning. */
    const char *live_texts;
    void (*on_text)(uint16_t number, const char *text, void *data);
    bool text_is_checked[TMK_TRACE_TEXT_NUMBERS], word_is_set[TMK_TRACE_TEXT_NUMBERS];
    char texts[SDK_TEXT_AREA_BYTES];
} sdk_decoder;

void tmk_sdk_decoder_init(sdk_decoder *decoder, const sdk_origin *origin);
void tmk_sdk_decoder_clear(sdk_decoder *decoder);

/* `callbacks` may be NULL, or from a program built with another version. */
void tmk_sdk_decoder_aim(sdk_decoder *decoder, const tmk_trace_callbacks *callbacks, void *data);

/* Gives false if the number is taken or out of range, or the text too long. */
bool tmk_sdk_decoder_define_text(sdk_decoder *decoder, uint64_t number, const char *text,
                                 size_t room);

/* Decodes whole records, at an address that is a multiple of 8. Gives 0, or stops at the first that
 * fails with -EBADMSG or -ENOMEM. Types from later versions are skipped. */
int tmk_sdk_decode(sdk_decoder *decoder, const void *records, size_t size);

/* The rest is shared by the decoder's files. */

/* After a read past the end or a text too long, `failed` is set and reads give nothing. */
typedef struct {
    const uint8_t *at, *end;
    bool failed;
} sdk_cursor;

static inline const uint8_t *sdk_take(sdk_cursor *cursor, size_t size)
{
    cursor->failed |= size > (size_t)(cursor->end - cursor->at);
    if (cursor->failed) {
        return NULL;
    }
    cursor->at += size;
    return cursor->at - size;
}

static inline bool sdk_take_into(sdk_cursor *cursor, void *to, size_t size)
{
    const uint8_t *from = sdk_take(cursor, size);
    if (from != NULL) {
        memcpy(to, from, size);
    }
    return from != NULL;
}

static inline const char *sdk_take_text(sdk_cursor *cursor, size_t room)
{
    size_t left = (size_t)(cursor->end - cursor->at);
    size_t length = strnlen((const char *)cursor->at, left < room ? left : room);
    cursor->failed |= length == room;
    return sdk_or_empty((const char *)sdk_take(cursor, length + 1));
}

static inline int64_t sdk_bounded_ts(const sdk_decoder *decoder, int64_t ts)
{
    return ts < 0 ? 0 : ts > decoder->latest_ts ? decoder->latest_ts : ts;
}

int tmk_sdk_decode_frame(sdk_decoder *decoder, sdk_cursor *cursor);
