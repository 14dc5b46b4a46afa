/* Makes the batches of a fleet in which every host replays one recording. Each starts at another
 * row and has other totals, so that no two send the same data.
 *
 * Threads: one at a time. */
#pragma once

#include "schema/frame.h"
#include "schema/message.h"
#include "tests/bench/corpus.h"
#include "tests/bench/digest.h"

typedef enum {
    TIMES_GRID,     /* Exactly on the second. */
    TIMES_RECORDED, /* As late as the recording's row was, in whole milliseconds. */
    TIMES_JITTERED, /* The same, and each space is read a random 20 to 100 us after the last. */
} replay_times;

typedef struct {
    const host_corpus *corpus;
    replay_times times;
    int64_t first_wall_ns;
    uint32_t host_count;
    uint32_t seconds;
    bool real_time;
    uint32_t requests;  /* A second on each host, as in simulated_service.h. */
    sample_digest made; /* Of every batch so far. */
} replay_plan;

typedef struct {
    replay_plan *plan;
    uint32_t index;
    uint32_t batches; /* How many it has made. */
    char name[16];
    uint8_t agent_id[16];
    uint64_t run_id;
    GRand *random;
} simulated_host;

void simulated_host_init(simulated_host *host, replay_plan *plan, uint32_t index);
void simulated_host_clear(simulated_host *host);

/* When that second's batch is sent in real time. As agents do, hosts spread over 25 to 250 ms. */
int64_t simulated_host_due_ns(const simulated_host *host, uint32_t second);

/* That of a clock which agrees with the collector's. */
Telemark__V1__ClockReading simulated_host_clock(const simulated_host *host);

/* The same samples as its next batch would have, as the body of a remote write. */
GBytes *simulated_host_next_write(simulated_host *host);

/* The packed batch of its next second: one frame of each space, and the requests of the second
 * before. The caller owns it. */
GBytes *simulated_host_next_batch(simulated_host *host);
