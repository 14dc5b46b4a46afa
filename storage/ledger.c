#include "storage/ledger.h"

static int64_t find_run(tmk_db *db, int64_t host, const Telemark__V1__Origin *origin,
                        uint64_t run_id)
{
    return tmk_db_run(db, "SELECT id FROM tmk_runs WHERE host = ? AND agent_id = ? AND run_id = ?",
                      TMK_INT(host), TMK_BLOB(origin->agent_id.data, origin->agent_id.len),
                      TMK_INT(run_id));
}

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
    g_autoptr(tmk_rows) host =
        tmk_db_query(db, "SELECT id, first_seen IS NOT NULL FROM tmk_hosts WHERE name = ?",
                     TMK_TEXT(origin->host));
    if (tmk_db_next(db, host)) {
        place.host = sqlite3_column_int64(host, 0);
        place.host_is_seen = sqlite3_column_int(host, 1);
    }
    place.run = find_run(db, place.host, origin, origin->run_id);
    tmk_range range = tmk_ledger_range_at(db, place.run, sequence);
    place.held = tmk_range_holds(range, sequence);
    place.range_before = range.last == sequence - 1 ? range.first : 0;
    return place;
}

static void add_host_and_run(tmk_db *db, const Telemark__V1__Origin *origin,
                             tmk_ledger_place *place)
{
    if (place->host == 0) {
        place->host = tmk_db_run(db, "INSERT INTO tmk_hosts(name) VALUES(?) RETURNING id",
                                 TMK_TEXT(origin->host));
    }
    if (place->run == 0) {
        place->run =
            tmk_db_run(db, "INSERT INTO tmk_runs VALUES(NULL, ?, ?, ?, ?, ?, ?) RETURNING id",
                       TMK_INT(place->host), TMK_BLOB(origin->agent_id.data, origin->agent_id.len),
                       TMK_INT(origin->run_id), TMK_BLOB(origin->boot_id.data, origin->boot_id.len),
                       TMK_INT(origin->kind), TMK_INT(origin->started_wall));
    }
}

void tmk_ledger_record(tmk_db *db, const Telemark__V1__Batch *batch, tmk_ledger_place *place,
                       int64_t shift_ns, int64_t wall_ns)
{
    add_host_and_run(db, batch->origin, place);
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
    tmk_db_run(db, "INSERT OR REPLACE INTO tmk_received VALUES(?, ?, ?, ?, ?, ?)",
               TMK_INT(place->run), TMK_INT(first), TMK_INT(sequence),
               TMK_INT(tmk_wrapping_add(batch->sealed, shift_ns)), TMK_INT(wall_ns),
               TMK_INT(batch->last != 0));
}

void tmk_ledger_show_host(tmk_db *db, const tmk_ledger_place *place, int64_t wall_ns)
{
    if (!place->host_is_seen) {
        tmk_db_run(db, "UPDATE tmk_hosts SET first_seen = ? WHERE id = ?", TMK_INT(wall_ns),
                   TMK_INT(place->host));
    }
}

int64_t tmk_ledger_count_lost(tmk_db *db, int64_t host, const Telemark__V1__Origin *origin,
                              const Telemark__V1__LostBatches *lost)
{
    int64_t run = find_run(db, host, origin, lost->run_id);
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
