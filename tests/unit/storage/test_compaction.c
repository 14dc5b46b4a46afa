/* Where compaction ends one chunk and begins the next. */
#include "tests/unit/unit.h"

#include "base/clock.h"
#include "schema/frame.h"
#include "storage/writer.h"
#include "tests/unit/storage/scratch_store.h"

typedef struct {
    int frames, tiles;
    bool churn; /* No tile is in two frames. */
} batch_plan;

static tmk_layout *layout_of(int first_tile, int tile_count)
{
    g_autoptr(tmk_space) space =
        tmk_space_new("top", "", "", &(tmk_stream){.name = "cpu"}, 1, NULL);
    g_autoptr(GPtrArray) tiles = g_ptr_array_new_with_free_func(g_free);
    for (int i = 0; i < tile_count; i++) {
        g_ptr_array_add(tiles, g_strdup_printf("%d", first_tile + i));
    }
    return tmk_layout_new(space, (const char **)tiles->pdata, tiles->len, NULL);
}

static void publish(scratch_store *store, int sequence, batch_plan plan)
{
    g_autoptr(tmk_frame_writer) writer = tmk_frame_writer_new();
    g_autoptr(tmk_layout) layout = NULL;
    assert_true(tmk_store_begin(store->writer, store->now, NULL));
    for (int i = 0; i < plan.frames; i++) {
        if (i == 0 || plan.churn) {
            g_clear_pointer(&layout, tmk_layout_unref);
            layout = layout_of(i * plan.tiles, plan.tiles);
            assert_true(tmk_catalog_add(store->writer->catalog, layout, 1));
        }
        g_autoptr(tmk_frame) frame = tmk_frame_new(layout);
        frame->ts = sequence * TMK_HOUR + i;
        tmk_frame_set(frame, 0, 0, (tmk_cell){.integer = i});
        tmk_frame_writer_add(writer, frame);
    }
    assert_true(tmk_store_commit(store->writer, NULL));
    g_autoptr(GBytes) frames = tmk_frame_writer_finish(writer, NULL);
    scratch_store_add_frames(store, "h", sequence, frames, NULL);
}

/* The rows of each chunk, oldest first. A short one's are negative. */
static void assert_chunks(scratch_store *store, const char *expected)
{
    scratch_store_wait(store, TMK_MINUTE);
    g_autoptr(tmk_rows) row = tmk_db_query(
        store->writer->db, "SELECT group_concat(rows * sign(id))"
                           " FROM (SELECT id, rows FROM tmk_frame_chunks ORDER BY min_ts)");
    assert_true(tmk_db_next(store->writer->db, row));
    assert_string_equal(tmk_rows_text(row, 0), expected);
}

static void short_chunks_join_as_a_counter_carries(G_GNUC_UNUSED void **state)
{
    static const char *const expected[] = {"-250", "-500", "-500,-250", "1000", "1000,-250"};
    g_autoptr(scratch_store) store = scratch_store_new();
    for (int i = 0; i < (int)G_N_ELEMENTS(expected); i++) {
        publish(store, i + 1, (batch_plan){.frames = 250, .tiles = 1});
        assert_chunks(store, expected[i]);
    }
}

/* 103 rows of 10,300 tiles are the first to pass 2^20 cells. */
static void tiles_that_come_and_go_end_a_chunk_early(G_GNUC_UNUSED void **state)
{
    g_autoptr(scratch_store) store = scratch_store_new();
    publish(store, 1, (batch_plan){.frames = 110, .tiles = 100, .churn = true});
    assert_chunks(store, "103,-7");
}

static void as_many_cells_of_tiles_that_stay_do_not(G_GNUC_UNUSED void **state)
{
    g_autoptr(scratch_store) store = scratch_store_new();
    publish(store, 1, (batch_plan){.frames = 103, .tiles = 10300});
    publish(store, 2, (batch_plan){.frames = 7, .tiles = 10300});
    assert_chunks(store, "110");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_chunks_join_as_a_counter_carries),
        cmocka_unit_test(tiles_that_come_and_go_end_a_chunk_early),
        cmocka_unit_test(as_many_cells_of_tiles_that_stay_do_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
