#include "storage/retention.h"

#include "base/clock.h"
#include "storage/captured.h"
#include "storage/captures.h"
#include "storage/damage.h"
#include "storage/format.h"
#include "storage/rollup.h"
#include "storage/wal.h"

#include <sys/stat.h>

#define MIN_WAL_ROOM (INT64_C(4) << 20) /* For a transaction that writes a large chunk. */
#define MAX_WAL_ROOM (INT64_C(2) << 30)

enum {
    /* Parts of the size limit. */
    WAL_SHARE = 8,
    JOURNAL_SHARE = 16,
    CAPTURES_SHARE = 4,
    SPARE_SHARE = 32, /* For what arrives between two steps. */

    CHECKPOINT_BYTES = 16 << 20,
    VACUUM_PAGES = 64,
    GAPS_AT_ONCE = 256,
    GAP_LEAD = 3600, /* Arrival numbers by which a gap in a window may precede its capture. */
};

/* The oldest of its kind. */
typedef struct {
    int64_t id, arrival; /* Both 0 if there is none. */
    int64_t host, space;
    bool released; /* A capture that is off the list already. */
} victim;

static int64_t or_unlimited(int64_t limit)
{
    return limit > 0 ? limit : INT64_MAX;
}

int64_t tmk_store_wal_room(const tmk_store_settings *settings)
{
    return CLAMP(or_unlimited(settings->max_bytes) / WAL_SHARE, MIN_WAL_ROOM, MAX_WAL_ROOM);
}

static int64_t file_room(const tmk_store *store)
{
    return or_unlimited(store->settings.max_bytes) - tmk_store_wal_room(&store->settings);
}

void tmk_retention_configure(tmk_store *store)
{
    tmk_store_settings *settings = &store->settings;
    settings->compact_after_bytes = MIN(
        settings->compact_after_bytes, (uint64_t)or_unlimited(settings->max_bytes) / JOURNAL_SHARE);
    int checkpoint_bytes = (int)MIN(CHECKPOINT_BYTES, tmk_store_wal_room(settings) / 8);
    g_autofree char *script =
        g_strdup_printf("PRAGMA wal_autocheckpoint = %d; PRAGMA journal_size_limit = %d",
                        checkpoint_bytes / TMK_STORE_PAGE_BYTES, 2 * checkpoint_bytes);
    tmk_db_script(store->db, script);
}

/* In arrival numbers. */
static int64_t age_limit(const tmk_store *store, tmk_kept kind)
{
    int64_t samples_ns = or_unlimited(store->settings.keep_samples_ns);
    int64_t rollups_ns = MAX(samples_ns, or_unlimited(store->settings.keep_rollups_ns));
    int64_t timeline_ns = or_unlimited(store->settings.keep_timeline_ns);
    const int64_t limits_ns[TMK_KEPT_KINDS] = {samples_ns, rollups_ns, timeline_ns,
                                               MAX(rollups_ns, timeline_ns),
                                               or_unlimited(store->settings.keep_captures_ns)};
    /* One more, because an arrival number stands for a whole second. */
    return limits_ns[kind] / TMK_SECOND + 1;
}

static int64_t size_limit(const tmk_store *store, tmk_kept kind)
{
    if (kind == TMK_KEPT_CAPTURES) {
        return MIN(or_unlimited(store->settings.max_captures_bytes),
                   or_unlimited(store->settings.max_bytes) / CAPTURES_SHARE);
    }
    const int64_t limits[TMK_KEPT_KINDS] = {[TMK_KEPT_SAMPLES] = store->settings.max_samples_bytes,
                                            [TMK_KEPT_TIMELINE] =
                                                store->settings.max_timeline_bytes};
    return or_unlimited(limits[kind]);
}

int64_t tmk_retention_horizon(const tmk_store *store, tmk_kept kind)
{
    return MAX(store->state.arrival - age_limit(store, kind),
               tmk_db_run(store->db, "SELECT expired FROM tmk_kept WHERE id = ?", TMK_INT(kind)));
}

tmk_compaction tmk_retention_job(const tmk_store *store, int64_t host, tmk_kept kind)
{
    int64_t hours = kind == TMK_KEPT_ROLLUPS ? 24 : 6;
    int64_t reach = MIN(hours * TMK_HOUR / TMK_SECOND, age_limit(store, kind) / 4);
    return (tmk_compaction){
        .catalog = store->catalog, .owner.host = host, .joins_since = store->state.arrival - reach};
}

static victim read_victim(tmk_db *db, tmk_rows *query)
{
    g_autoptr(tmk_rows) row = query;
    if (!tmk_db_next(db, row)) {
        return (victim){0};
    }
    return (victim){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
                    sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3),
                    sqlite3_column_count(row) > 4 && sqlite3_column_int(row, 4)};
}

/* An unfinished import must stay whole, and its frames cannot be rolled up. So nothing goes that
 * arrived after it began; nor what arrived in this second, which may yet gain rows. */
static victim oldest(const tmk_store *store, tmk_kept kind, int64_t arrival)
{
    static const char *const queries[TMK_KEPT_KINDS] = {
        "SELECT id, last_arrival, host, space FROM tmk_frame_chunks WHERE class = 0"
        " AND NOT tmk_is_stuck(0, id) ORDER BY last_arrival LIMIT 1",
        "SELECT id, last_arrival, host, space FROM tmk_frame_chunks WHERE class = 1"
        " AND NOT tmk_is_stuck(0, id) ORDER BY last_arrival LIMIT 1",
        "SELECT id, last_arrival, host, 0 FROM tmk_timeline_chunks WHERE class = 0"
        " AND NOT tmk_is_stuck(1, id) ORDER BY last_arrival LIMIT 1",
        "SELECT rowid, arrival, host, 0 FROM tmk_gaps ORDER BY arrival LIMIT 1",
        "SELECT id, arrival, 0, 0, released FROM tmk_captures ORDER BY released DESC, id LIMIT 1",
    };
    victim found = read_victim(store->db, tmk_db_query(store->db, queries[kind]));
    return found.released || found.arrival <= tmk_store_settled(store, arrival) ? found
                                                                                : (victim){0};
}

static int64_t file_bytes(const tmk_store *store)
{
    return tmk_db_run(store->db, "PRAGMA page_count") * TMK_STORE_PAGE_BYTES;
}

static int64_t free_bytes(const tmk_store *store)
{
    return tmk_db_run(store->db, "PRAGMA freelist_count") * TMK_STORE_PAGE_BYTES;
}

/* `series` passes over frames that have been rolled up, so they must not outlive their roll-ups.
 * Gives the oldest chunk of those that the roll-ups stand for. */
static victim samples_behind(const tmk_store *store, const victim *rollups)
{
    return read_victim(
        store->db,
        tmk_db_query(store->db,
                     "SELECT id, last_arrival, host, space FROM (SELECT id, first_arrival,"
                     "  last_arrival, host, space FROM tmk_frame_chunks WHERE host = ?1"
                     "  AND space = ?2 AND +class = 0 AND NOT tmk_is_stuck(0, id)"
                     "  ORDER BY last_arrival LIMIT 1) "
                     "WHERE first_arrival <= ?3",
                     TMK_INT(rollups->host), TMK_INT(-rollups->space), TMK_INT(rollups->arrival)));
}

/* Gaps say what a capture's window lacks, so they wait for it. */
static bool may_concern_a_capture(const tmk_store *store, const victim *gap)
{
    return tmk_db_run(store->db, "SELECT arrival <= ? FROM tmk_captures ORDER BY id LIMIT 1",
                      TMK_INT(gap->arrival + GAP_LEAD));
}

static bool is_too_old(const tmk_store *store, tmk_kept kind, const victim *chunk, int64_t arrival)
{
    return chunk->released || (chunk->arrival <= arrival - age_limit(store, kind) &&
                               (kind != TMK_KEPT_ROLLUPS || samples_behind(store, chunk).id == 0) &&
                               (kind != TMK_KEPT_GAPS || !may_concern_a_capture(store, chunk)));
}

/* A kind that is past a limit of its own, or else the largest if the store is past its limit, so
 * that a flood of one kind cannot drive out another. If the flood is still in the journal, or may
 * not go yet, nothing goes in its place. TMK_KEPT_KINDS if nothing is due. */
static tmk_kept choose(const tmk_store *store, int64_t arrival, victim *chosen)
{
    tmk_kept largest = TMK_KEPT_KINDS;
    int64_t most_bytes = store->state.journal_bytes;
    for (tmk_kept kind = 0; kind < TMK_KEPT_KINDS; kind++) {
        victim candidate = oldest(store, kind, arrival);
        int64_t bytes =
            tmk_db_run(store->db, "SELECT bytes FROM tmk_kept WHERE id = ?", TMK_INT(kind));
        if (candidate.id != 0 &&
            (is_too_old(store, kind, &candidate, arrival) || bytes > size_limit(store, kind))) {
            *chosen = candidate;
            return kind;
        }
        if (bytes > most_bytes) {
            *chosen = candidate;
            most_bytes = bytes;
            largest = candidate.id != 0 ? kind : TMK_KEPT_KINDS;
        }
    }
    int64_t room = file_room(store) - store->settings.max_bytes / SPARE_SHARE;
    return file_bytes(store) - free_bytes(store) > room ? largest : TMK_KEPT_KINDS;
}

/* SQLite cannot move the pages of a stuck chunk. */
static bool should_shrink(const tmk_store *store)
{
    return file_bytes(store) > file_room(store) && free_bytes(store) > 0 &&
           tmk_damage_count_stuck(store->damage) == 0;
}

bool tmk_retention_is_due(const tmk_store *store, int64_t arrival)
{
    victim chosen;
    return choose(store, arrival, &chosen) != TMK_KEPT_KINDS || should_shrink(store);
}

static void note_expiry(tmk_db *db, tmk_kept kind, int64_t arrival)
{
    tmk_db_run(db, "UPDATE tmk_kept SET expired = max(expired, ?) WHERE id = ?", TMK_INT(arrival),
               TMK_INT(kind));
}

static void delete_samples(tmk_store *store, const victim *chunk)
{
    tmk_compaction job = tmk_retention_job(store, chunk->host, TMK_KEPT_ROLLUPS);
    /* If it needs rolling up, so do its neighbours soon, and they are better done together. */
    if (tmk_rollup_mark(&job, chunk->space) < chunk->arrival) {
        tmk_rollup_advance(&job, chunk->space, tmk_store_settled(store, store->state.arrival));
        return;
    }
    tmk_captured_delete_rest(store->catalog, (tmk_chunk_id){TMK_FRAME_CHUNK, chunk->id});
    tmk_db_run(store->db,
               "UPDATE tmk_host_spaces SET expired = max(expired, ?) WHERE host = ? AND space = ?",
               TMK_INT(chunk->arrival), TMK_INT(chunk->host), TMK_INT(chunk->space));
    note_expiry(store->db, TMK_KEPT_SAMPLES, chunk->arrival);
}

static void delete_rollups(tmk_store *store, const victim *chunk)
{
    victim samples = samples_behind(store, chunk);
    if (samples.id != 0 && samples.arrival <= tmk_store_settled(store, store->state.arrival)) {
        delete_samples(store, &samples);
        return;
    }
    tmk_captured_delete_rest(store->catalog, (tmk_chunk_id){TMK_FRAME_CHUNK, chunk->id});
    note_expiry(store->db, TMK_KEPT_ROLLUPS, chunk->arrival);
}

static void delete_timeline(tmk_store *store, const victim *chunk)
{
    tmk_captured_delete_rest(store->catalog, (tmk_chunk_id){TMK_TIMELINE_CHUNK, chunk->id});
    note_expiry(store->db, TMK_KEPT_TIMELINE, chunk->arrival);
}

static void delete_gaps(tmk_store *store, const victim *gap)
{
    tmk_db_run(store->db,
               "DELETE FROM tmk_gaps WHERE rowid IN"
               " (SELECT rowid FROM tmk_gaps WHERE arrival = ? LIMIT ?)",
               TMK_INT(gap->arrival), TMK_INT(GAPS_AT_ONCE));
    note_expiry(store->db, TMK_KEPT_GAPS, gap->arrival);
}

static void delete_capture(tmk_store *store, const victim *capture)
{
    if (tmk_store_release_capture(store, capture->id)) {
        note_expiry(store->db, TMK_KEPT_CAPTURES, capture->arrival);
    }
    tmk_captured_free_some(store->catalog, capture->id);
}

void tmk_retention_step(tmk_store *store)
{
    static void (*const deleters[TMK_KEPT_KINDS])(tmk_store *, const victim *) = {
        delete_samples, delete_rollups, delete_timeline, delete_gaps, delete_capture};
    victim chosen;
    tmk_kept kind = choose(store, store->state.arrival, &chosen);
    if (kind != TMK_KEPT_KINDS) {
        deleters[kind](store, &chosen);
    } else if (should_shrink(store)) {
        tmk_format_shrink(store->db, VACUUM_PAGES);
        if (!tmk_db_ok(store->db)) { /* If it met one, SQLite does not say which. No id is 0. */
            tmk_damage_note(store->db, (tmk_chunk_id){.id = 0});
        }
    }
}

void tmk_retention_finish(tmk_store *store)
{
    struct stat file;
    if (fstat(store->lock, &file) == 0 && file.st_size > MAX(file_room(store), file_bytes(store))) {
        tmk_db_run(store->db, "PRAGMA wal_checkpoint");
    }
    /* On a fast disk, one step of shrinking can move more pages than the WAL has room for. */
    if (tmk_wal_bytes(store) > tmk_store_wal_room(&store->settings)) {
        int64_t copied;
        tmk_wal_try_empty(store, &copied);
    }
}
