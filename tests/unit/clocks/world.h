/* One made-up host and a real store, on made-up time. The host has the agent's clock filter.
 *
 * Batch number N has a span, an event, a schedule slice, a sample and a gap, all of one instant and
 * each known by N: as its id, its tid, its value or its count. */
#pragma once

#include "agent/uplink/clock_filter.h"
#include "schema/frame.h"
#include "tests/unit/sql/answer.h"
#include "tests/unit/storage/scratch_store.h"

#define WORLD_DURATION_NS (700 * TMK_MS) /* Of each span, slice and gap, on the boot clock. */

typedef struct {
    scratch_store *store; /* Its wall clock is the collector's. */
    tmk_engine *engine;
    tmk_layout *layout;
    GArray *truths; /* For each batch, the collector's time of its instant, as int64_t. */

    uint8_t boot_id[16];
    int64_t boot_ns, wall_offset_ns, drift_ppm;
    tmk_clock_filter filter;
} world;

/* The host's wall clock is `wrong_ns` ahead. */
world *world_new(int64_t wrong_ns);
void world_free(world *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(world, world_free)

void world_reboot(world *self, int64_t wrong_ns);
void world_pass(world *self, int64_t duration_ns);

/* A round trip that takes so long each way. */
void world_ask_time(world *self, int64_t out_ns, int64_t back_ns);

/* Lets a second pass, and gives the packed batch of that second. */
GBytes *world_record(world *self);

/* With the host's latest reading, if it has one. Frees the batch. */
void world_deliver(world *self, GBytes *batch);

/* The one integer that the query gives. */
int64_t world_value(world *self, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* How far the stored time of batch `number` is ahead of the truth. */
int64_t world_miss(world *self, int number);
