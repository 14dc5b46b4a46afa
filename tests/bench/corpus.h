/* A recording of one host as CSV: `ts_ms`, then a column for each Prometheus series.
 *
 * A series such as node_disk_io_now{device="vda"} becomes the space `disk` (the first word), its
 * stream `io_now` (the rest) and its tile `vda` (the labels' values). Every value is a double. */
#pragma once

#include "schema/layout.h"

typedef struct {
    size_t tile, stream;
    uint64_t series; /* From digest_series. */
    GStrv labels;    /* In Prometheus, sorted: name, value, name, value. `host` has no value yet. */
    GArray *values;  /* Of double: one for each row. */
    uint64_t first_row;
    bool counter;
    double scale; /* The power of ten that makes every value whole, or 0. */
} corpus_column;

typedef struct {
    tmk_layout *layout;
    GArray *columns; /* Of corpus_column. */
} corpus_space;

typedef struct {
    GArray *spaces;   /* Of corpus_space. */
    GArray *times_ms; /* Of double: when each row was read. */
    int64_t phase_ms; /* How far into its second a row is read when it is on time. */
} host_corpus;

/* With several `copies`, each tile comes so many times, from other rows, as on a larger host. */
host_corpus *corpus_read(const char *path, unsigned copies, GError **error);
void corpus_free(host_corpus *corpus);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(host_corpus, corpus_free)

/* These read the recording as if it repeated for ever. A counter carries on from where it ended,
 * is raised by `offset`, and keeps its number of decimals. */
double corpus_value(const corpus_column *column, uint64_t row, double offset);
int64_t corpus_lateness_ns(const host_corpus *corpus, uint64_t row);
