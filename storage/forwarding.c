#include "storage/forwarding.h"

#include "base/clock.h"
#include "schema/limits.h"
#include "storage/reports.h"
#include "storage/retention.h"

enum {
    /* Prometheus refuses what is an hour older than its newest sample, of any host. */
    ROUND_SECONDS = 300
};

static int64_t expired(tmk_db *db, tmk_kept kind)
{
    return tmk_db_run(db, "SELECT expired FROM tmk_kept WHERE id = ?", TMK_INT(kind));
}

/* A forwarder that stays behind has one gap, which grows. */
static void add_gap(tmk_store *store, const char *source, const char *what, tmk_range lost)
{
    tmk_db *db = store->db;
    tmk_db_run(db, "INSERT OR IGNORE INTO tmk_hosts(name) VALUES(?)", TMK_TEXT(TMK_OWN_HOST));
    g_autofree char *reason = g_strdup_printf(
        "retention deleted %s that arrived in this time before they were forwarded; mend the "
        "destination, or raise the collector's --keep-%s and size limits",
        g_str_equal(what, "samples") ? what : "timeline records", what);
    tmk_gap gap = {
        .host = tmk_db_run(db, "SELECT id FROM tmk_hosts WHERE name = ?", TMK_TEXT(TMK_OWN_HOST)),
        .arrival = store->state.arrival,
        .ts = tmk_store_wall_time_of(db, lost.first),
        .source = source,
        .reason = reason,
        .count = -1};
    gap.duration_ns = MAX(tmk_store_wall_time_of(db, lost.last + 1) - gap.ts, 0);
    if (!tmk_db_run(db,
                    "UPDATE tmk_gaps SET dur = dur + ?, arrival = ? WHERE ts + dur = ? AND host = ?"
                    " AND source = ? AND reason = ? RETURNING 1",
                    TMK_INT(gap.duration_ns), TMK_INT(gap.arrival), TMK_INT(gap.ts),
                    TMK_INT(gap.host), TMK_TEXT(source), TMK_TEXT(reason))) {
        tmk_reports_add_gap(db, &gap);
    }
}

/* Notes the lag, and what retention has deleted unsent. Remote write has not sent what it holds. */
static void take_stock(tmk_store *store, const tmk_forwarder_identity *forwarder)
{
    tmk_db *db = store->db;
    tmk_range samples = {
        tmk_db_run(
            db,
            "SELECT 1 + max(expired_samples, ifnull((SELECT min(first) - 1 FROM tmk_backlogs"
            " WHERE name = 'remote-write' AND first <= arrival AND until > arrival), arrival))"
            " FROM tmk_forwarders WHERE name = ?",
            TMK_TEXT(forwarder->name)),
        expired(db, TMK_KEPT_SAMPLES)};
    tmk_range timeline = {
        tmk_db_run(db,
                   "SELECT 1 + max(expired_timeline, arrival) FROM tmk_forwarders WHERE name = ?",
                   TMK_TEXT(forwarder->name)),
        expired(db, TMK_KEPT_TIMELINE)};
    if (samples.first <= samples.last) {
        add_gap(store, forwarder->name, "samples", samples);
    }
    if (forwarder->takes_timeline && timeline.first <= timeline.last) {
        add_gap(store, forwarder->name, "timeline", timeline);
    }
    tmk_db_run(db,
               "UPDATE tmk_forwarders SET expired_samples = ?, expired_timeline = ?, latest = ? "
               "WHERE name = ?",
               TMK_INT(samples.last), TMK_INT(timeline.last), TMK_INT(store->state.arrival - 1),
               TMK_TEXT(forwarder->name));
}

void tmk_store_reset_forwarders(tmk_store *store)
{
    tmk_db_run(store->db, "UPDATE tmk_forwarders SET state = 'off', problem = NULL");
}

static void enrol(tmk_store *store, const tmk_forwarder_identity *forwarder)
{
    tmk_db *db = store->db;
    tmk_db_run(db, "DELETE FROM tmk_forwarders WHERE name = ? AND destination != ?",
               TMK_TEXT(forwarder->name), TMK_TEXT(forwarder->destination));
    tmk_db_run(db,
               "INSERT INTO tmk_forwarders(name, destination, state, arrival, through,"
               " expired_samples, expired_timeline) VALUES(?1, ?2, 'ok', ?3, ?3, ?4, ?5)"
               " ON CONFLICT DO UPDATE SET state = 'ok' WHERE state = 'off'",
               TMK_TEXT(forwarder->name), TMK_TEXT(forwarder->destination),
               TMK_INT(MAX(store->state.arrival - 1 - forwarder->history_ns / TMK_SECOND, 0)),
               TMK_INT(expired(db, TMK_KEPT_SAMPLES)), TMK_INT(expired(db, TMK_KEPT_TIMELINE)));
}

tmk_forward_round tmk_store_begin_round(tmk_store *store, const tmk_forwarder_identity *forwarder)
{
    tmk_db *db = store->db;
    enrol(store, forwarder);
    take_stock(store, forwarder);
    int64_t sent = tmk_db_run(db, "SELECT arrival FROM tmk_forwarders WHERE name = ?",
                              TMK_TEXT(forwarder->name));
    int64_t through = tmk_db_run(db, "SELECT through FROM tmk_forwarders WHERE name = ?",
                                 TMK_TEXT(forwarder->name));
    int64_t settled = tmk_store_settled(store, store->state.arrival);
    bool resumed = through > sent;
    if (!resumed) {
        through = MAX(sent, MIN(settled, sent + ROUND_SECONDS));
        tmk_db_run(db, "UPDATE tmk_forwarders SET through = ? WHERE name = ?", TMK_INT(through),
                   TMK_TEXT(forwarder->name));
    }
    return (tmk_forward_round){.arrival = {sent + 1, through},
                               .wall_ns = tmk_store_wall_time_of(db, through) + TMK_SECOND,
                               .resumed = resumed,
                               .more = through < settled};
}

void tmk_store_stall_round(tmk_store *store, const tmk_forwarder_identity *forwarder,
                           const char *state, const char *problem)
{
    take_stock(store, forwarder);
    tmk_db_run(store->db, "UPDATE tmk_forwarders SET state = ?, problem = ? WHERE name = ?",
               TMK_TEXT(state), TMK_TEXT(problem), TMK_TEXT(forwarder->name));
}

void tmk_store_end_round(tmk_store *store, const tmk_forwarder_identity *forwarder,
                         const tmk_forward_counts *counts)
{
    take_stock(store, forwarder);
    tmk_db_run(store->db,
               "UPDATE tmk_forwarders SET arrival = through, state = 'ok', problem = NULL,"
               " sent = sent + ?, skipped = skipped + ?, refused = refused + ?,"
               " last_refusal = ifnull(?, last_refusal) WHERE name = ?",
               TMK_INT(counts->sent), TMK_INT(counts->skipped), TMK_INT(counts->refused),
               TMK_TEXT(counts->last_refusal), TMK_TEXT(forwarder->name));
}
