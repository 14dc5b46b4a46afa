/* Makes the roll-ups of one host and space. They go by arrival: every frame that arrived up to the
 * space's `rolled` mark is in a roll-up, and no other. So late data folds in by itself.
 *
 * Failures go to the connection's sticky error. Threads: the connection's. */
#pragma once

#include "storage/compactor.h"

/* All of a host's spaces that have one name share the mark. */
int64_t tmk_rollup_mark(const tmk_compaction *job, int64_t space);

/* Moves the mark some way towards `through`, up to which arrivals must be settled. Gives it. */
int64_t tmk_rollup_advance(const tmk_compaction *job, int64_t space, int64_t through);
