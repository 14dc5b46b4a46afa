#include "storage/tenancy.h"

#include "base/clock.h"
#include "schema/limits.h"
#include "storage/silence.h"

#include <inttypes.h>

/* What a run had sent before it died has arrived by then. */
#define IN_FLIGHT_NS TMK_SECOND
/* A holder that publishes more rarely is told from its successor when it is next heard. */
#define LONGEST_WAIT_NS (10 * TMK_SECOND)

enum {
    MAX_WAITING = 1 << 16
};

typedef struct {
    int64_t run; /* 0 if the name is free. */
    uint64_t seat;
    int64_t started, seen, patience_ns;
    bool stopped;
} holder;

static holder find_holder(tmk_db *db, int64_t host)
{
    g_autoptr(tmk_rows) row = tmk_db_query(
        db, "SELECT run, seat, started, seen, patience, stopped FROM tmk_holders WHERE host = ?",
        TMK_INT(host));
    if (!tmk_db_next(db, row)) {
        return (holder){0};
    }
    return (holder){.run = sqlite3_column_int64(row, 0),
                    .seat = (uint64_t)sqlite3_column_int64(row, 1),
                    .started = sqlite3_column_int64(row, 2),
                    .seen = sqlite3_column_int64(row, 3),
                    .patience_ns = sqlite3_column_int64(row, 4),
                    .stopped = sqlite3_column_int(row, 5)};
}

static void use_host(tmk_db *db, int64_t host, tmk_ledger_place *place)
{
    place->host = host;
    place->host_is_seen =
        tmk_db_run(db, "SELECT first_seen IS NOT NULL FROM tmk_hosts WHERE id = ?", TMK_INT(host));
}

/* Another agent's start times say nothing about the order of this one's news. */
static void take_name(tmk_store *store, const Telemark__V1__Origin *origin, tmk_ledger_place *place)
{
    tmk_ledger_add_run(store->db, origin, place, store->now.wall_ns);
    tmk_db_run(store->db,
               "UPDATE tmk_hosts SET info_started = NULL, sources_started = NULL WHERE id = ?"
               " AND (SELECT agent_id FROM tmk_runs WHERE id = holder) != ?",
               TMK_INT(place->host), TMK_BLOB(origin->agent_id.data, origin->agent_id.len));
    tmk_db_run(store->db, "UPDATE tmk_hosts SET holder = ? WHERE id = ?", TMK_INT(place->run),
               TMK_INT(place->host));
}

static char *twin_name(const Telemark__V1__Origin *origin)
{
    return g_strdup_printf("%s~%08" PRIx32, origin->host, (uint32_t)origin->seat);
}

static int64_t find_twin(tmk_db *db, const Telemark__V1__Origin *origin)
{
    g_autofree char *name = twin_name(origin);
    return tmk_db_run(db, "SELECT id FROM tmk_hosts WHERE name = ?", TMK_TEXT(name));
}

/* The run takes its ledger along, so what it sends again is still known. */
static void move_out(tmk_store *store, const Telemark__V1__Origin *origin, tmk_ledger_place *place)
{
    tmk_db *db = store->db;
    g_autofree char *name = twin_name(origin);
    int64_t left = place->host;
    tmk_db_run(db, "INSERT OR IGNORE INTO tmk_hosts(name) VALUES(?)", TMK_TEXT(name));
    use_host(db, find_twin(db, origin), place);
    tmk_db_run(db, "UPDATE tmk_runs SET host = ? WHERE id = ?", TMK_INT(place->host),
               TMK_INT(place->run));
    tmk_db_run(db, "UPDATE OR IGNORE tmk_open_spans SET host = ? WHERE host = ? AND run = ?",
               TMK_INT(place->host), TMK_INT(left), TMK_INT(place->run));
    tmk_db_run(db, "UPDATE tmk_gaps SET host = ? WHERE host = ? AND silent_run = ?",
               TMK_INT(place->host), TMK_INT(left), TMK_INT(place->run));
    take_name(store, origin, place);
}

static bool may_be_alive(const tmk_store *store, const holder *held, int64_t longest_ns)
{
    return held->run != 0 && !held->stopped &&
           (store->now.wall_ns - held->seen <= MIN(held->patience_ns, longest_ns) ||
            (held->seen < store->opened_wall_ns && !tmk_silence_counts(store, store->now)));
}

/* When this run first asked for a name that was held. */
static int64_t waiting_since(tmk_store *store, uint64_t run_id)
{
    if (g_hash_table_size(store->waiting) >= MAX_WAITING) {
        g_hash_table_remove_all(store->waiting);
    }
    const int64_t *since = g_hash_table_lookup(store->waiting, &run_id);
    if (since == NULL) {
        since = &store->now.wall_ns;
        g_hash_table_insert(store->waiting, g_memdup2(&run_id, sizeof run_id),
                            g_memdup2(since, sizeof *since));
    }
    return *since;
}

/* The batch comes from its own run, which is therefore alive. */
static tmk_placement place_living(tmk_store *store, const Telemark__V1__Origin *origin,
                                  tmk_ledger_place *place)
{
    bool is_new = place->run == 0;
    int64_t twin = is_new ? find_twin(store->db, origin) : 0;
    if (twin != 0) {
        use_host(store->db, twin, place);
    }
    holder held = find_holder(store->db, place->host);
    if (held.seat == origin->seat) { /* A seat has one agent at a time. */
        if (origin->started_wall > held.started) {
            tmk_silence_open(store, place->host); /* In case its spool did not outlive it. */
            take_name(store, origin, place);
        }
    } else if (!may_be_alive(store, &held, is_new ? LONGEST_WAIT_NS : INT64_MAX)) {
        tmk_silence_open(store, place->host);
        take_name(store, origin, place);
    } else if (is_new && held.seen <= waiting_since(store, origin->run_id) + IN_FLIGHT_NS) {
        return TMK_PLACE_UNDECIDED;
    } else if (find_twin(store->db, origin) == 0 && !tmk_tenancy_has_room(store)) {
        return TMK_PLACE_FULL;
    } else {
        move_out(store, origin, place);
    }
    g_hash_table_remove(store->waiting, &origin->run_id);
    return TMK_PLACED;
}

bool tmk_tenancy_has_room(const tmk_store *store)
{
    int64_t limit = store->settings.max_hosts;
    return limit == 0 ||
           tmk_db_run(store->db,
                      "SELECT (SELECT count(*) FROM tmk_hosts) - count(*) FROM tmk_hosts"
                      " WHERE name = ?",
                      TMK_TEXT(TMK_OWN_HOST)) < limit;
}

tmk_placement tmk_tenancy_place(tmk_store *store, const Telemark__V1__Origin *origin,
                                tmk_ledger_place *place)
{
    if (origin->seat == 0 || origin->kind != TELEMARK__V1__ORIGIN_KIND__ORIGIN_KIND_AGENT) {
        return TMK_PLACED;
    }
    if (origin->run_id == store->sender) {
        return place_living(store, origin, place);
    }
    if (place->run == 0) { /* An earlier run from the sender's spool belongs where the sender is. */
        int64_t host =
            tmk_db_run(store->db, "SELECT host FROM tmk_runs WHERE run_id = ? AND name = ?",
                       TMK_INT(store->sender), TMK_TEXT(origin->host));
        if (host != 0) {
            use_host(store->db, host, place);
        }
    }
    return TMK_PLACED;
}
