#include "storage/silence.h"

#include "base/clock.h"

#define REDIAL_NS (15 * TMK_SECOND)

static const char reason[] =
    "the host fell silent, and has not delivered this time; check its agent and the network";

bool tmk_silence_counts(const tmk_store *store, tmk_store_time now)
{
    return now.boot_ns - store->opened_ns >= REDIAL_NS;
}

/* It starts at the run's last batch, or at a hole before that which no gap explains: live data goes
 * first, so a host may fall silent with its backlog half sent, or with none of its first batches.
 * Once it has caught up and repeated itself, a hole is the store's own, as after a restore. */
void tmk_silence_open(tmk_store *store, int64_t host)
{
    if (tmk_db_run(store->db,
                   "UPDATE tmk_gaps SET dur = NULL WHERE host = ?1 AND silent_run ="
                   " (SELECT holder FROM tmk_hosts WHERE id = ?1) RETURNING 1",
                   TMK_INT(host))) {
        return;
    }
    tmk_db_run(store->db,
               "INSERT INTO tmk_gaps(ts, host, source, reason, arrival, silent_run)"
               " SELECT (SELECT min(since) FROM (SELECT sealed AS since, last FROM tmk_received"
               "   WHERE run = h.run UNION ALL SELECT began, 1 FROM tmk_runs WHERE id = h.run"
               "   AND NOT EXISTS (SELECT 1 FROM tmk_received WHERE run = h.run AND first = 1))"
               "  WHERE since = h.sealed OR (NOT EXISTS"
               "   (SELECT 1 FROM tmk_gaps WHERE ts >= since AND +host = ?1)"
               "   AND (last >= (SELECT repeated FROM tmk_runs WHERE id = h.run)"
               "   OR EXISTS (SELECT 1 FROM tmk_backlogs WHERE host = ?1 AND open)))),"
               " host, 'agent', ?2, ?3, run FROM tmk_holders h WHERE host = ?1 AND NOT stopped",
               TMK_INT(host), TMK_TEXT(reason), TMK_INT(store->state.arrival));
}

/* Those not heard since the opening are left alone until they have had time to redial. */
static GArray *find_overdue(tmk_store *store, tmk_store_time now)
{
    GArray *hosts = g_array_new(false, false, sizeof(int64_t));
    g_autoptr(tmk_rows) rows =
        tmk_db_query(store->db,
                     "SELECT host FROM tmk_holders h WHERE NOT stopped AND ?1 - seen > patience"
                     " AND seen >= ?2 AND NOT EXISTS (SELECT 1 FROM tmk_gaps g"
                     "  WHERE g.host = h.host AND silent_run = h.run AND dur IS NULL)",
                     TMK_INT(now.wall_ns),
                     TMK_INT(tmk_silence_counts(store, now) ? INT64_MIN : store->opened_wall_ns));
    while (tmk_db_next(store->db, rows)) {
        int64_t host = sqlite3_column_int64(rows, 0);
        g_array_append_val(hosts, host);
    }
    return hosts;
}

bool tmk_silence_watch(tmk_store *store, tmk_store_time now, GError **error)
{
    if (now.boot_ns - store->watched_ns < TMK_SECOND) {
        return true;
    }
    store->watched_ns = now.boot_ns;
    g_autoptr(GArray) hosts = find_overdue(store, now);
    if (hosts->len == 0) {
        return tmk_store_check(store, error);
    }
    if (!tmk_store_begin(store, now, error)) {
        return false;
    }
    for (guint i = 0; i < hosts->len; i++) {
        tmk_silence_open(store, g_array_index(hosts, int64_t, i));
    }
    return tmk_store_commit(store, error);
}

/* The silences of earlier runs that nothing accounts for, such as that of a machine which was
 * replaced, become ordinary gaps. */
static void settle(tmk_db *db, int64_t host, int64_t run, int64_t arrival)
{
    tmk_db_run(db,
               "DELETE FROM tmk_gaps AS s WHERE host = ?1 AND silent_run IS NOT NULL AND"
               " (silent_run = ?2"
               "  OR EXISTS (SELECT 1 FROM tmk_received WHERE run = silent_run AND stopped)"
               "  OR EXISTS (SELECT 1 FROM tmk_gaps g WHERE g.arrival >= s.arrival AND +g.host = ?1"
               "   AND g.source = 'agent' AND g.count IS NULL AND g.silent_run IS NULL))",
               TMK_INT(host), TMK_INT(run));
    /* With a new arrival number, for those who follow new rows. */
    tmk_db_run(db,
               "UPDATE tmk_gaps SET silent_run = NULL, arrival = ? WHERE host = ?"
               " AND silent_run NOT NULL",
               TMK_INT(arrival), TMK_INT(host));
}

void tmk_silence_end(tmk_store *store, int64_t host, int64_t run, bool caught_up)
{
    tmk_db_run(store->db,
               "UPDATE tmk_gaps SET dur = max(0, ? - ts) WHERE host = ?"
               " AND silent_run IS NOT NULL AND dur IS NULL",
               TMK_INT(store->now.wall_ns), TMK_INT(host));
    if (caught_up) {
        settle(store->db, host, run, store->state.arrival);
    }
}

void tmk_silence_account_for(tmk_store *store, int64_t host, int64_t run)
{
    tmk_db_run(store->db, "DELETE FROM tmk_gaps WHERE host = ? AND silent_run = ?", TMK_INT(host),
               TMK_INT(run));
}
