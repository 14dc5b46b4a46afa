/* Where an import format puts what it reads. The sink gathers it into parts, each small enough
 * for a batch, and hands them on as they fill. Times are nanoseconds, as the file has them.
 *
 * Threads: one at a time. Calls that can fail may wait for the store or the network. */
#pragma once

#include "schema/frame.h"
#include "schema/timeline.h"

typedef struct tmk_sink tmk_sink;

/* The block to add records to: the same object for the life of the sink. It must get no
 * TMK_SPAN_OPEN; a span that never ends is TMK_SPAN_UNFINISHED. */
tmk_timeline *tmk_sink_block(tmk_sink *sink);

/* Call it after every record or every few. If the block is full it is handed on and emptied, so
 * indexes from tmk_timeline_intern must not be kept across this call. */
bool tmk_sink_flush_if_full(tmk_sink *sink, GError **error);

/* Copies the frame. It leaves the block alone. */
bool tmk_sink_add_frame(tmk_sink *sink, const tmk_frame *frame, GError **error);

/* Something that the file says its writer lost. `count` is negative if it is unknown. */
void tmk_sink_add_gap(tmk_sink *sink, int64_t ts, int64_t dur, const char *source, int64_t count,
                      const char *reason);

/* For tmk_id. It comes from the contents and the host, and nothing else counts from it. */
uint64_t tmk_sink_id_base(const tmk_sink *sink);

/* Tells the user of something odd that did not stop the import. Only the first few are kept. */
void tmk_sink_warn(tmk_sink *sink, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Warns that so many strings had bytes that became U+FFFD, if any did. */
void tmk_sink_tell_mended(tmk_sink *sink, uint64_t strings);

/* Counts things that were left out. `what` is a plural, such as "packets of an unknown kind"; the
 * user reads "skipped 3 packets of an unknown kind". */
void tmk_sink_skip(tmk_sink *sink, const char *what, uint64_t count);

/* The rest is for whoever runs a format. */

typedef struct {
    /* Each borrows its arguments, which are never empty. `layouts` holds the tmk_layout that the
     * frame block uses. A NULL function discards its parts. */
    bool (*take_block)(const tmk_timeline *block, void *data, GError **error);
    bool (*take_frames)(GBytes *frames, const GPtrArray *layouts, void *data, GError **error);
    void *data;
    uint64_t id_base;
    int64_t shift_ns; /* Added to every time. */
} tmk_sink_settings;

typedef struct {
    int64_t ts, dur, count;
    char *source, *reason;
} tmk_sink_gap;

/* What has been handed on, with the times shifted. */
typedef struct {
    uint64_t rows[TMK_TIMELINE_TABLES];
    uint64_t samples;
    bool has_times;
    /* A span counts with its end; the time of a thread's name does not. */
    int64_t earliest, latest;
    GArray *gaps;        /* Of tmk_sink_gap. */
    GPtrArray *warnings; /* Of texts; once finished, with one for each kind of thing skipped. */
} tmk_sink_totals;

tmk_sink *tmk_sink_new(const tmk_sink_settings *settings);
void tmk_sink_free(tmk_sink *sink);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_sink, tmk_sink_free)

/* Hands on what is left. Call it once. */
bool tmk_sink_finish(tmk_sink *sink, GError **error);

const tmk_sink_totals *tmk_sink_get_totals(const tmk_sink *sink);
