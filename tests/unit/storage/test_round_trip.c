/* Any frames come back from storage bit for bit. SQL cannot show that, for it reads NaN as NULL. */
#include "storage/format.h"
#include "storage/frame_scan.h"
#include "tests/unit/storage/scratch_store.h"
#include "tests/unit/unit.h"

/* A scan, and the rows that it should give: in order of time, and of tile within a frame. */
typedef struct {
    sqlite3_stmt *expected;
    size_t cells;
} comparison;

static int compare_tiles(const void *a, const void *b)
{
    return strcmp((*(tmk_tile_rows *const *)a)->name, (*(tmk_tile_rows *const *)b)->name);
}

static void compare_slice(comparison *so_far, const tmk_frame_slice *slice)
{
    const tmk_frame_table *table = slice->table;
    g_autoptr(GPtrArray) tiles = g_ptr_array_new();
    g_ptr_array_extend(tiles, table->tiles, NULL, NULL);
    g_ptr_array_sort(tiles, compare_tiles);
    for (size_t row = slice->first; row < slice->end; row++) {
        for (guint i = 0; i < tiles->len; i++) {
            const tmk_tile_rows *tile = tiles->pdata[i];
            uint8_t type = tmk_tile_types(table, tile, 0)[row];
            if (type == TMK_ABSENT) {
                continue;
            }
            sqlite3_stmt *cell = so_far->expected;
            assert_int_equal(sqlite3_step(cell), SQLITE_ROW);
            assert_int_equal(table->keys[TMK_KEY_TS][row], sqlite3_column_int64(cell, 0));
            assert_string_equal(tile->name, (const char *)sqlite3_column_text(cell, 1));
            assert_int_equal(tmk_tile_values(table, tile, 0)[row], sqlite3_column_int64(cell, 2));
            assert_int_equal(type, sqlite3_column_int(cell, 3) ? TMK_INTEGER : TMK_REAL);
            assert_int_equal(tmk_tile_flags(table, tile)[row], sqlite3_column_int(cell, 4));
            so_far->cells++;
        }
    }
}

static sqlite3_stmt *prepare(sqlite3 *db, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    assert_int_equal(sqlite3_prepare_v2(db, sql, -1, &statement, NULL), SQLITE_OK);
    return statement;
}

static size_t compare_counter(tmk_catalog *catalog, sqlite3 *plain, const char *host,
                              const char *name)
{
    comparison so_far = {prepare(plain, "SELECT ts, tile, bits, typeof(value) = 'integer', flags"
                                        " FROM cells WHERE host = ? AND name = ? ORDER BY 1, 2"),
                         0};
    sqlite3_bind_text(so_far.expected, 1, host, -1, SQLITE_STATIC);
    sqlite3_bind_text(so_far.expected, 2, name, -1, SQLITE_STATIC);

    g_auto(GStrv) parts = g_strsplit(name, ".", 2);
    const char *streams[] = {parts[1] != NULL ? parts[1] : "", NULL};
    tmk_frame_selection selection = {.host = tmk_db_run(tmk_catalog_db(catalog),
                                                        "SELECT id FROM tmk_hosts WHERE name = ?",
                                                        TMK_TEXT(host)),
                                     .space = parts[0],
                                     .streams = streams,
                                     .window = TMK_WINDOW_ALL};
    g_autoptr(tmk_frame_scan) scan = tmk_frame_scan_new(catalog, &selection);
    for (tmk_frame_slice slice; tmk_frame_scan_next(scan, &slice);) {
        compare_slice(&so_far, &slice);
    }
    g_autoptr(GError) error = NULL;
    tmk_db_check(tmk_catalog_db(catalog), &error);
    assert_no_error(error);
    assert_int_equal(sqlite3_step(so_far.expected), SQLITE_DONE);
    sqlite3_finalize(so_far.expected);
    return so_far.cells;
}

static void compare_store(const fleet_history *history, const scratch_store *store)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(tmk_db) db = tmk_format_open_reader(store->path, &error);
    assert_no_error(error);
    g_autoptr(tmk_catalog) catalog = tmk_catalog_new(db);
    sqlite3_stmt *counters = prepare(history->plain, "SELECT DISTINCT host, name FROM cells");
    size_t cells = 0;
    while (sqlite3_step(counters) == SQLITE_ROW) {
        cells +=
            compare_counter(catalog, history->plain, (const char *)sqlite3_column_text(counters, 0),
                            (const char *)sqlite3_column_text(counters, 1));
    }
    sqlite3_finalize(counters);
    assert_true(cells > 0);
    assert_int_equal(tmk_db_run(db, "SELECT samples FROM store"), cells);
}

static void round_trip(uint32_t seed, int ticks)
{
    g_autoptr(fleet_history) history = history_new(seed, ticks);
    plain_run(history->plain, "CREATE INDEX in_order ON cells(host, name, ts, tile)");
    for (int life = 0; life < LIVES; life++) {
        print_message("seed %u, %s\n", seed, life_names[life]);
        g_autoptr(scratch_store) store = scratch_store_live(history, life);
        compare_store(history, store);
    }
}

static void short_histories_come_back_bit_for_bit(G_GNUC_UNUSED void **state)
{
    for (uint32_t seed = history_seed(); seed < history_seed() + 4; seed++) {
        round_trip(seed, 100);
    }
}

static void a_history_that_fills_chunks_comes_back_bit_for_bit(G_GNUC_UNUSED void **state)
{
    round_trip(history_seed(), 6000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_histories_come_back_bit_for_bit),
        cmocka_unit_test(a_history_that_fills_chunks_comes_back_bit_for_bit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
