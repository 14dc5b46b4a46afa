/* The limits on hosts, and on each host's series and names, as queries see them. */
#include "base/clock.h"
#include "schema/frame.h"
#include "tests/unit/sql/answer.h"
#include "tests/unit/storage/scratch_store.h"
#include "tests/unit/unit.h"

enum {
    MAX_HOSTS = 2,
    MAX_SERIES = 100,
    MAX_NAMES = 10,
    FRAMES = 3
};

typedef struct {
    scratch_store *store;
    tmk_engine *engine;
    tmk_frame_writer *frames; /* For the next batch. */
    uint64_t sequence;
} fixture;

static int set_up(void **state)
{
    fixture *test = *state = g_new0(fixture, 1);
    test->store = scratch_store_new();
    test->store->settings.max_hosts = MAX_HOSTS;
    test->store->settings.max_host_series = MAX_SERIES;
    test->store->settings.max_host_names = MAX_NAMES;
    scratch_store_reopen(test->store);
    test->engine = tmk_engine_open(test->store->path, NULL);
    test->frames = tmk_frame_writer_new();
    return 0;
}

static int tear_down(void **state)
{
    fixture *test = *state;
    tmk_frame_writer_free(test->frames);
    tmk_engine_close(test->engine);
    scratch_store_free(test->store);
    g_free(test);
    return 0;
}

/* FRAMES full frames, a second apart. Each batch has tiles of its own. */
static void add_space(fixture *test, const char *name, size_t stream_count, size_t tile_count)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < tile_count; i++) {
        g_ptr_array_add(names, g_strdup_printf("%u-%zu", (unsigned)test->sequence, i));
    }
    g_autofree tmk_stream *streams = g_new(tmk_stream, stream_count);
    for (size_t i = 0; i < stream_count; i++) {
        g_ptr_array_add(names, g_strdup_printf("s%zu", i));
        streams[i] = (tmk_stream){.name = names->pdata[tile_count + i], .kind = TMK_GAUGE};
    }
    g_autoptr(tmk_space) space = tmk_space_new(name, "", "", streams, stream_count, NULL);
    g_autoptr(tmk_layout) layout =
        tmk_layout_new(space, (const char **)names->pdata, tile_count, NULL);
    g_autoptr(GBytes) packed = tmk_layout_pack(layout);
    assert_int_equal(scratch_store_add_layout(test->store, packed), TMK_STORED);
    g_autoptr(tmk_frame) frame = tmk_frame_new(layout);
    memset(frame->present, 1, stream_count * tile_count);
    for (int i = 0; i < FRAMES; i++) {
        frame->ts = (int64_t)(test->sequence * FRAMES + i) * TMK_SECOND;
        tmk_frame_writer_add(test->frames, frame);
    }
}

static tmk_outcome publish_as(fixture *test, const char *host, Telemark__V1__OriginKind kind)
{
    uint8_t agent_id[16] = {host[0]};
    Telemark__V1__Origin origin = TELEMARK__V1__ORIGIN__INIT;
    origin.agent_id = (ProtobufCBinaryData){sizeof agent_id, agent_id};
    origin.host = (char *)host;
    origin.kind = kind;
    g_autoptr(GBytes) frames = tmk_frame_writer_finish(test->frames, NULL);
    Telemark__V1__Batch batch = TELEMARK__V1__BATCH__INIT;
    batch.origin = &origin;
    batch.sequence = ++test->sequence;
    batch.frames = tmk_message_borrow_bytes(frames);
    g_autoptr(GBytes) packed = tmk_message_pack(&batch.base);
    return scratch_store_add_batch(test->store, packed);
}

static void publish(fixture *test, const char *host)
{
    assert_int_equal(publish_as(test, host, TELEMARK__V1__ORIGIN_KIND__ORIGIN_KIND_AGENT),
                     TMK_STORED);
}

static void a_space_past_the_series_limit_is_a_gap_and_costs_no_other(void **state)
{
    fixture *test = *state;
    add_space(test, "before", 2, 25);
    add_space(test, "flood", 1, 51);
    add_space(test, "after", 1, 50);
    publish(test, "a");
    add_space(test, "flood", 1, MAX_SERIES);
    publish(test, "b");
    for (int tidied = 0; tidied < 2; tidied++) {
        assert_answer(test->engine, "SELECT host, name, count(*) FROM samples GROUP BY 1, 2",
                      "'a','after.s0',150; 'a','before.s0',75; 'a','before.s1',75; "
                      "'b','flood.s0',300");
        assert_answer(test->engine,
                      "SELECT host, source, ts, dur, count,"
                      " reason LIKE '%100 series%--max-host-series' FROM gaps",
                      "'a','flood',0,2000000000,3,1");
        scratch_store_tidy(test->store);
    }
}

static void a_flood_of_names_makes_few_gaps_that_count_every_frame(void **state)
{
    fixture *test = *state;
    for (int i = 0; i < MAX_NAMES + 40; i++) {
        g_autofree char *name = g_strdup_printf("request%d", i);
        add_space(test, name, 1, 1);
    }
    publish(test, "a");
    assert_answer(test->engine, "SELECT count(DISTINCT name), count(*) FROM samples", "10,30");
    assert_answer(test->engine,
                  "SELECT count(*), sum(count) FROM gaps WHERE reason LIKE '%--max-host-names'",
                  "5,120");
}

static void tiles_that_have_gone_and_spaces_that_fell_silent_make_room(void **state)
{
    fixture *test = *state;
    for (int i = 0; i < 5; i++) {
        add_space(test, "process", 1, MAX_SERIES);
        publish(test, "a");
    }
    assert_answer(test->engine, "SELECT count(DISTINCT tile) FROM samples", "500");
    add_space(test, "late", 1, 1);
    publish(test, "a");
    scratch_store_wait(test->store, TMK_HOUR + TMK_SECOND);
    add_space(test, "late", 1, 1);
    publish(test, "a");
    assert_answer(test->engine, "SELECT source, count FROM gaps", "'late',3");
    assert_answer(test->engine, "SELECT count(*) FROM samples WHERE name = 'late.s0'", "3");
}

static void an_import_past_the_limit_is_refused_rather_than_cut(void **state)
{
    fixture *test = *state;
    add_space(test, "flood", 1, MAX_SERIES + 1);
    assert_int_equal(publish_as(test, "a", TELEMARK__V1__ORIGIN_KIND__ORIGIN_KIND_IMPORT),
                     TMK_REFUSED);
    add_space(test, "flood", 1, MAX_SERIES);
    assert_int_equal(publish_as(test, "a", TELEMARK__V1__ORIGIN_KIND__ORIGIN_KIND_IMPORT),
                     TMK_STORED);
}

static void a_host_past_the_limit_leaves_nothing_and_the_others_go_on(void **state)
{
    fixture *test = *state;
    publish(test, "a");
    publish(test, "b");
    assert_int_equal(publish_as(test, "c", TELEMARK__V1__ORIGIN_KIND__ORIGIN_KIND_AGENT),
                     TMK_REFUSED);
    publish(test, "a");
    assert_answer(test->engine, "SELECT host FROM hosts ORDER BY 1", "'a'; 'b'");
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_space_past_the_series_limit_is_a_gap_and_costs_no_other),
        TEST(a_flood_of_names_makes_few_gaps_that_count_every_frame),
        TEST(tiles_that_have_gone_and_spaces_that_fell_silent_make_room),
        TEST(an_import_past_the_limit_is_refused_rather_than_cut),
        TEST(a_host_past_the_limit_leaves_nothing_and_the_others_go_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
