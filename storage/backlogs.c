#include "storage/backlogs.h"

#include "base/clock.h"
#include "storage/retention.h"

/* One that closed in this very second goes on, since its last batches have this arrival number. */
void tmk_backlog_open(tmk_store *store, int64_t host)
{
    tmk_db_run(store->db,
               "INSERT OR REPLACE INTO tmk_backlogs SELECT ?1, first, max(first + ?3, ?2), 1 FROM"
               " (SELECT ifnull(max(first), ?2) AS first FROM tmk_backlogs"
               "  WHERE host = ?1 AND until >= ?2)",
               TMK_INT(host), TMK_INT(store->state.arrival),
               TMK_INT(store->settings.backlog_hold_ns / TMK_SECOND));
}

void tmk_backlog_close(tmk_store *store, int64_t host)
{
    tmk_db_run(store->db,
               "UPDATE tmk_backlogs SET until = min(until, ?), open = 0 WHERE host = ? AND open",
               TMK_INT(store->state.arrival), TMK_INT(host));
}

void tmk_backlog_forget(tmk_store *store, int64_t host)
{
    tmk_db_run(store->db, "DELETE FROM tmk_backlogs WHERE host = ? AND until < ? AND NOT open",
               TMK_INT(host), TMK_INT(tmk_retention_horizon(store, TMK_KEPT_SAMPLES)));
}

int64_t tmk_backlog_reach(tmk_db *db, int64_t host, int64_t arrival)
{
    return tmk_db_run(db,
                      "SELECT ifnull((SELECT iif(until > ?2, first - 1, NULL) FROM tmk_backlogs"
                      " WHERE host = ?1 AND first <= ?2 ORDER BY first DESC LIMIT 1), ?2)",
                      TMK_INT(host), TMK_INT(arrival));
}
