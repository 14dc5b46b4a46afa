/* A store of made-up hosts whose counters have nothing in them but noise of chosen shapes, and
 * whatever is planted. It is seeded. Any failure fails the test.
 *
 * Hosts are host-0, host-1, ..., with the label `half` of 0 or 1 in turn. Counters are sim.c0,
 * sim.c1, ...: the even ones are gauges, and the odd ones totals. */
#pragma once

#include "base/clock.h"
#include "query/sql/engine.h"
#include "tests/unit/storage/scratch_store.h"

#define SYNTHETIC_START (1699999200 * TMK_SECOND)

/* Around a level of 1,000, where the noise's unit is 20. */
typedef enum {
    SHAPE_WHITE,
    SHAPE_CORRELATED,
    SHAPE_HEAVY, /* Student's, with 3 degrees of freedom. */
    SHAPE_WALK,
    SHAPE_TREND,
    SHAPE_DAILY, /* Ten units up and down; all hosts are in step. */
    SHAPE_CYCLE, /* Three units, with a period of 10 to 100 samples. */
    SHAPE_SPIKES,
    SHAPES,
    SHAPE_EACH = SHAPES /* The counters take them in turn, from the seed on. */
} synthetic_shape;

/* How the hosts' levels differ. */
typedef enum {
    SPREAD_NONE,
    SPREAD_NORMAL, /* By 5%. */
    SPREAD_HEAVY,  /* By 5%, with 3 degrees of freedom. */
    SPREAD_SKEWED, /* Log-normal, by a factor of 1.6. */
    SPREADS,
    SPREAD_EACH = SPREADS
} synthetic_spread;

typedef struct {
    uint32_t seed;
    int hosts, counters, samples;
    int tiles;           /* 0: one, with no name. */
    int64_t interval_ns; /* 0: a second. */
    synthetic_shape shape;
    synthetic_spread spread;

    /* From a sample on, adds `size` to the level of a counter's first tile, on hosts 0 up to
     * `hosts`; with `every_other`, only on those with an odd number. */
    struct {
        int hosts, counter, sample;
        double size;
        bool every_other;
    } plant;
} synthetic_fleet;

typedef struct {
    scratch_store *store;
    tmk_engine *engine;
} synthetic_store;

synthetic_store *synthetic_store_new(const synthetic_fleet *fleet);
void synthetic_store_free(synthetic_store *made);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(synthetic_store, synthetic_store_free)

double synthetic_normal(GRand *random);
