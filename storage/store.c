/* Opening the store, and its transactions. */
#include "storage/writer.h"

#include "base/clock.h"
#include "storage/damage.h"
#include "storage/format.h"
#include "storage/retention.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

/* SQLite's own locks come and go with each transaction, and flock does not meet them. */
static bool take_lock(tmk_store *store, const char *path, GError **error)
{
    store->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0644);
    if (store->lock >= 0 && flock(store->lock, LOCK_EX | LOCK_NB) == 0) {
        return true;
    }
    if (errno == EWOULDBLOCK) {
        return tmk_fail(error, TMK_ABORTED,
                        "store '%s' is in use by another collector, or by an import; stop that "
                        "one, or give this one another --store",
                        path);
    }
    return tmk_fail(error, tmk_code_from_errno(errno), "cannot open store '%s': %s; check --store",
                    path, g_strerror(errno));
}

static void read_state(tmk_store *store)
{
    g_autoptr(tmk_rows) row = tmk_db_query(store->db, "SELECT * FROM tmk_state");
    if (!tmk_db_next(store->db, row)) {
        return;
    }
    store->committed = (tmk_store_state){
        .arrival = sqlite3_column_int64(row, 0),
        .journal_id = sqlite3_column_int64(row, 1),
        .journal_bytes = sqlite3_column_int64(row, 2),
        .batches = sqlite3_column_int64(row, 3),
        .samples = sqlite3_column_int64(row, 4),
        .records = sqlite3_column_int64(row, 5),
        .sample_ts = TMK_RANGE_NONE,
    };
    if (sqlite3_column_type(row, 6) != SQLITE_NULL) {
        store->committed.sample_ts =
            (tmk_range){sqlite3_column_int64(row, 6), sqlite3_column_int64(row, 7)};
    }
}

static void write_state(tmk_store *store)
{
    const tmk_store_state *state = &store->state;
    bool any = state->sample_ts.first <= state->sample_ts.last;
    tmk_db_run(store->db,
               "UPDATE tmk_state SET arrival = ?, journal_id = ?, journal_bytes = ?, batches = ?,"
               " samples = ?, records = ?, first_ts = ?, last_ts = ?",
               TMK_INT(state->arrival), TMK_INT(state->journal_id), TMK_INT(state->journal_bytes),
               TMK_INT(state->batches), TMK_INT(state->samples), TMK_INT(state->records),
               any ? TMK_INT(state->sample_ts.first) : TMK_NULL,
               any ? TMK_INT(state->sample_ts.last) : TMK_NULL);
}

tmk_store *tmk_store_open(const char *path, const tmk_store_settings *settings, tmk_store_time now,
                          GError **error)
{
    g_autoptr(tmk_store) store = g_new0(tmk_store, 1);
    if (!take_lock(store, path, error) ||
        (store->db = tmk_format_open_writer(path, error)) == NULL) {
        return NULL;
    }
    store->catalog = tmk_catalog_new(store->db);
    store->damage = tmk_damage_watch(store->db);
    store->settings = *settings;
    store->host_spaces = g_hash_table_new(NULL, NULL);
    store->allowances = tmk_allowances_new(settings);
    store->waiting = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
    store->scratch = tmk_timeline_new();
    tmk_retention_configure(store);
    read_state(store);
    store->state = store->committed;
    store->first_arrival = store->committed.arrival + 1;
    store->opened_ns = now.boot_ns;
    store->opened_wall_ns = now.wall_ns;
    store->now = now;
    /* What an unclean stop left in the journal is due at once. */
    store->round.waiting_since_ns = tmk_saturating_sub(now.boot_ns, settings->compact_after_ns);
    store->round.last_id = store->committed.journal_bytes > 0 ? 0 : store->committed.journal_id;
    return tmk_db_check(store->db, error) ? g_steal_pointer(&store) : NULL;
}

void tmk_store_set_limits(tmk_store *store, const tmk_store_settings *settings)
{
    tmk_store_settings before = store->settings;
    store->settings = *settings;
    store->settings.max_bytes = before.max_bytes;
    store->settings.compact_after_bytes = before.compact_after_bytes;
    tmk_allowances_set_limits(store->allowances, settings);
}

void tmk_store_close(tmk_store *store)
{
    g_clear_pointer(&store->scratch, tmk_timeline_free);
    g_clear_pointer(&store->allowances, tmk_allowances_free);
    g_clear_pointer(&store->waiting, g_hash_table_unref);
    g_clear_pointer(&store->host_spaces, g_hash_table_unref);
    g_clear_pointer(&store->catalog, tmk_catalog_free);
    g_clear_pointer(&store->db, tmk_db_close);
    g_clear_pointer(&store->damage, tmk_damage_free);
    if (store->lock >= 0) {
        close(store->lock); /* Last: closing any descriptor of a file drops SQLite's locks on it. */
    }
    g_free(store);
}

bool tmk_store_check(tmk_store *store, GError **error)
{
    if (tmk_db_check(store->db, error)) {
        return true;
    }
    if (!sqlite3_get_autocommit(tmk_db_handle(store->db))) {
        tmk_db_run(store->db, "ROLLBACK");
        tmk_db_check(store->db, NULL);
    }
    store->state = store->committed;
    tmk_catalog_forget(store->catalog);
    g_hash_table_remove_all(store->host_spaces);
    return false;
}

int64_t tmk_store_arrival(const tmk_store *store, tmk_store_time now)
{
    return MAX(store->committed.arrival,
               store->first_arrival + (now.boot_ns - store->opened_ns) / TMK_SECOND);
}

int64_t tmk_store_wall_time_of(tmk_db *db, int64_t arrival)
{
    return tmk_db_run(db,
                      "SELECT wall + (?1 - arrival) * 1000000000 FROM tmk_openings WHERE arrival <="
                      " max(?1, (SELECT min(arrival) FROM tmk_openings)) ORDER BY arrival DESC",
                      TMK_INT(arrival));
}

int64_t tmk_store_settled(const tmk_store *store, int64_t arrival)
{
    return tmk_db_run(store->db, "SELECT coalesce(min(first_arrival), ?) - 1 FROM tmk_imports",
                      TMK_INT(arrival));
}

/* Notes the wall time of the arrival number at a start, and after a step of the clock. */
static void date_arrival(tmk_store *store)
{
    tmk_param arrival = TMK_INT(store->state.arrival);
    tmk_param wall = TMK_INT(store->now.wall_ns);
    if (store->committed.arrival < store->first_arrival ||
        tmk_db_run(store->db,
                   "SELECT abs(wall + (?1 - arrival) * 1e9 - ?2) > 2e9 FROM tmk_openings"
                   " ORDER BY arrival DESC LIMIT 1",
                   arrival, wall)) {
        tmk_db_run(store->db, "INSERT OR REPLACE INTO tmk_openings VALUES(?, ?)", arrival, wall);
    }
}

bool tmk_store_begin(tmk_store *store, tmk_store_time now, GError **error)
{
    tmk_catalog_trim(store->catalog);
    store->now = now;
    store->reading = NULL;
    store->state = store->committed;
    store->journalled_ts = TMK_RANGE_NONE;
    store->state.arrival = tmk_store_arrival(store, now);
    tmk_db_run(store->db, "BEGIN IMMEDIATE");
    date_arrival(store);
    return tmk_store_check(store, error);
}

bool tmk_store_commit(tmk_store *store, GError **error)
{
    bool journalled = store->state.journal_id > store->committed.journal_id;
    if (journalled) {
        tmk_journal_mark_slab(store->db, store->state.arrival, store->state.journal_id,
                              store->journalled_ts);
    }
    write_state(store);
    tmk_db_run(store->db, "COMMIT");
    if (!tmk_store_check(store, error)) {
        return false;
    }
    if (journalled && store->committed.journal_id == store->round.last_id) {
        store->round.waiting_since_ns = store->now.boot_ns;
    }
    store->committed = store->state;
    return true;
}
