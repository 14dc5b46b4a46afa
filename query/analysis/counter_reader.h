/* A counter's value at any time and its increase between two, as docs/sql.md defines them. It keeps
 * the stretches that it has read, up to a bound, so that many nearby questions cost little.
 *
 * Failures go to the connection's sticky error. Threads: the connection's, within one snapshot. */
#pragma once

#include "base/clock.h"
#include "storage/catalog.h"
#include "storage/piece.h"

/* Samples further apart than this say nothing of the time between them. */
#define TMK_LONGEST_STEP_NS (5 * TMK_MINUTE)

typedef struct {
    int64_t host;
    const tmk_space *space;
    const tmk_stream *stream;
    const char *tile; /* NULL: the sum of all. */
} tmk_counter_choice;

/* The counter, such as "cpu.user", as the host last described it; or NULL. The catalog lends both.
 */
const tmk_stream *tmk_counter_find(tmk_catalog *catalog, int64_t host, const char *name,
                                   const tmk_space **space);

typedef struct tmk_counter_reader tmk_counter_reader;

tmk_counter_reader *tmk_counter_reader_new(tmk_catalog *catalog);
void tmk_counter_reader_free(tmk_counter_reader *reader);

/* NaN where it was not measured. */
double tmk_counter_value_at(tmk_counter_reader *reader, const tmk_counter_choice *counter,
                            int64_t ts);

/* NaN unless it was measured at both times. It reads all the samples between them. */
double tmk_counter_increase(tmk_counter_reader *reader, const tmk_counter_choice *counter,
                            int64_t since, int64_t until);
