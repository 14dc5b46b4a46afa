#include "storage/sweep.h"

#include "base/clock.h"
#include "storage/backlogs.h"
#include "storage/clock_steering.h"
#include "storage/open_spans.h"
#include "storage/retention.h"
#include "storage/rollup.h"

enum {
    /* In arrival numbers. */
    HOUR = 3600,
    DAY = 24 * HOUR,
    /* By then every batch that could report such a span open has arrived. */
    KEEP_ENDED_SPANS = DAY,
    /* An agent sends a layout again when it is asked. Each change of a host's tiles makes a new
     * one, and they take the room of samples. This must be more than the catalog's USE_PRECISION.
     */
    KEEP_LAYOUTS = HOUR,
    LAYOUTS_PERIOD = HOUR / 6,

    ROWS_AT_ONCE = 1000
};

static int64_t period(const tmk_store *store)
{
    int64_t keep_ns = store->settings.keep_timeline_ns;
    return keep_ns > 0 ? CLAMP(keep_ns / TMK_SECOND / 2, 1, HOUR) : HOUR;
}

static bool are_hosts_due(const tmk_store *store, int64_t arrival)
{
    return store->sweep.host != 0 || arrival / period(store) > store->sweep.began / period(store);
}

static bool are_layouts_due(const tmk_store *store, int64_t arrival)
{
    return arrival / LAYOUTS_PERIOD > store->sweep.layouts_cleared / LAYOUTS_PERIOD;
}

bool tmk_sweep_is_due(const tmk_store *store, int64_t arrival)
{
    return are_hosts_due(store, arrival) || are_layouts_due(store, arrival);
}

/* What was last seen before this time is older than that arrival number, although the collector may
 * have been down since, or its clock been set back. */
static int64_t wall_time_of(const tmk_store *store, int64_t arrival)
{
    return arrival > 0 ? MIN(tmk_store_wall_time_of(store->db, arrival),
                             store->now.wall_ns - (store->state.arrival - arrival) * TMK_SECOND)
                       : INT64_MIN;
}

static void clear_spans(tmk_store *store, int64_t host)
{
    int64_t horizon = tmk_retention_horizon(store, TMK_KEPT_TIMELINE);
    tmk_db_run(store->db, "DELETE FROM tmk_ended_spans WHERE host = ? AND arrival <= ?",
               TMK_INT(host), TMK_INT(store->state.arrival - KEEP_ENDED_SPANS));
    tmk_db_run(store->db,
               "DELETE FROM tmk_open_spans AS o WHERE host = ?1 AND arrival <= ?2 AND (NOT EXISTS"
               " (SELECT 1 FROM tmk_received WHERE run = o.run AND seen > ?3)"
               " OR " TMK_LOST_END_SQL " <= ?3)",
               TMK_INT(host), TMK_INT(horizon), TMK_INT(wall_time_of(store, horizon)));
}

static void clear_clocks(tmk_store *store, int64_t host)
{
    int64_t horizon = MIN(tmk_retention_horizon(store, TMK_KEPT_SAMPLES),
                          tmk_retention_horizon(store, TMK_KEPT_TIMELINE));
    tmk_clock_forget(store->db, host, horizon, ROWS_AT_ONCE);
}

/* Each `telemark mark` is a run, and it sends nothing again once it has exited. */
static void clear_tool_runs(tmk_store *store, int64_t host)
{
    int64_t horizon =
        MIN(tmk_retention_horizon(store, TMK_KEPT_TIMELINE), store->state.arrival - DAY);
    tmk_db_run(store->db,
               "DELETE FROM tmk_runs AS r WHERE host = ?1 AND kind = 1"
               " AND NOT EXISTS (SELECT 1 FROM tmk_received WHERE run = r.id AND seen > ?2)"
               " AND id NOT IN (SELECT run FROM tmk_open_spans WHERE host = ?1)",
               TMK_INT(host), TMK_INT(wall_time_of(store, horizon)));
}

/* The gap of a silence that goes on is made again whenever it expires, so it keeps no host. */
static void forget_if_gone(tmk_store *store, int64_t host)
{
    int64_t horizon = MIN(tmk_retention_horizon(store, TMK_KEPT_GAPS), store->state.arrival - DAY);
    if (tmk_db_run(store->db,
                   "DELETE FROM tmk_hosts WHERE id = ?1 AND first_seen IS NOT NULL"
                   " AND NOT EXISTS (SELECT 1 FROM tmk_frame_chunks WHERE host = ?1)"
                   " AND NOT EXISTS (SELECT 1 FROM tmk_timeline_chunks WHERE host = ?1)"
                   " AND NOT EXISTS (SELECT 1 FROM tmk_runs r JOIN tmk_received ON run = r.id"
                   "  WHERE host = ?1 AND seen > ?2)"
                   " AND NOT EXISTS (SELECT 1 FROM tmk_journal WHERE host = ?1)"
                   " AND NOT EXISTS (SELECT 1 FROM tmk_gaps WHERE host = ?1 AND silent_run IS NULL)"
                   " AND NOT EXISTS (SELECT 1 FROM tmk_open_spans WHERE host = ?1) RETURNING 1",
                   TMK_INT(host), TMK_INT(wall_time_of(store, horizon)))) {
        tmk_db_run(store->db, "DELETE FROM tmk_gaps WHERE host = ? AND silent_run IS NOT NULL",
                   TMK_INT(host));
        g_hash_table_remove_all(store->host_spaces);
    }
}

/* Gives whether there may be more. */
static bool clear_layouts(tmk_store *store)
{
    tmk_catalog_forget(store->catalog);
    return tmk_db_run(store->db,
                      "DELETE FROM tmk_layouts WHERE hash IN (SELECT hash FROM tmk_layouts"
                      " WHERE used < coalesce((SELECT min(arrival) FROM tmk_slabs), ?1) - ?2"
                      " LIMIT ?3) RETURNING 1",
                      TMK_INT(store->state.arrival), TMK_INT(KEEP_LAYOUTS), TMK_INT(ROWS_AT_ONCE));
}

/* With no layout left, the journal has none of a space's frames, and no more can arrive. */
static void clear_spaces(tmk_store *store)
{
    tmk_catalog_forget(store->catalog); /* A space's id may be given out again. */
    g_hash_table_remove_all(store->host_spaces);
    tmk_db_script(
        store->db,
        "DELETE FROM tmk_host_spaces AS h WHERE space NOT IN (SELECT space FROM tmk_layouts)"
        " AND NOT EXISTS (SELECT 1 FROM tmk_frame_chunks WHERE host = h.host"
        "  AND space IN (h.space, -h.space));"
        "DELETE FROM tmk_spaces WHERE id NOT IN (SELECT space FROM tmk_layouts"
        " UNION SELECT abs(space) FROM tmk_host_spaces"
        " UNION SELECT space FROM tmk_frame_chunks WHERE import != 0);"
        "DELETE FROM tmk_streams WHERE space NOT IN (SELECT id FROM tmk_spaces)");
}

/* Gives whether the host has more to do. */
static bool roll_next_space(tmk_store *store)
{
    tmk_sweep *sweep = &store->sweep;
    int64_t space =
        tmk_db_run(store->db, "SELECT min(space) FROM tmk_host_spaces WHERE host = ? AND space > ?",
                   TMK_INT(sweep->host), TMK_INT(sweep->space));
    /* Whole hours, however often the sweep runs, and none that a short outage's backlog is in. */
    int64_t through = MIN((sweep->began - HOUR / 2) / HOUR * HOUR,
                          tmk_store_settled(store, store->state.arrival));
    tmk_compaction job = tmk_retention_job(store, sweep->host, TMK_KEPT_ROLLUPS);
    if (space != 0 && tmk_rollup_advance(&job, space, through) >= through) {
        sweep->space = space;
    }
    return space != 0;
}

void tmk_sweep_step(tmk_store *store)
{
    tmk_sweep *sweep = &store->sweep;
    if (are_layouts_due(store, store->state.arrival)) {
        if (!clear_layouts(store)) {
            sweep->layouts_cleared = store->state.arrival;
        }
        return;
    }
    if (sweep->host == 0) {
        clear_spaces(store);
        sweep->began = store->state.arrival;
    } else if (roll_next_space(store)) {
        return;
    } else {
        clear_spans(store, sweep->host);
        clear_clocks(store, sweep->host);
        clear_tool_runs(store, sweep->host);
        tmk_backlog_forget(store, sweep->host);
        forget_if_gone(store, sweep->host);
    }
    sweep->host =
        tmk_db_run(store->db, "SELECT min(id) FROM tmk_hosts WHERE id > ?", TMK_INT(sweep->host));
    sweep->space = 0;
}
