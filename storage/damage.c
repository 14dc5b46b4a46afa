#include "storage/damage.h"

#include "base/clock.h"
#include "storage/check_pieces.h"
#include "storage/piece.h"
#include "storage/reports.h"

struct tmk_damage {
    GHashTable *stuck[TMK_CHUNK_KINDS]; /* Ids. They are never deleted, so never used again. */
    GArray *suspects;                   /* tmk_chunk_id */
    unsigned examined;                  /* How many of them the open transaction has done. */
};

static bool is_stuck(const tmk_damage *damage, tmk_chunk_id chunk)
{
    return g_hash_table_contains(damage->stuck[chunk.kind], &chunk.id);
}

static void is_stuck_in_sql(sqlite3_context *context, int count G_GNUC_UNUSED,
                            sqlite3_value **values)
{
    tmk_chunk_id chunk = {sqlite3_value_int(values[0]) ? TMK_TIMELINE_CHUNK : TMK_FRAME_CHUNK,
                          sqlite3_value_int64(values[1])};
    sqlite3_result_int(context, is_stuck(sqlite3_user_data(context), chunk));
}

tmk_damage *tmk_damage_watch(tmk_db *db)
{
    tmk_damage *damage = g_new0(tmk_damage, 1);
    for (size_t kind = 0; kind < TMK_CHUNK_KINDS; kind++) {
        damage->stuck[kind] = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    }
    damage->suspects = g_array_new(FALSE, FALSE, sizeof(tmk_chunk_id));
    tmk_db_set_damage(db, damage);
    tmk_db_result(db, sqlite3_create_function(tmk_db_handle(db), "tmk_is_stuck", 2, SQLITE_UTF8,
                                              damage, is_stuck_in_sql, NULL, NULL));
    return damage;
}

void tmk_damage_free(tmk_damage *damage)
{
    for (size_t kind = 0; kind < TMK_CHUNK_KINDS; kind++) {
        g_hash_table_unref(damage->stuck[kind]);
    }
    g_array_unref(damage->suspects);
    g_free(damage);
}

bool tmk_damage_is_stuck(const tmk_db *db, tmk_chunk_id chunk)
{
    return tmk_db_damage(db) != NULL && is_stuck(tmk_db_damage(db), chunk);
}

size_t tmk_damage_count_stuck(const tmk_damage *damage)
{
    return g_hash_table_size(damage->stuck[TMK_FRAME_CHUNK]) +
           g_hash_table_size(damage->stuck[TMK_TIMELINE_CHUNK]);
}

/* Once for each chunk, however often it is met. */
static void add_gap(tmk_db *db, tmk_chunk_id chunk)
{
    static const char *const queries[TMK_CHUNK_KINDS] = {
        "SELECT host, min_ts, max_ts, format('%s chunk %d of %s', iif(space < 0, 'roll-up', "
        "'frame'),"
        " id, (SELECT name FROM tmk_spaces WHERE id = abs(space))) FROM tmk_frame_chunks WHERE id "
        "= ?",
        "SELECT host, min_ts, max_ts, 'timeline chunk ' || id FROM tmk_timeline_chunks WHERE id = "
        "?",
    };
    g_autoptr(tmk_rows) row = tmk_db_query(db, queries[chunk.kind], TMK_INT(chunk.id));
    if (!tmk_db_next(db, row)) {
        return;
    }
    tmk_range ts = {sqlite3_column_int64(row, 1), sqlite3_column_int64(row, 2)};
    ts = ts.first <= ts.last ? ts : (tmk_range){0, 0};
    g_autofree char *reason =
        g_strconcat(tmk_rows_text(row, 3), " was damaged on the collector's disk", NULL);
    tmk_gap gap = {.host = sqlite3_column_int64(row, 0),
                   .arrival = tmk_db_run(db, "SELECT arrival FROM tmk_state"),
                   .ts = ts.first,
                   .duration_ns = tmk_saturating_sub(ts.last, ts.first),
                   .source = "store",
                   .reason = reason,
                   .count = -1};
    if (!tmk_db_run(db, "SELECT 1 FROM tmk_gaps WHERE ts = ? AND host = ? AND reason = ?",
                    TMK_INT(gap.ts), TMK_INT(gap.host), TMK_TEXT(reason))) {
        tmk_reports_add_gap(db, &gap);
    }
}

void tmk_damage_note(tmk_db *db, tmk_chunk_id chunk)
{
    tmk_damage *damage = tmk_db_damage(db);
    g_autoptr(GError) error = NULL;
    if (tmk_db_check(db, &error)) {
        if (damage != NULL) {
            add_gap(db, chunk);
        }
        return;
    }
    bool broken = error->code == TMK_DATA_LOSS;
    if (broken && damage != NULL &&
        g_hash_table_add(damage->stuck[chunk.kind], g_memdup2(&chunk.id, sizeof chunk.id))) {
        tmk_damage_suspect(damage, chunk);
    }
    if (!broken || damage != NULL) {
        tmk_db_fail(db, g_steal_pointer(&error));
    }
}

void tmk_damage_suspect(tmk_damage *damage, tmk_chunk_id chunk)
{
    g_array_append_val(damage->suspects, chunk);
}

bool tmk_damage_has_suspect(const tmk_damage *damage)
{
    return damage->examined < damage->suspects->len;
}

void tmk_damage_examine_next(tmk_damage *damage, tmk_catalog *catalog)
{
    static const char *const exists[TMK_CHUNK_KINDS] = {
        "SELECT 1 FROM tmk_frame_chunks WHERE id = ?",
        "SELECT 1 FROM tmk_timeline_chunks WHERE id = ?",
    };
    tmk_db *db = tmk_catalog_db(catalog);
    tmk_chunk_id chunk = g_array_index(damage->suspects, tmk_chunk_id, damage->examined++);
    if (!tmk_db_ok(db)) {
        return;
    }
    if (is_stuck(damage, chunk)) {
        add_gap(db, chunk);
    } else if (tmk_db_run(db, exists[chunk.kind], TMK_INT(chunk.id))) {
        tmk_chunk_verify(catalog, chunk); /* A read that fails calls tmk_damage_note. */
    }
    /* Its very row may be unreadable, and then trying again would hold up all other upkeep. */
    if (!tmk_db_ok(db)) {
        g_array_remove_index(damage->suspects, --damage->examined);
    }
}

void tmk_damage_settle(tmk_damage *damage, bool committed)
{
    if (committed && damage->examined > 0) {
        g_array_remove_range(damage->suspects, 0, damage->examined);
    }
    damage->examined = 0;
}
