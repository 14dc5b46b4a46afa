#include "storage/captures.h"

#include "storage/writer.h"

enum {
    MAX_RULES_OF_A_HOST = 64
};

static tmk_param known(int64_t value)
{
    return value >= 0 ? TMK_INT(value) : TMK_NULL;
}

int64_t tmk_captures_last_id(tmk_db *db)
{
    return tmk_db_run(db, "SELECT id FROM tmk_last_capture");
}

void tmk_store_add_capture(tmk_store *store, const tmk_capture *capture, const char *const *hosts)
{
    tmk_db_run(store->db, "UPDATE tmk_last_capture SET id = max(id, ?)", TMK_INT(capture->id));
    tmk_db_run(store->db, "INSERT INTO tmk_captures VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)",
               TMK_INT(capture->id), TMK_INT(capture->ts), TMK_INT(capture->duration_ns),
               TMK_TEXT(capture->cause), TMK_TEXT(capture->rule), TMK_TEXT(capture->detail),
               TMK_TEXT(capture->fired_by), TMK_INT(capture->fired_ts), TMK_TEXT(capture->scope),
               TMK_INT(store->state.arrival));
    for (; *hosts != NULL; hosts++) {
        tmk_db_run(store->db,
                   "INSERT OR IGNORE INTO tmk_capture_hosts(capture, host, outcome, reason)"
                   " VALUES(?, ?, 'pending', '')",
                   TMK_INT(capture->id), TMK_TEXT(*hosts));
    }
}

void tmk_store_set_outcome(tmk_store *store, int64_t id, const tmk_capture_outcome *outcome)
{
    tmk_db_run(store->db,
               "INSERT INTO tmk_capture_hosts SELECT id, ?2, ?3, ?4, ?5, ?6, ?7, ?8"
               " FROM tmk_captures WHERE id = ?1 AND NOT released ON CONFLICT DO UPDATE"
               " SET (outcome, held, rows, frames, delay, reason) = (?3, ?4, ?5, ?6, ?7, ?8)",
               TMK_INT(id), TMK_TEXT(outcome->host), TMK_TEXT(outcome->outcome),
               known(outcome->held_ns), known(outcome->rows), known(outcome->frames),
               known(outcome->delay_ns), TMK_TEXT(outcome->reason));
}

void tmk_store_fail_pending(tmk_store *store, int64_t id, const char *reason)
{
    tmk_db_run(
        store->db,
        "UPDATE tmk_capture_hosts INDEXED BY tmk_capture_hosts_pending"
        " SET outcome = 'failed', reason = ?2 WHERE outcome = 'pending' AND ?1 IN (0, capture)",
        TMK_INT(id), TMK_TEXT(reason));
}

bool tmk_store_release_capture(tmk_store *store, int64_t id)
{
    return tmk_db_run(
        store->db, "UPDATE tmk_captures SET released = 1 WHERE id = ? AND NOT released RETURNING 1",
        TMK_INT(id));
}

void tmk_store_count_firings(tmk_store *store, const char *host, const char *rule, int64_t captured,
                             int64_t suppressed)
{
    tmk_db_run(store->db,
               "INSERT INTO tmk_firings SELECT id, ?2, ?3, ?4, ?5 FROM tmk_hosts WHERE name = ?1"
               " ON CONFLICT DO UPDATE"
               " SET captured = captured + ?3, suppressed = suppressed + ?4, last_ts = ?5",
               TMK_TEXT(host), TMK_TEXT(rule), TMK_INT(captured), TMK_INT(suppressed),
               TMK_INT(store->now.wall_ns));
    tmk_db_run(store->db,
               "DELETE FROM tmk_firings WHERE (host, rule) IN (SELECT host, rule FROM tmk_firings"
               " WHERE host = (SELECT id FROM tmk_hosts WHERE name = ?)"
               " ORDER BY last_ts DESC LIMIT -1 OFFSET ?)",
               TMK_TEXT(host), TMK_INT(MAX_RULES_OF_A_HOST));
}
