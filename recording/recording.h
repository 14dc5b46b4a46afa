/* A recording turns what libtelemark's reader finds, in a live buffer or a file, into timeline
 * records and frames that a collector accepts. It mends names, and counts what it cannot keep.
 *
 * Threads: one at a time. */
#pragma once

#include "recording/names.h"
#include "schema/frame.h"
#include "schema/timeline.h"
#include "sdk/include/telemark_reader.h"

/* The source of its gaps. */
#define TMK_SDK_SOURCE "sdk"

typedef struct tmk_recording tmk_recording;

typedef struct {
    bool from_file;    /* Times become wall times, and the pid is the one that the program gives. */
    int64_t pid;       /* Otherwise. */
    size_t max_series; /* Of the program's own spaces. */
    tmk_name_is_reserved reserved; /* May be NULL. */

    tmk_timeline *block;             /* Borrowed. Several recordings may share it. */
    void (*empty_block)(void *data); /* Called when it is full. */
    void (*take_frame)(const tmk_frame *frame, void *data);

    /* Sees each span that is not TMK_TRACE_WHOLE, with `record` filled in but for its texts. It may
     * change the state and the duration, or give false to leave the span out. A span that was
     * TMK_TRACE_UNFINISHED and is given an end gets the argument "end_unseen". */
    bool (*settle_span)(const tmk_trace_span *span, tmk_span_record *record, void *data);

    /* They see every span and event, as the reader found it. They may be NULL. */
    void (*see_span)(const tmk_trace_span *span, void *data);
    void (*see_event)(const tmk_trace_event *event, void *data);

    int64_t (*find_tid)(int64_t tid, void *data); /* NULL keeps the program's own. */
    void *data;
} tmk_recording_settings;

tmk_recording *tmk_recording_new(const tmk_recording_settings *settings);
void tmk_recording_free(tmk_recording *recording);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_recording, tmk_recording_free)

/* For the reader, with the recording as their data. on_origin must come first. */
extern const tmk_trace_callbacks tmk_recording_callbacks;

/* Call it before more callbacks, if anything else may have emptied the block. */
void tmk_recording_resume(tmk_recording *recording);

/* When the program began to record. */
int64_t tmk_recording_start_ns(const tmk_recording *recording);

/* Calls `visit` for each kind of loss since the last call. `count` is -1 if it is unknown. The
 * reason names the program, the cause and the mend. */
typedef void (*tmk_loss_visitor)(int64_t count, const char *reason, void *data);
void tmk_recording_take_losses(tmk_recording *recording, tmk_loss_visitor visit, void *data);
