#include "query/analysis/clock_error.h"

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
    int64_t first_error_ns = TMK_CLOCK_NOT_BOOTED;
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
            sqlite3_column_int64(rows, 3) <= range.last ? error_ns : TMK_CLOCK_NOT_BOOTED;
    }
    /* A boot's first reading holds from the boot on. */
    found->within_ns = MAX(found->within_ns, first_error_ns);
}

int64_t tmk_clock_error_bound(tmk_db *db, int64_t host, tmk_range range)
{
    readings found = {TMK_CLOCK_NOT_BOOTED, TMK_CLOCK_NOT_BOOTED, INT64_MIN};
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
        return any ? TMK_CLOCK_NOT_BOOTED : TMK_CLOCK_UNMEASURED;
    }
    return tmk_saturating_add(error_ns, error_ns);
}
