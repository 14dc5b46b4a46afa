#include "storage/clock_steering.h"

#include "base/clock.h"
#include "schema/clock_reading.h"
#include "storage/imports.h"

#define MAX_SLEW_NS (5 * TMK_SECOND) /* A larger change is a step. */
#define LONGEST_SLEW_NS TMK_MINUTE
/* Threads stamp records while a batch is being sealed. */
#define SEAL_MARGIN_NS (100 * TMK_MS)
/* No reading is in use for so long. */
#define STALE_NS (10 * TMK_MINUTE)
#define CENTURY_NS (876000 * TMK_HOUR)

enum {
    SLEW_SLOWNESS = 2000, /* 500 ppm, where LONGEST_SLEW_NS allows. */

    /* In arrival numbers. A row may come early unless the burst's period already has its rows. */
    ROW_PERIOD = 55,
    BURST_PERIOD = 600,
    BURST_ROWS = 15
};

/* What the latest row says of its reading. */
typedef struct {
    int64_t measured, wall_offset_ns, error_ns, arrival;
} last_reading;

static bool within(int64_t a, int64_t b, int64_t distance)
{
    int64_t difference = tmk_saturating_sub(a, b);
    return difference >= -distance && difference <= distance;
}

/* A reading says what the collector's clock showed, and that must have been just now. What passes
 * is small enough for the sums in this file. */
static bool is_credible(const Telemark__V1__ClockReading *reading, int64_t now_wall_ns)
{
    return reading->time >= 0 && reading->time < CENTURY_NS / 4 && reading->error >= 0 &&
           reading->error <= TMK_MINUTE && within(reading->wall_offset, 0, 2 * CENTURY_NS) &&
           within(tmk_saturating_add(reading->time + reading->wall_offset, reading->offset),
                  now_wall_ns, STALE_NS);
}

static int64_t target_of(const Telemark__V1__ClockReading *reading)
{
    bool agrees = within(reading->proposed, reading->offset, reading->error);
    return reading->wall_offset + (agrees ? reading->proposed : reading->offset);
}

static last_reading read_last(const tmk_clock_map *map)
{
    g_autoptr(tmk_rows) row =
        tmk_db_query(map->db,
                     "SELECT measured, wall_offset, error, arrival FROM tmk_clocks"
                     " WHERE host = ? AND boot = ? AND since = ?",
                     TMK_INT(map->host), TMK_INT(map->boot), TMK_INT(map->latest.since));
    if (!tmk_db_next(map->db, row)) {
        return (last_reading){0};
    }
    return (last_reading){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
                          sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3)};
}

static bool is_due(const tmk_clock_map *map, const Telemark__V1__ClockReading *reading,
                   const last_reading *last, int64_t arrival)
{
    if (arrival - last->arrival >= ROW_PERIOD) {
        return true;
    }
    bool news = target_of(reading) != map->latest.to_ns ||
                reading->wall_offset != last->wall_offset_ns || reading->error < last->error_ns / 2;
    return news &&
           tmk_db_run(map->db, "SELECT count(*) FROM tmk_clocks WHERE host = ? AND arrival > ?",
                      TMK_INT(map->host), TMK_INT(arrival - BURST_PERIOD)) < BURST_ROWS;
}

/* The first time that no stored batch of the boot can hold. */
static int64_t find_frontier(const tmk_clock_map *map, const Telemark__V1__Origin *origin,
                             const Telemark__V1__ClockReading *reading)
{
    int64_t sealed =
        tmk_db_run(map->db,
                   "SELECT max(uptime) FROM tmk_runs r JOIN tmk_received ON run = r.id"
                   " WHERE host = ? AND boot_id = ? AND uptime < ?",
                   TMK_INT(map->host), TMK_BLOB(origin->boot_id.data, origin->boot_id.len),
                   TMK_INT(reading->time + STALE_NS));
    return MAX(sealed + SEAL_MARGIN_NS, tmk_saturating_add(map->latest.since, 1));
}

static tmk_clock_piece plan_piece(tmk_clock_map *map, const Telemark__V1__ClockReading *reading,
                                  int64_t since)
{
    tmk_clock_piece piece = {since, since, tmk_clock_map_shift(map, since), target_of(reading)};
    if (piece.to_ns == map->latest.to_ns) {
        piece.until = MAX(since, map->latest.until);
    } else if (within(piece.to_ns, piece.from_ns, MAX_SLEW_NS)) {
        int64_t change_ns = ABS(piece.to_ns - piece.from_ns);
        piece.until = tmk_saturating_add(since, MIN(change_ns * SLEW_SLOWNESS, LONGEST_SLEW_NS));
        if (change_ns > reading->error) { /* It has drifted, all through any outage. */
            piece.until = MAX(piece.until, reading->time);
        }
    }
    return piece;
}

/* A command's one quick reading is no match for an agent's. It counts only if times would be wrong
 * without it. */
static bool tool_knows_better(const tmk_clock_map *map, const Telemark__V1__ClockReading *reading)
{
    int64_t measured_ns = reading->wall_offset + reading->offset;
    return map->measured
               ? !within(map->latest.to_ns, measured_ns, reading->error + TMK_CLOCK_TOLERANCE_NS)
               : !within(map->shift_ns, measured_ns, reading->error);
}

static void steer(tmk_clock_map *map, const Telemark__V1__Origin *origin,
                  const Telemark__V1__ClockReading *reading, int64_t arrival)
{
    last_reading last = map->measured ? read_last(map) : (last_reading){0};
    /* A virtual machine that is restored from a snapshot lives part of its boot again. */
    bool afresh = !map->measured || reading->time + STALE_NS < last.measured;
    if (map->measured &&
        ((!afresh && reading->time <= last.measured) || !is_due(map, reading, &last, arrival))) {
        return;
    }
    int64_t target_ns = target_of(reading);
    map->latest = afresh ? (tmk_clock_piece){reading->time, reading->time, target_ns, target_ns}
                         : plan_piece(map, reading, find_frontier(map, origin, reading));
    map->measured = true;
    map->afresh = afresh;
    map->cause = reading;
}

static int64_t last_applied(tmk_db *db, int64_t host)
{
    return tmk_db_run(db,
                      "SELECT applied FROM tmk_clocks WHERE host = ? ORDER BY arrival DESC LIMIT 1",
                      TMK_INT(host));
}

tmk_clock_map tmk_clock_steer(const tmk_store *store, int64_t host,
                              const Telemark__V1__Batch *batch)
{
    const Telemark__V1__Origin *origin = batch->origin;
    const Telemark__V1__ClockReading *reading = store->reading;
    uint64_t boot = tmk_is_import(batch) ? 0 : tmk_boot_of(origin);
    tmk_clock_map map = {.db = store->db, .host = host};
    int64_t applied_ns = boot == 0 && batch->follows_agent ? last_applied(store->db, host) : 0;
    tmk_clock_map_load(&map, boot, tmk_wrapping_add(batch->wall_offset, applied_ns));
    if (reading != NULL && boot != 0 && reading->boot == boot &&
        is_credible(reading, store->now.wall_ns) &&
        (origin->kind != TELEMARK__V1__ORIGIN_KIND__ORIGIN_KIND_TOOL ||
         tool_knows_better(&map, reading))) {
        steer(&map, origin, reading, store->state.arrival);
    }
    map.shift_ns = tmk_clock_map_shift(&map, batch->sealed);
    return map;
}

void tmk_clock_keep(const tmk_store *store, int64_t host, const tmk_clock_map *map)
{
    const Telemark__V1__ClockReading *reading = map->cause;
    if (reading == NULL) {
        return;
    }
    if (map->afresh) { /* Any rows so far go on as those of another boot. */
        tmk_db_run(store->db, "UPDATE tmk_clocks SET boot = ?3 WHERE host = ?1 AND boot = ?2",
                   TMK_INT(host), TMK_INT(map->boot),
                   TMK_INT((uint64_t)g_random_int() << 32 | g_random_int()));
    }
    const tmk_clock_piece *piece = &map->latest;
    tmk_db_run(store->db,
               "INSERT OR REPLACE INTO tmk_clocks VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
               TMK_INT(host), TMK_INT(map->boot), TMK_INT(piece->since), TMK_INT(piece->until),
               TMK_INT(piece->from_ns), TMK_INT(piece->to_ns), TMK_INT(reading->time),
               TMK_INT(reading->wall_offset), TMK_INT(reading->offset), TMK_INT(reading->error),
               TMK_INT(store->state.arrival));
}

void tmk_clock_forget(tmk_db *db, int64_t host, int64_t horizon, int64_t most)
{
    tmk_db_run(db,
               "DELETE FROM tmk_clocks WHERE host = ?1 AND (boot, since) IN ("
               " SELECT boot, since FROM tmk_clocks c WHERE host = ?1 AND arrival <= ?2"
               " AND (SELECT arrival FROM tmk_clocks WHERE host = ?1 AND boot = c.boot"
               "  AND since > c.since ORDER BY since LIMIT 1) <= ?2"
               " ORDER BY arrival LIMIT ?3)",
               TMK_INT(host), TMK_INT(horizon), TMK_INT(most));
}
