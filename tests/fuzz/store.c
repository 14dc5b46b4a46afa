/* A store in which one blob is forged: a chunk, a roll-up, a journal entry, a layout or a space. */
#include "tests/fuzz/fuzz.h"

#include "storage/db.h"
#include "tests/fuzz/sample_store.h"

#define PLACE(table, column, where)                                                                \
    {                                                                                              \
        "SELECT " column " FROM " table " WHERE " where,                                           \
            "UPDATE " table " SET " column " = ? WHERE " where                                     \
    }

static const struct {
    const char *get, *set;
} places[] = {
    PLACE("tmk_frame_chunks", "body", "space > 0"),
    PLACE("tmk_frame_chunks", "body", "space < 0"),
    PLACE("tmk_timeline_chunks", "body", "true"),
    PLACE("tmk_timeline_chunks", "parts", "true"),
    PLACE("tmk_timeline_chunks", "summary", "true"),
    PLACE("tmk_journal", "body", "id = (SELECT min(id) FROM tmk_journal)"),
    PLACE("tmk_journal", "body", "id = (SELECT max(id) FROM tmk_journal)"),
    PLACE("tmk_layouts", "tiles", "true"),
    PLACE("tmk_spaces", "body", "true"),
};

static GBytes *file;

static void start(void)
{
    fuzz_blind_checksums();
    file = sample_store_make();
    g_autoptr(tmk_db) db = tmk_db_open(SAMPLE_STORE, SQLITE_OPEN_READWRITE, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autoptr(tmk_rows) row = tmk_db_query(db, places[i].get);
        g_assert(tmk_db_next(db, row));
        tmk_reader blob = tmk_rows_blob(row, 0);
        fuzz_seed_after((uint8_t)i, blob.at, blob.left);
    }
}

static void forge(const uint8_t *data, size_t size)
{
    size_t place = fuzz_take_byte(&data, &size) % G_N_ELEMENTS(places);
    g_autoptr(tmk_db) db = tmk_db_open(SAMPLE_STORE, SQLITE_OPEN_READWRITE, NULL);
    tmk_db_run(db, places[place].set, TMK_BLOB(data, size));
    g_assert(tmk_db_ok(db));
}

static void run(const uint8_t *data, size_t size)
{
    sample_store_restore(file);
    forge(data, size);
    sample_store_read(false);
    g_autoptr(tmk_store) store = sample_store_open();
    (void)sample_store_age(store);
}

const fuzz_target fuzz_store = {.name = "store", .start = start, .run = run, .weight = 4};
