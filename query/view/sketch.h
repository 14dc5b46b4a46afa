/* A sketch is a stretch of some hosts' timeline, cut down to what so many columns of pixels can
 * show. Its size goes with the columns and the tracks, never with the number of spans.
 * docs/views.md has the rules.
 *
 * Failures go to the connection's sticky error. Threads: the connection's. */
#pragma once

#include "storage/db.h"
#include "storage/piece.h"

enum {
    TMK_SKETCH_MAX_COLUMNS = 4096,
    /* With more spans and events than this in view, tracks go by name, and come from summaries. */
    TMK_SKETCH_DETAILED_ROWS = 500000
};

/* In the order in which a host's tracks come. */
typedef enum {
    TMK_ON_EVENTS,
    TMK_ON_NAME,
    TMK_ON_THREAD,
    TMK_ON_ASYNC,
    TMK_ON_OTHERS, /* What there are no more tracks for. */
    TMK_ON_PROCESSES,
    TMK_ON_CPU,
    TMK_ON_SCHEDULE, /* Only where it was recorded, when there is too much of it to read. */
} tmk_track_sort;

typedef struct {
    tmk_track_sort sort;
    int64_t pid, number; /* A tid or a CPU. */
    const char *name;
} tmk_track_key;

/* One span, event or row of the schedule; or several, under the name of the longest. */
typedef struct {
    int64_t ts, dur;
    int64_t count;
    double busy_ns; /* The sum of their durations. */
    int64_t id;     /* 0 for several, and for the schedule. */
    const char *name;
    int depth;
    bool open; /* It reaches to the end of the range, or to now. */
} tmk_stroke;

/* From one span that has a stroke of its own to another. A link has no times. */
typedef struct {
    int64_t tail, head;
    bool has_times;
    int64_t tail_ts, head_ts;
} tmk_sketch_flow;

typedef struct {
    const int64_t *hosts;
    size_t host_count;
    tmk_range range; /* At most INT64_MAX long. */
    size_t columns;
    int64_t now_ns;

    /* Strokes come by host, then by track. `host` is an index. Flows come last. */
    void (*stroke)(size_t host, const tmk_track_key *track, const tmk_stroke *stroke, void *data);
    void (*flow)(const tmk_sketch_flow *flow, void *data);
    void *data;
} tmk_sketch_request;

void tmk_sketch(tmk_db *db, const tmk_sketch_request *request);
