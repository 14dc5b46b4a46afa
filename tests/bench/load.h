/* The two ways in which bench-load sends one fleet's samples. Any failed request fails the run. */
#pragma once

#include "tests/bench/simulated_host.h"

typedef struct {
    replay_plan plan;
    int64_t first_second;
    GArray *latencies_ns; /* For each batch: from when it was due until it was acknowledged. */
    uint64_t wire_bytes;
} load_run;

bool load_as_agents(load_run *load, const char *url, GError **error);
bool load_by_remote_write(load_run *load, uint16_t port, GError **error);

/* For those: call the first once connected, and the second before hanging up. It gives TCP's
 * payload in both directions. */
void load_begin(load_run *load);
uint64_t load_count_wire_bytes(void);
