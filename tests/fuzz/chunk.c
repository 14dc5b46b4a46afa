/* Frame chunks and roll-ups. It reaches deeper into their decoder than store.c, being quicker. */
#include "tests/fuzz/fuzz.h"

#include "storage/frame_chunk.h"
#include "storage/rollup_row.h"
#include "tests/fuzz/sample.h"
#include "tests/fuzz/sample_store.h"

static tmk_db *db;
static tmk_space *spaces[2]; /* The samples', and their roll-ups'. */

static void start(void)
{
    fuzz_blind_checksums();
    g_autoptr(tmk_layout) layout = sample_layout();
    spaces[0] = tmk_space_ref(layout->space);
    spaces[1] = tmk_rollup_space_new(layout->space);
    g_bytes_unref(sample_store_make());
    g_autoptr(tmk_db) store = tmk_db_open(SAMPLE_STORE, SQLITE_OPEN_READONLY, NULL);
    g_autoptr(tmk_rows) rows = tmk_db_query(store, "SELECT space < 0, body FROM tmk_frame_chunks");
    while (tmk_db_next(store, rows)) {
        tmk_reader body = tmk_rows_blob(rows, 1);
        fuzz_seed_after((uint8_t)sqlite3_column_int(rows, 0), body.at, body.left);
    }
    db = tmk_db_open(NULL, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, NULL);
    tmk_db_script(db, "CREATE TABLE tmk_frame_chunks(id INTEGER PRIMARY KEY, body BLOB)");
}

static void read_rollups(const tmk_frame_table *table)
{
    for (size_t i = 0; i < table->tiles->len * table->rows; i++) {
        for (size_t stream = 0; stream < spaces[0]->stream_count; stream++) {
            tmk_rollup_cell cell = {table, table->tiles->pdata[i / table->rows], stream,
                                    i % table->rows};
            if (tmk_rollup_has_samples(cell)) {
                tmk_rollup_get(cell, spaces[0]->streams[stream].kind, &(tmk_partial){0});
            }
        }
    }
}

static void run(const uint8_t *data, size_t size)
{
    bool rolled = fuzz_take_byte(&data, &size) & 1;
    tmk_db_run(db, "REPLACE INTO tmk_frame_chunks VALUES(1, coalesce(?, x''))",
               TMK_BLOB(data, size));
    g_autoptr(tmk_frame_table) table = tmk_frame_table_new(spaces[rolled]->stream_count, NULL);
    bool read = tmk_frame_chunk_read(db, 1, spaces[rolled], NULL, table);
    g_assert(tmk_db_ok(db) && read == (table->rows > 0));
    if (rolled) {
        read_rollups(table);
    }
}

const fuzz_target fuzz_chunk = {.name = "chunk", .start = start, .run = run};
