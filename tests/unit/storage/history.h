/* A seeded random history of a small fleet, in two forms: the batches that its agents would send,
 * and plain SQLite tables of the rows that those mean. The second owes nothing to storage/ or
 * query/, so it is the oracle for both.
 *
 * Its counters:
 *   wild.*  any bits, in a space whose streams and tiles change
 *   tame.*  one of each kind and type, with resets, gaps and NaNs, small enough to add up
 *   solo    one stream and one tile, both unnamed
 *
 * Beside the tables of docs/sql.md, `plain` has `cells`: each sample with its `bits`, its stream's
 * `kind`, and its `era`, which counts the baselines that its tile has started. */
#pragma once

#include "schema/message.h"

#include <sqlite3.h>

typedef struct {
    GPtrArray *batches;  /* Packed, in order of delivery: some late, some twice. */
    GHashTable *layouts; /* From a pointer to its hash to a packed Layout. */
    sqlite3 *plain;
} fleet_history;

/* 1, unless the variable TMK_TEST_SEED asks for other histories and queries. */
uint32_t history_seed(void);

/* One host reads its counters `ticks` times, and the others a tenth as often. */
fleet_history *history_new(uint32_t seed, int ticks);
void history_free(fleet_history *history);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fleet_history, history_free)

/* The rest is for the files that make a history. */

typedef struct {
    fleet_history *history;
    GRand *random;
    const char *name;
    int64_t wall_offset; /* Of its current run. */
    int64_t now;         /* On its boot clock. */
    bool in_last_run;
} history_host;

/* Runs SQL that is formatted as by sqlite3_mprintf. */
void plain_run(sqlite3 *db, const char *format, ...);

static inline bool one_in(GRand *random, int count)
{
    return g_rand_int_range(random, 0, count) == 0;
}

static inline uint64_t random_bits(GRand *random)
{
    uint64_t high = g_rand_int(random);
    return high << 32 | g_rand_int(random);
}

#define PICK(random, array) ((array)[g_rand_int_range(random, 0, G_N_ELEMENTS(array))])

/* Each `tick` adds what the host reads at `host->now` to the next block, and to the plain tables.
 */
typedef struct random_counters random_counters;
random_counters *random_counters_new(history_host *host);
void random_counters_tick(random_counters *counters);
GBytes *random_counters_finish(random_counters *counters);
void random_counters_free(random_counters *counters);

typedef struct random_timeline random_timeline;
random_timeline *random_timeline_new(history_host *host);
void random_timeline_tick(random_timeline *timeline);
GBytes *random_timeline_finish(random_timeline *timeline);
void random_timeline_free(random_timeline *timeline);
