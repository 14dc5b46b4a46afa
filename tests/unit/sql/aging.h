/* A store with short limits, for the tests of what leaves it: a day for the timeline, two for
 * samples and ten for roll-ups. */
#pragma once

#include "base/clock.h"
#include "tests/unit/sql/answer.h"
#include "tests/unit/storage/scratch_store.h"
#include "tests/unit/unit.h"

#define DAY_NS (24 * TMK_HOUR)
#define NOON (INT64_C(1699963200) * TMK_SECOND)
#define NOON_SQL "1699963200000000000"

typedef struct {
    scratch_store *store;
    tmk_engine *engine;
    GRand *random;
    uint64_t sequence;
} fixture;

/* From `ts` on, a frame and a span each second. `net.total` is ten times the seconds since noon. */
typedef struct {
    const char *host, *space;
    int64_t ts, sealed;
    int frames, spans;
    int noisy_tiles; /* Random values, which do not compress. */
    bool with_gap, with_open_span;
    bool unfinished_import;
    bool with_host_info;
    bool restarted;  /* The batch is of a later run. */
    uint64_t seat;   /* With one, the host can fall silent. */
    int64_t open_id; /* For the open span, if it is not to be a new one. */
} batch_plan;

/* The state is a fixture. At the end, `retention` must account for every byte. */
int aging_set_up(void **state);
int aging_tear_down(void **state);
#define aging_test(name) cmocka_unit_test_setup_teardown(name, aging_set_up, aging_tear_down)

void publish(fixture *test, batch_plan plan);

/* Gives the most that was on disk. Each batch is about 120 KB. */
int64_t flood(fixture *test, batch_plan plan, int batches);
int64_t bytes_on_disk(const scratch_store *store);

/* Samples, samples in `series`, spans and gaps. */
void assert_holds(const fixture *test, const char *expected);
