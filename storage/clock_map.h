/* Puts a batch's times on the store's clock (docs/clocks.md).
 *
 * Each measured boot of a host has one function from its boot clock to the store's time, made of
 * the rows of tmk_clocks. A reading changes it only past every batch that is stored, so a time maps
 * alike in whichever batch it comes, and whenever. Nothing is kept in memory between batches.
 *
 * Failures go to the connection's sticky error. Threads: the connection's. */
#pragma once

#include "schema/message.h"
#include "schema/timeline.h"
#include "storage/db.h"

/* A stretch of the function. Its times are on the boot clock. The shift, which is added to them,
 * goes in a straight line from `from_ns` at `since` to `to_ns` at `until`, and stays there. */
typedef struct {
    int64_t since, until, from_ns, to_ns;
} tmk_clock_piece;

typedef struct {
    /* For the caller to set. */
    tmk_db *db;
    int64_t host; /* 0 if it is new. */

    int64_t shift_ns; /* At the time when the batch was sealed. */
    uint64_t boot;
    bool measured;                           /* If not, `shift_ns` holds for all times. */
    tmk_clock_piece latest;                  /* It has no end. */
    const Telemark__V1__ClockReading *cause; /* Of `latest`, if that is not in the file yet. */
    bool afresh;                             /* `latest` replaces what the file has of the boot. */
    GTree *earlier;                          /* The other pieces that have been needed. */
} tmk_clock_map;

void tmk_clock_map_clear(tmk_clock_map *map);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(tmk_clock_map, tmk_clock_map_clear)

/* Finds the function of one of the host's boots, or else makes do with `wall_offset_ns`. */
void tmk_clock_map_load(tmk_clock_map *map, uint64_t boot, int64_t wall_offset_ns);

int64_t tmk_clock_map_shift(tmk_clock_map *map, int64_t boot_ns);

/* How far `boot_ns` must move, so that adding the map's one `shift_ns` gives the store's time. */
int64_t tmk_clock_map_bend(tmk_clock_map *map, int64_t boot_ns);

/* Bends all times and durations of a block. Gives whether any has changed. */
bool tmk_clock_map_bend_timeline(tmk_clock_map *map, tmk_timeline *block);

/* Rewrites the batch's gaps in the store's time. */
void tmk_clock_map_gaps(tmk_clock_map *map, const Telemark__V1__Batch *batch);

/* When the run started, in the store's time. */
int64_t tmk_clock_map_start(tmk_clock_map *map, const Telemark__V1__Origin *origin);
