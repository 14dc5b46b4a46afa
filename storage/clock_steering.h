/* Decides what a clock reading changes in a boot's map (docs/clocks.md).
 *
 * Failures go to the connection's sticky error. Threads: the writer's. */
#pragma once

#include "storage/clock_map.h"
#include "storage/writer.h"

/* Makes the map for a batch, with what the store's current reading adds to it. Writes nothing. The
 * map borrows that reading. An import's map keeps the batch's own `wall_offset`. */
tmk_clock_map tmk_clock_steer(const tmk_store *store, int64_t host,
                              const Telemark__V1__Batch *batch);

/* Call it if the batch is stored. */
void tmk_clock_keep(const tmk_store *store, int64_t host, const tmk_clock_map *map);

/* Deletes some of the host's rows that arrived up to `horizon`, but of each boot not the last of
 * them: that one still holds for later data. */
void tmk_clock_forget(tmk_db *db, int64_t host, int64_t horizon, int64_t most);
