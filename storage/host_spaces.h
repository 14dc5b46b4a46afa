/* The spaces that a host has sent, one for each name, with every stream that the name has had.
 *
 * Failures go to the connection's sticky error. Threads: the connection's. */
#pragma once

#include "storage/frame_scan.h"

typedef struct {
    const tmk_space *newest;
    GPtrArray *names;    /* Of the streams, and NULL: for tmk_frame_selection. */
    GPtrArray *streams;  /* The newest tmk_stream of each, */
    GPtrArray *counters; /* and its whole name. */
    GPtrArray *held;     /* Private. */
} tmk_host_space;

/* Of tmk_host_space, by name: all, or the one called `name`. The caller owns it. */
GPtrArray *tmk_host_spaces(tmk_catalog *catalog, int64_t host, const char *name);

/* Scans all its streams. */
tmk_frame_scan *tmk_host_space_scan(tmk_catalog *catalog, int64_t host, const tmk_host_space *space,
                                    tmk_window window);
