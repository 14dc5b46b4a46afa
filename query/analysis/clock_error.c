#include "query/analysis/clock_error.h"

#include "storage/timeline_index.h"
#include "telemark/v1/batch.pb-c.h"

typedef struct {
    int64_t within_ns;            /* The greatest error of the readings that start in the range. */
    int64_t before_ns, before_ts; /* The latest one that had settled before it. */
} readings;

/* A reading's `ts` has no index, so this goes back from the boot's newest. */
static void read_boot(tmk_db *db, int64_t host, int64_t boot, tmk_range range, readings *found)
{
    g_autoptr(tmk_rows) rows = tmk_db_query(db,
                                            "SELECT ts, ts + slew, error, shift_to FROM tmk_clocks"
                                            " WHERE host = ? AND boot = ? ORDER BY since DESC",
                                            TMK_INT(host), TMK_INT(boot));
    int64_t first_error_ns = TMK_CLOCK_NO_MATTER;
    while (tmk_db_next(db, rows)) {
        int64_t ts = sqlite3_column_int64(rows, 0);
        int64_t error_ns = sqlite3_column_int64(rows, 2);
        if (sqlite3_column_int64(rows, 1) <= range.first) {
            if (ts >= found->before_ts) {
                found->before_ts = ts;
                found->before_ns = error_ns;
            }
            return;
        }
        if (ts <= range.last) {
            found->within_ns = MAX(found->within_ns, error_ns);
        }
        first_error_ns =
            sqlite3_column_int64(rows, 3) <= range.last ? error_ns : TMK_CLOCK_NO_MATTER;
    }
    /* A boot's first reading holds from the boot on. */
    found->within_ns = MAX(found->within_ns, first_error_ns);
}

static void note_piece(const tmk_piece *piece G_GNUC_UNUSED,
                       const tmk_timeline_summary *summary G_GNUC_UNUSED, void *found)
{
    *(bool *)found = true;
}

/* A tool such as `telemark mark` measures its clock, and leaves no reading if that was right. */
static bool needs_a_reading(tmk_db *db, int64_t host, tmk_range range)
{
    bool found = false;
    if (tmk_db_run(db, "SELECT 1 FROM tmk_runs WHERE host = ? AND kind != ? LIMIT 1", TMK_INT(host),
                   TMK_INT(TELEMARK__V1__ORIGIN_KIND__ORIGIN_KIND_TOOL))) {
        tmk_timeline_index_visit(db, host, &(tmk_window){range, TMK_RANGE_ALL}, note_piece, &found);
    }
    return found;
}

int64_t tmk_clock_error_bound(tmk_db *db, int64_t host, tmk_range range)
{
    readings found = {TMK_CLOCK_NO_MATTER, TMK_CLOCK_NO_MATTER, INT64_MIN};
    bool any = false;
    g_autoptr(tmk_rows) boots = tmk_db_query(
        db,
        "WITH RECURSIVE boots(id) AS (SELECT min(boot) FROM tmk_clocks WHERE host = ?1 UNION ALL"
        " SELECT (SELECT min(boot) FROM tmk_clocks WHERE host = ?1 AND boot > id) FROM boots"
        " WHERE id IS NOT NULL) SELECT id FROM boots WHERE id IS NOT NULL",
        TMK_INT(host));
    while (tmk_db_next(db, boots)) {
        any = true;
        read_boot(db, host, sqlite3_column_int64(boots, 0), range, &found);
    }
    int64_t error_ns = MAX(found.within_ns, found.before_ns);
    if (error_ns < 0) {
        return !any && needs_a_reading(db, host, range) ? TMK_CLOCK_UNMEASURED
                                                        : TMK_CLOCK_NO_MATTER;
    }
    return tmk_saturating_add(error_ns, error_ns);
}
