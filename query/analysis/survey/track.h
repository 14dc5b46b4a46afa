/* A track is one measure of a counter or of a span's name on one host, as a short array over time.
 * It is what outliers, changes and comparisons work on, whatever the data's kind.
 *
 * Failures go to the connection's sticky error. Threads: the connection's. */
#pragma once

#include "query/analysis/survey/scope.h"

enum {
    TMK_GRID_MAX_BUCKETS = 256
};

typedef struct {
    int64_t start, step_ns;
    size_t count;
} tmk_grid;

/* At most `count` buckets that cover the range, which is not empty. */
tmk_grid tmk_grid_over(tmk_range range, size_t count);

/* The bucket of a time in the grid. */
static inline size_t tmk_grid_bucket(const tmk_grid *grid, int64_t ts)
{
    return MIN(((uint64_t)ts - (uint64_t)grid->start) / (uint64_t)grid->step_ns, grid->count - 1);
}

typedef enum {
    TMK_MEASURE_LEVEL,     /* Of a gauge. */
    TMK_MEASURE_RATE,      /* Of any other counter, per second. */
    TMK_MEASURE_MEDIAN,    /* Of spans' durations, */
    TMK_MEASURE_MEAN,      /* likewise, */
    TMK_MEASURE_FREQUENCY, /* and the spans that start, per second. */
} tmk_measure;

/* Its texts are the scope's. */
typedef struct {
    const char *name;
    const char *unit; /* With "/s" for a rate. */
    tmk_measure measure;
    bool of_processes; /* They are measured apart from other spans of their name. */
    bool of_events;    /* It is the rate of a whole count. */
} tmk_metric;

static inline bool tmk_metric_is_of_spans(const tmk_metric *metric)
{
    return metric->measure >= TMK_MEASURE_MEDIAN;
}

/* For hash tables whose keys start with a tmk_metric. */
unsigned tmk_metric_hash(const void *metric);
gboolean tmk_metric_equal(const void *left, const void *right);

typedef struct {
    tmk_metric metric;
    const tmk_scope_host *host;
    const char *tile;     /* NULL: the host as a whole. */
    const double *values; /* One for each bucket; NaN where nothing was measured. */
    double overall;       /* The same measure over the whole grid. */
} tmk_track;

typedef struct {
    tmk_grid grid;
    tmk_range ts; /* What to read, within the grid. */
    bool tiles;   /* Also a track for each tile that has a name. */

    /* Durations are put in buckets of equal numbers of spans, in order, and not of equal times. */
    bool even_spans;

    void (*visit)(const tmk_track *track, void *data); /* It only borrows the track. */
    void *data;
} tmk_track_request;

/* Visit the tracks of the names in the scope. They read each of the host's spaces once. */
void tmk_track_counters(tmk_scope *scope, const tmk_scope_host *host,
                        const tmk_track_request *request);
void tmk_track_spans(tmk_scope *scope, const tmk_scope_host *host,
                     const tmk_track_request *request);

/* Both of the above, for some hosts (tmk_scope_host). */
void tmk_track_hosts(tmk_scope *scope, const GArray *hosts, const tmk_track_request *request);

/* A program often shares its name with its main span, and is no instance of that. Once all hosts
 * are tracked, this removes such processes from a table whose keys start with a tmk_metric. */
void tmk_track_drop_namesakes(const tmk_scope *scope, GHashTable *by_metric);

/* The time between the samples around `ts`, in the spaces that are read most often; a minute where
 * only roll-ups are left, and 0 if there are none. */
int64_t tmk_track_interval(tmk_scope *scope, int64_t ts);

/* Cuts a range to the data of some hosts. With no start it is 10 minutes long, or 60 samples if
 * that is longer; with no end either, it ends with the last sample. It may be empty. */
tmk_range tmk_track_range(tmk_scope *scope, const GArray *hosts, tmk_range asked);

/* Copies the values that are not NaN, and counts them. */
size_t tmk_track_known(const double *values, size_t count, double *known);
