/* The timeline of a made-up service, in which each host calls the next, with one planted fault.
 *
 * A request is five spans: `request`, its children `parse`, `call` and `render`, and the next
 * host's `serve`, which a flow joins to `call`. The schedule agrees with them. On the middle host,
 * for 2 seconds in every 10, `gzip` preempts `render`. */
#pragma once

#include "schema/timeline.h"

enum {
    SERVICE_MAX_REQUESTS = 20 /* A second, so that they never overlap. */
};

typedef struct {
    uint32_t host, host_count;
    uint32_t number;   /* Of the second. */
    uint32_t requests; /* That start on each host in it. */
    int64_t ts;        /* Its start. */
} service_second;

/* The encoded timeline block of that host and second. The caller owns it. */
GBytes *simulated_service_block(const service_second *second);
