/* One counter of one host, a bucket at a time.
 *
 * Failures go to the connection's sticky error. */
#pragma once

#include "query/sql/session.h"
#include "storage/bucket.h"

typedef struct {
    int64_t host;
    const char *counter;
    const char *tile; /* NULL: all. */
    tmk_range ts;
    int64_t step_ns;
} tmk_series_request;

typedef struct {
    const char *tile;
    tmk_bucket bucket;
} tmk_tile_bucket;

typedef struct tmk_host_series tmk_host_series;

/* NULL if the host has never sent the counter. Borrows the request's texts. */
tmk_host_series *tmk_host_series_new(tmk_session *session, const tmk_series_request *request);
void tmk_host_series_free(tmk_host_series *series);

/* The next bucket that has samples: its start, and a closed tmk_tile_bucket for each tile that has
 * any, by name. They are valid until the next call. NULL at the end. */
const GPtrArray *tmk_host_series_next(tmk_host_series *series, int64_t *start);
