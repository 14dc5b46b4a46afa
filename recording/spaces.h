/* The spaces that one program declares, as frames. It keeps the latest layout of each.
 *
 * Threads: one at a time. */
#pragma once

#include "recording/names.h"
#include "schema/frame.h"
#include "sdk/include/telemark_reader.h"

enum {
    TMK_MAX_APP_SPACES = 64,
    TMK_MAX_APP_SERIES = 250000,       /* A frame of so many still fits a batch. */
    TMK_MAX_APP_LAYOUT_BYTES = 2 << 20 /* The names and descriptions of all its spaces. */
};

typedef struct tmk_app_frames tmk_app_frames;

/* `max_series` bounds tiles times streams over all the spaces; TMK_MAX_APP_SERIES does too. */
tmk_app_frames *tmk_app_frames_new(size_t max_series, tmk_name_is_reserved reserved);
void tmk_app_frames_free(tmk_app_frames *frames);

/* Borrowed until the next call; its time is the caller's to set. NULL if it is past a limit. */
tmk_frame *tmk_app_frames_convert(tmk_app_frames *frames, const tmk_trace_frame *given);
