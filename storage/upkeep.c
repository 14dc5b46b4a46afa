/* The work between commits. Each chore that is due gets a turn, so that none starves another. */
#include "base/clock.h"
#include "storage/compaction.h"
#include "storage/damage.h"
#include "storage/format.h"
#include "storage/imports.h"
#include "storage/retention.h"
#include "storage/silence.h"
#include "storage/sweep.h"

#define STEP_NS (20 * TMK_MS)
#define CRAMPED_NS TMK_MINUTE

enum {
    VACUUM_STEP_PAGES = 4096
};

typedef enum {
    COMPACT = 1 << 0,
    DROP_IMPORT = 1 << 1,
    RETAIN = 1 << 2,
    SWEEP = 1 << 3,
    EXAMINE = 1 << 4
} chore;

/* A stop leaves retention and the sweep to the next start. */
static unsigned chores_due(const tmk_store *store, tmk_store_time now, bool stopping)
{
    int64_t arrival = tmk_store_arrival(store, now);
    return (store->round.phase != TMK_ROUND_IDLE ? COMPACT : 0) |
           (tmk_damage_has_suspect(store->damage) ? EXAMINE : 0) |
           (tmk_import_find_abandoned(store->db, arrival) != 0 ? DROP_IMPORT : 0) |
           (!stopping && tmk_retention_is_due(store, arrival) ? RETAIN : 0) |
           (!stopping && tmk_sweep_is_due(store, arrival) ? SWEEP : 0);
}

static void take_turns(tmk_store *store, unsigned chores, bool stopping)
{
    if (chores & EXAMINE) {
        tmk_damage_examine_next(store->damage, store->catalog);
    }
    if (chores & COMPACT) {
        tmk_compaction_step(store, stopping);
    }
    if (chores & DROP_IMPORT) {
        tmk_import_delete_some(store->db,
                               tmk_import_find_abandoned(store->db, store->state.arrival));
    }
    if (chores & RETAIN) {
        tmk_retention_step(store);
    }
    if (chores & SWEEP) {
        tmk_sweep_step(store);
    }
}

/* The one of `chores` that comes next after the last that had a transaction to itself. */
static unsigned choose_one(tmk_store *store, unsigned chores)
{
    do {
        store->lone_chore = store->lone_chore % EXAMINE == 0 ? COMPACT : store->lone_chore << 1;
    } while (!(chores & store->lone_chore));
    return store->lone_chore;
}

/* One transaction, if anything is due. Sets *more if something still is. */
static bool step(tmk_store *store, tmk_store_time now, bool stopping, bool *more, GError **error)
{
    unsigned chores = chores_due(store, now, stopping);
    *more = false;
    if (chores == 0) {
        return tmk_store_check(store, error);
    }
    if (!tmk_store_begin(store, now, error)) {
        return false;
    }
    tmk_round round = store->round;
    tmk_sweep sweep = store->sweep;
    size_t stuck = tmk_damage_count_stuck(store->damage);
    /* A whole step can write more than a nearly full disk has room for, and would never commit. */
    bool cramped = now.boot_ns < store->cramped_until_ns;
    int64_t deadline = cramped ? 0 : tmk_clock_boot_ns() + STEP_NS;
    do {
        take_turns(store, cramped ? choose_one(store, chores) : chores, stopping);
        chores = chores_due(store, now, stopping);
    } while (chores != 0 && tmk_db_ok(store->db) && tmk_clock_boot_ns() < deadline);
    g_autoptr(GError) failure = NULL;
    bool committed = tmk_store_commit(store, &failure);
    tmk_damage_settle(store->damage, committed);
    if (!committed) {
        store->round = round;
        store->sweep = sweep;
        if (failure->code == TMK_RESOURCE_EXHAUSTED) {
            store->cramped_until_ns = now.boot_ns + CRAMPED_NS;
        }
        *more = tmk_damage_count_stuck(store->damage) > stuck; /* The next try passes over it. */
        if (!*more) {
            g_propagate_error(error, g_steal_pointer(&failure));
        }
        return *more;
    }
    if (!(chores & RETAIN)) {
        tmk_retention_finish(store);
    }
    *more = chores != 0;
    return tmk_store_check(store, error);
}

bool tmk_store_upkeep_step(tmk_store *store, tmk_store_time now, bool *more, GError **error)
{
    if (tmk_compaction_is_due(store, now)) {
        tmk_compaction_start(store);
    }
    if (!step(store, now, false, more, error) || !tmk_silence_watch(store, now, error)) {
        return false;
    }
    *more |= tmk_compaction_is_due(store, now);
    return true;
}

void tmk_store_suspect(tmk_store *store, tmk_chunk_id chunk)
{
    tmk_damage_suspect(store->damage, chunk);
}

bool tmk_store_tidy(tmk_store *store, int64_t budget_ns, GError **error)
{
    int64_t deadline = tmk_saturating_add(tmk_clock_boot_ns(), budget_ns);
    tmk_compaction_start(store);
    for (bool more = true; more && tmk_clock_boot_ns() < deadline;) {
        if (!step(store, store->now, true, &more, error)) {
            return false;
        }
    }
    while (tmk_damage_count_stuck(store->damage) == 0 &&
           tmk_db_run(store->db, "PRAGMA freelist_count") > 0 && tmk_clock_boot_ns() < deadline) {
        tmk_format_shrink(store->db, VACUUM_STEP_PAGES);
    }
    /* This reports a reader that is in its way as a row, not as an error. */
    tmk_db_run(store->db, "PRAGMA wal_checkpoint(TRUNCATE)");
    return tmk_store_check(store, error);
}
