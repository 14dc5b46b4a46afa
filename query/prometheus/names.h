/* Counters under Prometheus' conventions (docs/prometheus.md), alike for scrapes and remote write.
 *
 * Failures go to the connection's sticky error. Threads: the connection's. */
#pragma once

#include "storage/host_spaces.h"

#define TMK_METRIC_HOST_INFO "telemark_host_info"
#define TMK_METRIC_HOST_UP "telemark_host_up"

typedef struct {
    char *name;
    bool is_counter; /* Or else a gauge. */
    double divisor;  /* From the stream's unit to the metric's. */
} tmk_metric;

typedef struct tmk_metric_names tmk_metric_names;

/* Where two of the store's counters would get one name, the older keeps it. */
tmk_metric_names *tmk_metric_names_new(tmk_db *db);
void tmk_metric_names_free(tmk_metric_names *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_metric_names, tmk_metric_names_free)

/* Borrowed from `names`. */
const tmk_metric *tmk_metric_of(tmk_metric_names *names, const tmk_host_space *space,
                                size_t stream);

double tmk_metric_value(const tmk_metric *metric, tmk_cell_type type, int64_t cell);

/* In lower case, with one underscore between words and nothing else. The caller owns it. */
char *tmk_snake_case(const char *text);
