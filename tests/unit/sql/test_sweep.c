/* What is cleared away once its data has gone: hosts, spaces, layouts and open spans. */
#include "storage/writer.h"
#include "tests/unit/sql/aging.h"

static void a_host_that_is_gone_leaves_nothing_behind(void **state)
{
    static const char counts[] =
        "SELECT (SELECT group_concat(host) FROM hosts), (SELECT count(*) FROM tmk_runs),"
        " (SELECT count(DISTINCT run) FROM tmk_received), (SELECT count(*) FROM tmk_layouts),"
        " (SELECT count(DISTINCT host) FROM tmk_host_spaces), (SELECT count(*) FROM spans)";
    fixture *test = *state;
    publish(test,
            (batch_plan){.host = "gone", .frames = 1, .noisy_tiles = 1, .with_open_span = true});
    publish(test, (batch_plan){.frames = 1, .with_open_span = true});
    assert_answer(test->engine, counts, "'gone,h',2,2,2,2,2");
    for (int i = 1; i <= 24; i++) {
        scratch_store_wait(test->store, DAY_NS / 2);
        publish(test, (batch_plan){.ts = i * TMK_SECOND, .frames = 1});
    }
    assert_answer(test->engine, counts, "'h',1,1,1,1,1");
}

static void a_host_that_died_without_a_goodbye_is_forgotten_too(void **state)
{
    static const char counts[] = "SELECT count(*), (SELECT count(*) FROM tmk_gaps) FROM hosts";
    fixture *test = *state;
    publish(test, (batch_plan){.frames = 1, .seat = 7});
    scratch_store_wait(test->store, DAY_NS / 3);
    assert_answer(test->engine, counts, "1,1");
    /* A collector makes the silence's gap again within a second, long before the next sweep. */
    for (int i = 1; i <= 24; i++) {
        scratch_file_run(test->store->path,
                         "UPDATE tmk_gaps SET arrival = (SELECT arrival FROM tmk_state)");
        scratch_store_wait(test->store, DAY_NS / 2);
    }
    assert_answer(test->engine, counts, "0,0");
}

static void layouts_go_about_an_hour_after_their_last_use(void **state)
{
    fixture *test = *state;
    for (int i = 1; i <= 60; i++) {
        publish(test, (batch_plan){.ts = NOON + i * TMK_MINUTE, .frames = 1, .noisy_tiles = i});
        scratch_store_wait(test->store, 5 * TMK_MINUTE);
        assert_answer(test->engine, "SELECT count(*) <= 15 FROM tmk_layouts", "1");
    }
    assert_answer(test->engine, "SELECT count(*) FROM samples", "1890");
}

static void a_span_whose_end_was_lost_ends_before_the_loss_and_expires(void **state)
{
    static const char spans[] = "SELECT id, dur, args ->> 'end_unseen' FROM spans ORDER BY id";
    fixture *test = *state;
    publish(test, (batch_plan){.ts = NOON, .with_open_span = true, .open_id = 1});
    publish(test, (batch_plan){.ts = NOON, .with_open_span = true, .open_id = 2});
    publish(test, (batch_plan){.sealed = NOON + 5});
    test->sequence += 10;
    publish(test, (batch_plan){.sealed = NOON + TMK_HOUR}); /* The hole may yet be filled. */
    assert_answer(test->engine, spans, "1,NULL,NULL; 2,NULL,NULL");
    publish(test, (batch_plan){.sealed = NOON + TMK_HOUR, .with_host_info = true});
    for (int i = 0; i < 100; i++) { /* A busy program's batches come before the repeat. */
        publish(test, (batch_plan){.sealed = NOON + TMK_HOUR + i * TMK_MS});
    }
    assert_answer(test->engine, spans, "1,NULL,NULL; 2,NULL,NULL");
    publish(test, (batch_plan){.ts = NOON, .with_open_span = true, .open_id = 2});
    publish(test, (batch_plan){.sealed = NOON + 2 * TMK_HOUR});
    assert_answer(test->engine, spans, "1,5,1; 2,NULL,NULL");
    publish(test, (batch_plan){.sealed = NOON + 3 * TMK_HOUR, .with_host_info = true});
    assert_answer(test->engine, spans, "1,5,1; 2,NULL,NULL");
    publish(test, (batch_plan){.with_host_info = true, .restarted = true});
    assert_answer(test->engine, "SELECT dur FROM spans WHERE id = 1", "5");
    for (int i = 0; i < 4; i++) {
        scratch_store_wait(test->store, DAY_NS / 2);
        publish(test, (batch_plan){.sealed = NOON + 4 * TMK_HOUR});
    }
    assert_answer(test->engine, spans, "2,NULL,NULL");
}

static void open_spans_outlast_the_collectors_own_absence(void **state)
{
    fixture *test = *state;
    publish(test, (batch_plan){.ts = NOON, .with_open_span = true});
    for (int i = 0; i < 4; i++) {
        scratch_store_wait(test->store, DAY_NS / 2);
        publish(test, (batch_plan){0});
    }
    test->store->now.wall_ns += 3 * DAY_NS;
    scratch_store_reopen(test->store);
    scratch_store_wait(test->store, TMK_SECOND);
    assert_answer(test->engine, "SELECT count(*) FROM spans", "1");
}

static void a_space_goes_with_the_last_of_its_data_and_can_return(void **state)
{
    static const char counts[] = "SELECT (SELECT count(*) FROM tmk_spaces), count(*) > 0,"
                                 " (SELECT count(*) > 0 FROM samples) FROM tmk_streams";
    fixture *test = *state;
    publish(test, (batch_plan){.ts = NOON, .frames = 1});
    assert_answer(test->engine, counts, "1,1,1");
    for (int i = 1; i <= 24; i++) {
        scratch_store_wait(test->store, DAY_NS / 2);
        assert_answer(test->engine,
                      "SELECT count(*) FROM tmk_frame_chunks"
                      " WHERE abs(space) NOT IN (SELECT id FROM tmk_spaces)",
                      "0");
    }
    assert_answer(test->engine, counts, "0,0,0");
    publish(test, (batch_plan){.ts = NOON, .frames = 1});
    assert_answer(test->engine, counts, "1,1,1");
}

static void a_space_that_is_gone_is_not_taken_for_the_next_with_its_id(void **state)
{
    fixture *test = *state;
    test->store->settings.keep_timeline_ns = 2 * TMK_SECOND; /* So it sweeps each second. */
    scratch_store_reopen(test->store);
    publish(test, (batch_plan){.ts = NOON, .frames = 1});
    scratch_store_wait(test->store, 5 * TMK_MINUTE);
    scratch_store_wait(test->store, 2 * TMK_HOUR);
    assert_non_null(tmk_catalog_space(test->store->writer->catalog, 1));
    scratch_file_run(test->store->path, "DELETE FROM tmk_frame_chunks");
    scratch_store_wait(test->store, 2 * TMK_SECOND);
    assert_answer(test->engine, "SELECT count(*) FROM tmk_spaces", "0");
    publish(test, (batch_plan){.ts = NOON, .frames = 1, .space = "disk"});
    assert_answer(test->engine, "SELECT name FROM samples", "'disk.total'");
}

static const char *const catalog_damage[] = {
    "UPDATE tmk_spaces SET body = " SCRATCH_SPOILED("body"),
    "UPDATE tmk_spaces SET hash = ~hash",
    "UPDATE tmk_layouts SET tiles = x'3100'", /* Another name for the tile. */
    "UPDATE tmk_layouts SET space = 99",
    "DELETE FROM tmk_spaces",
};

/* Nothing has the space or the layout in memory afterwards. */
static void damage_catalog(fixture *test, const char *sql)
{
    scratch_file_run(test->store->path, sql);
    scratch_store_reopen(test->store);
    tmk_engine_close(test->engine);
    test->engine = tmk_engine_open(test->store->path, NULL);
}

static void a_damaged_space_or_layout_holds_up_no_upkeep(void **state)
{
    fixture *test = *state;
    for (size_t i = 0; i < G_N_ELEMENTS(catalog_damage); i++) {
        publish(test, (batch_plan){.ts = NOON, .frames = 10});
        scratch_store_wait(test->store, TMK_MINUTE);
        publish(test, (batch_plan){.ts = NOON + TMK_HOUR, .frames = 10, .spans = 3});
        damage_catalog(test, catalog_damage[i]);
        scratch_store_wait(test->store, 2 * TMK_HOUR);
        /* The entry is lost, and with its space so is the chunk. */
        bool of_space = strstr(catalog_damage[i], "tmk_spaces") != NULL;
        assert_answer(test->engine,
                      "SELECT journal_bytes, (SELECT count(*) FROM samples),"
                      " (SELECT count(*) FROM spans), (SELECT count(*) FROM gaps WHERE source = "
                      "'store') FROM store",
                      of_space ? "0,0,3,2" : "0,10,3,1");
        scratch_store_wait(test->store, 11 * DAY_NS);
        assert_answer(test->engine, "SELECT chunks FROM store", "0");
    }
}

static void an_agent_that_sends_it_again_mends_it(void **state)
{
    fixture *test = *state;
    publish(test, (batch_plan){.ts = NOON, .frames = 10});
    for (size_t i = 0; i < G_N_ELEMENTS(catalog_damage); i++) {
        damage_catalog(test, catalog_damage[i]);
        assert_answer(test->engine, "SELECT count(*) FROM samples", "0");
        publish(test, (batch_plan){0});
        assert_answer(test->engine, "SELECT count(*), min(tile) FROM samples", "10,'0'");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        aging_test(a_host_that_is_gone_leaves_nothing_behind),
        aging_test(a_host_that_died_without_a_goodbye_is_forgotten_too),
        aging_test(layouts_go_about_an_hour_after_their_last_use),
        aging_test(a_span_whose_end_was_lost_ends_before_the_loss_and_expires),
        aging_test(open_spans_outlast_the_collectors_own_absence),
        aging_test(a_space_goes_with_the_last_of_its_data_and_can_return),
        aging_test(a_space_that_is_gone_is_not_taken_for_the_next_with_its_id),
        aging_test(a_damaged_space_or_layout_holds_up_no_upkeep),
        aging_test(an_agent_that_sends_it_again_mends_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
