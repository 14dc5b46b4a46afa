#include "storage/ledger.h"

tmk_range tmk_ledger_range_at(tmk_db *db, int64_t run, int64_t sequence)
{
    g_autoptr(tmk_rows) row = tmk_db_query(db,
                                           "SELECT first, last FROM tmk_received WHERE run = ? AND "
                                           "first <= ? ORDER BY first DESC LIMIT 1",
                                           TMK_INT(run), TMK_INT(sequence));
    if (!tmk_db_next(db, row)) {
        return TMK_RANGE_NONE;
    }
    return (tmk_range){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1)};
}

tmk_ledger_place tmk_ledger_find(tmk_db *db, const Telemark__V1__Batch *batch)
{
    const Telemark__V1__Origin *origin = batch->origin;
    int64_t sequence = (int64_t)batch->sequence;
    tmk_ledger_place place = {0};
    /* A run's host is not always the one that it names: see tenancy.h. */
    g_autoptr(tmk_rows) host = tmk_db_query(
        db,
        "SELECT h.id, first_seen IS NOT NULL, r.id FROM tmk_runs r JOIN tmk_hosts h ON h.id = host"
        " WHERE r.name = ?1 AND agent_id = ?2 AND run_id = ?3"
        " UNION ALL SELECT id, first_seen IS NOT NULL, 0 FROM tmk_hosts WHERE name = ?1",
        TMK_TEXT(origin->host), TMK_BLOB(origin->agent_id.data, origin->agent_id.len),
        TMK_INT(origin->run_id));
    if (tmk_db_next(db, host)) {
        place.host = sqlite3_column_int64(host, 0);
        place.host_is_seen = sqlite3_column_int(host, 1);
        place.run = sqlite3_column_int64(host, 2);
    }
    tmk_range range = tmk_ledger_range_at(db, place.run, sequence);
    place.held = tmk_range_holds(range, sequence);
    place.range_before = range.last == sequence - 1 ? range.first : 0;
    return place;
}

bool tmk_ledger_holds_renamed(tmk_db *db, const Telemark__V1__Batch *batch)
{
    const Telemark__V1__Origin *origin = batch->origin;
    return tmk_db_run(
        db,
        "SELECT 1 FROM tmk_runs r CROSS JOIN tmk_received ON run = r.id"
        " WHERE run_id = ? AND agent_id = ? AND kind = 0 AND ? BETWEEN first AND last",
        TMK_INT(origin->run_id), TMK_BLOB(origin->agent_id.data, origin->agent_id.len),
        TMK_INT(batch->sequence));
}

void tmk_ledger_add_run(tmk_db *db, const Telemark__V1__Origin *origin, tmk_ledger_place *place,
                        int64_t wall_ns)
{
    if (place->host == 0) {
        place->host = tmk_db_run(db, "INSERT INTO tmk_hosts(name) VALUES(?) RETURNING id",
                                 TMK_TEXT(origin->host));
    }
    if (place->run == 0) {
        place->run = tmk_db_run(
            db,
            "INSERT INTO tmk_runs VALUES(NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, 0) RETURNING id",
            TMK_INT(place->host), TMK_BLOB(origin->agent_id.data, origin->agent_id.len),
            TMK_INT(origin->run_id), TMK_BLOB(origin->boot_id.data, origin->boot_id.len),
            TMK_INT(origin->kind), TMK_INT(origin->started_wall), TMK_TEXT(origin->host),
            TMK_INT(origin->seat), TMK_INT(wall_ns), TMK_INT(place->began));
    }
}

void tmk_ledger_record(tmk_db *db, const Telemark__V1__Batch *batch, tmk_ledger_place *place,
                       int64_t shift_ns, int64_t wall_ns)
{
    tmk_ledger_add_run(db, batch->origin, place, wall_ns);
    int64_t sequence = (int64_t)batch->sequence;
    int64_t first = place->range_before != 0 ? place->range_before : sequence;
    /* A range describes its last batch, so one that follows gives its figures to the joined range.
     */
    tmk_range after = tmk_ledger_range_at(db, place->run, sequence + 1);
    if (after.first == sequence + 1) {
        tmk_db_run(
            db,
            "UPDATE OR REPLACE tmk_received SET first = ?, seen = ? WHERE run = ? AND first = ?",
            TMK_INT(first), TMK_INT(wall_ns), TMK_INT(place->run), TMK_INT(after.first));
        return;
    }
    tmk_db_run(db, "INSERT OR REPLACE INTO tmk_received VALUES(?, ?, ?, ?, ?, ?, ?)",
               TMK_INT(place->run), TMK_INT(first), TMK_INT(sequence),
               TMK_INT(tmk_wrapping_add(batch->sealed, shift_ns)), TMK_INT(wall_ns),
               TMK_INT(batch->last != 0), TMK_INT(batch->sealed));
}

void tmk_ledger_show_host(tmk_db *db, const tmk_ledger_place *place, int64_t wall_ns)
{
    if (!place->host_is_seen) {
        tmk_db_run(db, "UPDATE tmk_hosts SET first_seen = ? WHERE id = ?", TMK_INT(wall_ns),
                   TMK_INT(place->host));
    }
}

int64_t tmk_ledger_count_lost(tmk_db *db, const Telemark__V1__Origin *origin,
                              const Telemark__V1__LostBatches *lost)
{
    /* The agent may have been given another name since, or another id. */
    int64_t run =
        tmk_db_run(db,
                   "SELECT id FROM tmk_runs WHERE run_id = ?1 AND (name = ?2 OR agent_id = ?3)"
                   " ORDER BY name != ?2",
                   TMK_INT(lost->run_id), TMK_TEXT(origin->host),
                   TMK_BLOB(origin->agent_id.data, origin->agent_id.len));
    int64_t count = 0;
    tmk_range range = {INT64_MAX, INT64_MAX};
    for (size_t i = lost->n_counts; i-- > 0;) {
        int64_t sequence = (int64_t)((lost->first_sequence + i) & INT64_MAX);
        if (sequence < range.first && range.first <= range.last) {
            range = tmk_ledger_range_at(db, run, sequence);
        }
        count += tmk_range_holds(range, sequence) ? 0 : lost->counts[i];
    }
    return count;
}
