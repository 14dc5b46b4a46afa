/* bench-span-rows FILE SECONDS: stores spans like bench-spans' the plain way, a row each with the
 * indexes that our tables' lookups need, in durable transactions. It prints how many as JSON. */
#include "base/clock.h"
#include "storage/db.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>

enum {
    ROWS_A_COMMIT = 50000
};

int main(int argc, char **argv)
{
    static const char *const names[] = {"request", "parse", "execute", "commit"};
    static const int parents[] = {0, 1, 2, 1};
    g_autoptr(GError) error = NULL;
    g_autoptr(tmk_db) db =
        argc == 3 ? tmk_db_open(argv[1], SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, &error) : NULL;
    if (db == NULL) {
        errx(2, "usage: bench-span-rows FILE SECONDS");
    }
    tmk_db_script(db,
                  "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -8192;"
                  "CREATE TABLE spans(id INTEGER PRIMARY KEY, ts INT, dur INT, host TEXT, pid INT,"
                  " tid INT, category TEXT, name TEXT, kind TEXT, parent_id INT, args TEXT);"
                  "CREATE INDEX by_time ON spans(host, ts);"
                  "CREATE INDEX by_name ON spans(name, ts);"
                  "CREATE INDEX by_parent ON spans(parent_id)");
    const int64_t first_id = INT64_C(1) << 60;
    int64_t rows = 0;
    int64_t start_ns = tmk_clock_boot_ns();
    while (tmk_clock_boot_ns() - start_ns < g_ascii_strtoll(argv[2], NULL, 10) * TMK_SECOND) {
        tmk_db_run(db, "BEGIN");
        for (int i = 0; i < ROWS_A_COMMIT; i++, rows++) {
            int64_t id = first_id + rows;
            tmk_db_run(db,
                       "INSERT INTO spans VALUES(?, ?, ?, 'host-0001', 4711, 4711, 'bench', ?, "
                       "'sync', ?, NULL)",
                       TMK_INT(id), TMK_INT(tmk_clock_wall_ns()), TMK_INT(20 + rows % 97),
                       TMK_TEXT(names[i % 4]), i % 4 > 0 ? TMK_INT(id - parents[i % 4]) : TMK_NULL);
        }
        tmk_db_run(db, "COMMIT");
    }
    if (!tmk_db_check(db, &error)) {
        errx(1, "%s", error->message);
    }
    printf("{\"spans\": %" PRId64 ", \"elapsed_ns\": %" PRId64 "}\n", rows,
           tmk_clock_boot_ns() - start_ns);
    return 0;
}
