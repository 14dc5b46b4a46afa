/* A format that traces are written in: one const struct, listed in export_format.c. It is told of
 * tracks and of what lies on them, and appends bytes. Every text that it gets is UTF-8. */
#pragma once

#include "base/error.h"

#include <stdint.h>

typedef enum {
    TMK_TRACK_HOST, /* Holds the host's CPUs and counters. */
    TMK_TRACK_PROCESS,
    TMK_TRACK_THREAD,
    TMK_TRACK_LANE,   /* For slices that are not on their thread's own track. */
    TMK_TRACK_FOLDER, /* Holds the counters of one space. */
    TMK_TRACK_COUNTER,
} tmk_track_kind;

typedef struct {
    tmk_track_kind kind;
    uint64_t uuid, parent_uuid;   /* 0: none. */
    int64_t pid, tid;             /* As in the store. */
    int64_t shown_pid, shown_tid; /* In the trace, apart from other hosts. A lane may have -1. */
} tmk_track;

typedef enum {
    TMK_SLICE_SYNC,
    TMK_SLICE_ASYNC,
    TMK_SLICE_PROCESS,
    TMK_SLICE_SCHED,
    TMK_SLICE_INSTANT,
} tmk_slice_kind;

/* A span, an event or a row of the schedule. */
typedef struct {
    tmk_slice_kind kind;
    int64_t id, parent_id; /* Of a span. 0: none. */
    int64_t ts, dur;
    bool open;
    int64_t pid, tid;
    const char *category, *name;
    const char *args; /* A JSON object, or NULL. */
} tmk_slice;

/* An execution link between two spans of the trace. */
typedef struct {
    int64_t tail, head;
    int64_t tail_ts, head_ts;
    int64_t head_end; /* INT64_MAX while it is open. */
} tmk_export_flow;

/* A span's flows, as tmk_export_flow. A flow's index in `all`, plus one, is its number. */
typedef struct {
    const tmk_export_flow *all;
    const uint32_t *leaving, *arriving; /* Indexes. */
    size_t leaving_count, arriving_count;
} tmk_span_flows;

typedef struct {
    GString *out;     /* The caller drains it between calls. */
    GPtrArray *notes; /* Takes texts for the user, and owns them. */
    int64_t since;    /* Of the range that was asked for. */
    int64_t earliest; /* The least time in the trace, if that is negative, or else 0. */
} tmk_export_output;

typedef struct {
    const char *const *endings; /* Of its files' names. Ends with NULL. */
    /* Whether pids and tids are one set of positive numbers, as in Linux. If not, they start from
     * 0, and each process has tids of its own. */
    bool linux_numbers;

    void *(*start)(const tmk_export_output *output); /* The output outlasts the writer. */
    void (*finish)(void *writer);                    /* Appends the rest, and frees it. */

    /* Comes before the track is used, and after its parent. `label` is what to show, and `name` the
     * process's or thread's own, or the counter's unit. Either may be empty. */
    void (*track)(void *writer, const tmk_track *track, const char *label, const char *name);

    /* On each track, slices begin and end in order of time, and nest. An instant and an open span
     * have no end. `end` may be NULL. */
    void (*begin)(void *writer, const tmk_track *track, const tmk_slice *slice,
                  const tmk_span_flows *flows);
    void (*end)(void *writer, const tmk_track *track, int64_t ts, const tmk_span_flows *flows);

    /* The latest counter track has this value, which is finite, from `ts` on. */
    void (*sample)(void *writer, const tmk_track *track, int64_t ts, int64_t integer,
                   const double *real_instead);
} tmk_export_format;

extern const tmk_export_format tmk_export_perfetto, tmk_export_chrome;

/* By the ending of a file's name, in any letter case. Fails with the endings that there are. */
const tmk_export_format *tmk_export_format_for(const char *path, GError **error);

bool tmk_export_has_ending(const char *path, const char *ending);
