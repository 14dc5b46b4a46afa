/* What leaves the store, what stays, and what queries say of it. */
#include "base/clock.h"
#include "schema/frame.h"
#include "schema/timeline.h"
#include "storage/captures.h"
#include "storage/forwarding.h"
#include "storage/writer.h"
#include "tests/unit/sql/answer.h"
#include "tests/unit/storage/scratch_store.h"
#include "tests/unit/unit.h"

#include <glib/gstdio.h>

#define DAY_NS (24 * TMK_HOUR)
#define NOON (INT64_C(1699963200) * TMK_SECOND)
#define NOON_SQL "1699963200000000000"

typedef struct {
    scratch_store *store;
    tmk_engine *engine;
    GRand *random;
    uint64_t sequence;
} fixture;

/* From `ts` on, a frame and a span each second. `net.total` is ten times the seconds since noon. */
typedef struct {
    const char *host, *space;
    int64_t ts, sealed;
    int frames, spans;
    int noisy_tiles; /* Random values, which do not compress. */
    bool with_gap, with_open_span;
    bool unfinished_import;
    bool with_host_info;
    bool restarted;  /* The batch is of a later run. */
    uint64_t seat;   /* With one, the host can fall silent. */
    int64_t open_id; /* For the open span, if it is not to be a new one. */
} batch_plan;

static GBytes *encode_frames(fixture *test, const batch_plan *plan)
{
    const tmk_stream total = {.name = "total", .kind = TMK_CUMULATIVE};
    g_autoptr(tmk_space) space =
        tmk_space_new(plan->space != NULL ? plan->space : "net", "", "", &total, 1, NULL);
    g_autoptr(GPtrArray) tiles = g_ptr_array_new_with_free_func(g_free);
    for (int i = 0; i <= plan->noisy_tiles; i++) {
        g_ptr_array_add(tiles, g_strdup_printf("%d", i));
    }
    g_autoptr(tmk_layout) layout =
        tmk_layout_new(space, (const char **)tiles->pdata, tiles->len, NULL);
    g_autoptr(GBytes) packed = tmk_layout_pack(layout);
    assert_int_equal(scratch_store_add_layout(test->store, packed), TMK_STORED);
    g_autoptr(tmk_frame_writer) writer = tmk_frame_writer_new();
    g_autoptr(tmk_frame) frame = tmk_frame_new(layout);
    for (int i = 0; i < plan->frames; i++) {
        frame->ts = plan->ts + i * TMK_SECOND;
        for (size_t tile = 0; tile < tiles->len; tile++) {
            int64_t value = tile == 0 ? (frame->ts / TMK_SECOND - NOON / TMK_SECOND) * 10
                                      : (int64_t)(random_bits(test->random) >> 8);
            tmk_frame_set(frame, tile, 0, (tmk_cell){.integer = value});
        }
        tmk_frame_writer_add(writer, frame);
    }
    return tmk_frame_writer_finish(writer, NULL);
}

static GBytes *encode_spans(fixture *test, const batch_plan *plan)
{
    g_autoptr(tmk_timeline) block = tmk_timeline_new();
    for (int i = 0; i < plan->spans + plan->with_open_span; i++) {
        tmk_span_record span = {.id = (int64_t)(random_bits(test->random) >> 1),
                                .ts = plan->ts + i * TMK_SECOND,
                                .state = i < plan->spans ? TMK_SPAN_WHOLE : TMK_SPAN_OPEN};
        span.id = i < plan->spans || plan->open_id == 0 ? span.id : plan->open_id;
        tmk_timeline_add(block, TMK_SPANS, &span);
    }
    return tmk_timeline_encode(block);
}

static void publish(fixture *test, batch_plan plan)
{
    uint8_t agent_id[16] = {plan.unfinished_import};
    Telemark__V1__Origin origin = TELEMARK__V1__ORIGIN__INIT;
    origin.agent_id = (ProtobufCBinaryData){sizeof agent_id, agent_id};
    origin.host = (char *)(plan.host != NULL ? plan.host : "h");
    origin.kind = plan.unfinished_import ? TELEMARK__V1__ORIGIN_KIND__ORIGIN_KIND_IMPORT
                                         : TELEMARK__V1__ORIGIN_KIND__ORIGIN_KIND_AGENT;
    origin.seat = plan.seat;
    origin.run_id += plan.restarted;
    origin.started_wall += plan.restarted;
    g_autoptr(GBytes) frames = encode_frames(test, &plan);
    g_autoptr(GBytes) spans = encode_spans(test, &plan);
    ProtobufCBinaryData block = tmk_message_borrow_bytes(spans);
    Telemark__V1__Gap gap = TELEMARK__V1__GAP__INIT;
    gap.source = gap.reason = "x";
    Telemark__V1__Batch batch = TELEMARK__V1__BATCH__INIT;
    batch.origin = &origin;
    batch.sequence = plan.unfinished_import ? 1 : ++test->sequence;
    batch.frames = tmk_message_borrow_bytes(frames);
    batch.n_timeline = 1;
    batch.timeline = &block;
    Telemark__V1__HostInfo info = TELEMARK__V1__HOST_INFO__INIT;
    batch.host_info = plan.with_host_info ? &info : NULL;
    batch.sealed = plan.sealed;
    batch.n_gaps = plan.with_gap;
    batch.gaps = (Telemark__V1__Gap *[]){&gap};
    g_autoptr(GBytes) packed = tmk_message_pack(&batch.base);
    assert_int_equal(scratch_store_add_batch(test->store, packed), TMK_STORED);
}

static int set_up(void **state)
{
    fixture *test = *state = g_new0(fixture, 1);
    test->store = scratch_store_new();
    test->store->settings.keep_timeline_ns = DAY_NS;
    test->store->settings.keep_samples_ns = 2 * DAY_NS;
    test->store->settings.keep_rollups_ns = 10 * DAY_NS;
    scratch_store_reopen(test->store);
    test->engine = tmk_engine_open(test->store->path, NULL);
    test->random = g_rand_new_with_seed(1);
    return 0;
}

static int tear_down(void **state)
{
    fixture *test = *state;
    assert_answer(
        test->engine,
        "SELECT (SELECT sum(bytes) FROM retention) = 160 * (SELECT count(*) FROM gaps)"
        " + 512 * (SELECT count(*) FROM captures) + 256 * (SELECT count(*) FROM capture_hosts)"
        " + (SELECT total(length(body) + 128) FROM tmk_frame_chunks) + (SELECT"
        " total(length(body) + length(summary) + 128) FROM tmk_timeline_chunks)",
        "1");
    tmk_engine_close(test->engine);
    scratch_store_free(test->store);
    g_rand_free(test->random);
    g_free(test);
    return 0;
}

/* Samples, samples in `series`, spans and gaps. */
static void assert_holds(const fixture *test, const char *expected)
{
    assert_answer(test->engine,
                  "SELECT (SELECT count(*) FROM samples), (SELECT coalesce(sum(count), 0) FROM"
                  " streams s, series(s.name, '1h')), (SELECT count(*) FROM spans),"
                  " (SELECT count(*) FROM gaps)",
                  expected);
}

static void each_kind_goes_at_its_own_age(void **state)
{
    fixture *test = *state;
    publish(test, (batch_plan){.ts = NOON, .frames = 300, .spans = 7, .with_gap = true});
    scratch_store_wait(test->store, DAY_NS);
    assert_holds(test, "300,300,7,1");
    assert_answer(test->engine, "SELECT count(since_ts) FROM retention", "0");
    scratch_store_wait(test->store, TMK_SECOND);
    assert_holds(test, "300,300,0,1");
    assert_answer(test->engine, "SELECT kind, since_ts FROM retention WHERE since_ts",
                  "'timeline',1700000001000000000");
    scratch_store_wait(test->store, DAY_NS);
    assert_holds(test, "0,300,0,1");
    scratch_store_wait(test->store, 8 * DAY_NS);
    assert_holds(test, "0,0,0,0");
}

static void begin_rounds(fixture *test)
{
    tmk_store *writer = test->store->writer;
    assert_true(tmk_store_begin(writer, test->store->now, NULL));
    tmk_store_begin_round(writer, &(tmk_forwarder_identity){"clickhouse", "a", 0, true});
    tmk_store_begin_round(writer, &(tmk_forwarder_identity){"remote-write", "b", 0, false});
    assert_true(tmk_store_commit(writer, NULL));
}

static void spans_that_expire_unsent_are_a_gap_of_the_forwarder_that_takes_them(void **state)
{
    fixture *test = *state;
    const char *gaps = "SELECT source, reason LIKE '%--keep-timeline%' FROM gaps";
    begin_rounds(test);
    scratch_store_wait(test->store, TMK_MINUTE);
    publish(test, (batch_plan){.ts = NOON, .frames = 10, .spans = 7});
    scratch_store_wait(test->store, DAY_NS + TMK_SECOND);
    assert_holds(test, "10,10,0,0");
    begin_rounds(test);
    assert_answer(test->engine, gaps, "'clickhouse',1");
}

static void times_in_the_data_neither_age_it_nor_keep_it(void **state)
{
    fixture *test = *state;
    publish(test, (batch_plan){.ts = NOON, .frames = 10, .spans = 1});
    publish(test, (batch_plan){.ts = 5 * NOON, .frames = 10, .spans = 1});
    publish(test, (batch_plan){.ts = -NOON, .frames = 10, .spans = 1});
    scratch_store_wait(test->store, 12 * TMK_HOUR);
    assert_holds(test, "30,30,3,0");
    scratch_store_wait(test->store, 2 * DAY_NS);
    assert_holds(test, "0,30,0,0");

    publish(test, (batch_plan){.ts = NOON + DAY_NS, .frames = 10});
    assert_answer(test->engine,
                  "SELECT count(*) FROM series('net.total', '1s', " NOON_SQL
                  " + ns('1h'), " NOON_SQL " + ns('2d'))",
                  "10");
}

static void the_collectors_own_clock_deletes_nothing(void **state)
{
    fixture *test = *state;
    publish(test, (batch_plan){.ts = NOON, .frames = 10, .spans = 1, .with_open_span = true});
    test->store->now.wall_ns += 3650 * DAY_NS;
    scratch_store_reopen(test->store);
    scratch_store_wait(test->store, 2 * TMK_HOUR);
    assert_holds(test, "10,10,2,0");
}

static void nor_does_it_forget_a_host_that_has_only_gaps_left(void **state)
{
    fixture *test = *state;
    scratch_store_wait(test->store, 11 * DAY_NS);
    publish(test, (batch_plan){.ts = NOON, .spans = 1, .with_gap = true});
    test->store->now.wall_ns += 3650 * DAY_NS;
    scratch_store_wait(test->store, 2 * DAY_NS);
    scratch_store_wait(test->store, DAY_NS);
    assert_holds(test, "0,0,0,1");
}

static void a_step_of_the_collectors_clock_dates_later_arrivals_anew(void **state)
{
    fixture *test = *state;
    publish(test, (batch_plan){.ts = NOON, .frames = 1});
    scratch_store_wait(test->store, TMK_HOUR);
    test->store->now.wall_ns += 100 * DAY_NS;
    g_autofree char *expected =
        g_strdup_printf("%" G_GINT64_FORMAT ",2", test->store->now.wall_ns + TMK_SECOND);
    publish(test, (batch_plan){.ts = NOON, .spans = 1});
    scratch_store_wait(test->store, DAY_NS + TMK_MINUTE);
    assert_answer(test->engine,
                  "SELECT since_ts, (SELECT count(*) FROM tmk_openings) FROM retention WHERE kind "
                  "= 'timeline'",
                  expected);
}

static void rollups_that_expire_take_no_younger_samples_with_them(void **state)
{
    fixture *test = *state;
    test->store->settings.keep_rollups_ns = 2 * DAY_NS;
    scratch_store_reopen(test->store);
    publish(test, (batch_plan){.ts = NOON, .frames = 10});
    scratch_store_wait(test->store, 5 * TMK_HOUR);
    publish(test, (batch_plan){.ts = NOON + TMK_HOUR, .frames = 10});
    scratch_store_wait(test->store, 10 * TMK_MINUTE); /* They now share a chunk. */
    scratch_store_wait(test->store, 2 * DAY_NS - TMK_HOUR);
    assert_holds(test, "20,20,0,0");
    scratch_store_wait(test->store, TMK_HOUR);
    assert_holds(test, "0,0,0,0");
}

static void a_step_that_is_too_fine_is_explained(void **state)
{
    fixture *test = *state;
    publish(test, (batch_plan){.ts = NOON, .frames = 120});
    scratch_store_wait(test->store, 3 * DAY_NS);
    publish(test, (batch_plan){.ts = NOON + 2 * TMK_MINUTE, .frames = 20});
    assert_refused(test->engine, "SELECT * FROM series('net.total', '90s', " NOON_SQL ")",
                   "up to 2023-11-14T12:01:59Z, net.total is kept only as one-minute roll-ups, "
                   "which cannot give steps of 1m30s; use a step of whole minutes");
    /* The first increase is measured from a sample that is only in a roll-up. */
    assert_answer(test->engine,
                  "SELECT count, delta FROM series('net.total', '10s', " NOON_SQL " + ns('2m'))",
                  "10,100; 10,100");
    assert_answer(test->engine, "SELECT sum(count) FROM series('net.total', '10s')", "20");
}

#define CUT_AT_90S                                                                                 \
    "SELECT count, delta FROM series('net.total', '1h', NULL, " NOON_SQL " + ns('90s')) UNION ALL" \
    " SELECT count, delta FROM series('net.total', '1h', " NOON_SQL " + ns('90s'))"

static void a_minute_that_is_cut_counts_once(void **state)
{
    fixture *test = *state;
    publish(test, (batch_plan){.ts = NOON, .frames = 300});
    scratch_store_wait(test->store, DAY_NS);
    assert_answer(test->engine, "SELECT bytes > 0 FROM retention WHERE kind = 'rollups'", "1");
    assert_answer(test->engine, CUT_AT_90S, "90,890; 210,2100");
    scratch_store_wait(test->store, 2 * DAY_NS);
    assert_answer(test->engine, CUT_AT_90S, "120,1190; 180,1800");
}

static void late_data_folds_into_the_middle_of_a_rollup(void **state)
{
    static const char sql[] =
        "SELECT count, min, max, avg, last, delta, rate FROM series('net.total', '1m')";
    fixture *test = *state;
    publish(test, (batch_plan){.ts = NOON, .frames = 20});
    publish(test, (batch_plan){.ts = NOON + 40 * TMK_SECOND, .frames = 10});
    scratch_store_wait(test->store, 3 * DAY_NS);
    publish(test, (batch_plan){.ts = NOON + 20 * TMK_SECOND, .frames = 20});
    publish(test, (batch_plan){.ts = NOON + 50 * TMK_SECOND, .frames = 10});
    assert_answer(test->engine, sql, "60,0,590,295,590,590,10");
    scratch_store_wait(test->store, 3 * DAY_NS);
    assert_answer(test->engine, sql, "60,0,590,295,590,590,10");
    assert_holds(test, "0,60,0,0");
}

static int64_t bytes_on_disk(const scratch_store *store)
{
    g_autofree char *wal = g_strconcat(store->path, "-wal", NULL);
    GStatBuf file, log;
    assert_int_equal(g_stat(store->path, &file), 0);
    assert_int_equal(g_stat(wal, &log), 0);
    return file.st_size + log.st_size;
}

/* Gives the most that was on disk. Each batch is about 120 KB. */
static int64_t flood(fixture *test, batch_plan plan, int batches)
{
    int64_t most = 0;
    for (int i = 0; i < batches; i++) {
        plan.ts = NOON + (int64_t)test->sequence * TMK_MINUTE;
        publish(test, plan);
        scratch_store_wait(test->store, 10 * TMK_SECOND);
        most = MAX(most, bytes_on_disk(test->store));
    }
    return most;
}

static void the_size_limit_holds_and_a_flood_costs_its_own_kind(void **state)
{
    fixture *test = *state;
    test->store->settings.max_bytes = 16 << 20;
    scratch_store_reopen(test->store);
    publish(test, (batch_plan){.ts = NOON, .frames = 60, .with_gap = true});
    assert_in_range(flood(test, (batch_plan){.spans = 16000}, 200), 12 << 20, 16 << 20);
    assert_answer(test->engine, "SELECT kind FROM retention WHERE since_ts", "'timeline'");

    assert_in_range(flood(test, (batch_plan){.frames = 60, .noisy_tiles = 280}, 200), 12 << 20,
                    16 << 20);
    assert_answer(test->engine, "SELECT kind FROM retention WHERE since_ts AND bytes > 2 << 20",
                  "'samples'; 'timeline'");
    assert_answer(test->engine, "SELECT sum(count) FROM series('net.total', '1d') WHERE tile = '0'",
                  "12060");
}

static void a_kind_keeps_to_its_own_size_and_a_lower_limit_shrinks_the_file(void **state)
{
    fixture *test = *state;
    flood(test, (batch_plan){.spans = 16000}, 200);
    assert_true(bytes_on_disk(test->store) > 24 << 20);
    test->store->settings.max_bytes = 16 << 20;
    test->store->settings.max_timeline_bytes = 1 << 20;
    scratch_store_reopen(test->store);
    assert_true(flood(test, (batch_plan){.spans = 16000}, 10) <= 16 << 20);
    assert_answer(test->engine,
                  "SELECT bytes BETWEEN 800000 AND 1 << 20 FROM retention WHERE kind = 'timeline'",
                  "1");
    assert_answer(
        test->engine,
        "SELECT count(*) FROM spans WHERE ts = " NOON_SQL " + 209 * ns('1m') + ns('15999s')", "1");
}

static void an_import_that_is_under_way_stays_whole(void **state)
{
    fixture *test = *state;
    test->store->settings.keep_samples_ns = test->store->settings.keep_timeline_ns = TMK_SECOND;
    scratch_store_reopen(test->store);
    publish(test, (batch_plan){.ts = NOON, .frames = 10, .spans = 1, .unfinished_import = true});
    scratch_store_wait(test->store, 5 * TMK_MINUTE);
    assert_answer(test->engine, "SELECT kind FROM retention WHERE bytes > 0",
                  "'samples'; 'timeline'");
}

static void a_flood_that_may_not_go_yet_costs_no_other_kind(void **state)
{
    fixture *test = *state;
    test->store->settings.max_bytes = 5 << 20;
    scratch_store_reopen(test->store);
    publish(test, (batch_plan){.ts = NOON, .frames = 60, .with_gap = true});
    scratch_store_wait(test->store, TMK_HOUR);
    publish(test, (batch_plan){.ts = NOON, .spans = 1, .unfinished_import = true});
    flood(test, (batch_plan){.spans = 16000}, 12);
    assert_holds(test, "60,60,192000,1");
}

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

/* Of the host "h". */
static void capture(fixture *test, int64_t id, int64_t ts, int64_t seconds)
{
    tmk_store *store = test->store->writer;
    tmk_capture made = {.id = id, .ts = ts, .duration_ns = seconds * TMK_SECOND, .cause = "manual"};
    assert_true(tmk_store_begin(store, test->store->now, NULL));
    tmk_store_add_capture(store, &made, (const char *[]){"h", NULL});
    assert_true(tmk_store_commit(store, NULL));
}

static void release(fixture *test, int64_t id)
{
    assert_true(tmk_store_begin(test->store->writer, test->store->now, NULL));
    assert_true(tmk_store_release_capture(test->store->writer, id));
    assert_false(tmk_store_release_capture(test->store->writer, id));
    assert_true(tmk_store_commit(test->store->writer, NULL));
    scratch_store_wait(test->store, TMK_SECOND);
}

static void a_capture_outlives_its_neighbours_until_its_own_age(void **state)
{
    fixture *test = *state;
    const char *window = "SELECT host, count(*), sum(delta), min(rate), max(rate) FROM series("
                         "'net.total', '1s', " NOON_SQL " + ns('100s'), " NOON_SQL " + ns('110s'))";
    test->store->settings.keep_captures_ns = 30 * DAY_NS;
    scratch_store_reopen(test->store);
    publish(test, (batch_plan){.ts = NOON, .frames = 300, .spans = 300, .with_gap = true});
    publish(test, (batch_plan){.host = "other", .ts = NOON, .frames = 300, .spans = 300});
    capture(test, 1, NOON + 100 * TMK_SECOND, 10);
    scratch_store_wait(test->store, 3 * DAY_NS);
    assert_holds(test, "14,600,10,1"); /* Frames have a margin of two seconds. */
    assert_answer(test->engine, window, "'h',10,100,10,10");
    assert_refused(test->engine, "SELECT * FROM series('net.total', '1s', " NOON_SQL ")",
                   "roll-ups");

    scratch_store_reopen(test->store);
    scratch_store_wait(test->store, 20 * DAY_NS);
    assert_holds(test, "14,14,10,1");
    assert_answer(test->engine, window, "'h',10,100,10,10");
    assert_answer(test->engine,
                  "SELECT host, (min(ts) - " NOON_SQL ") / ns('1s') FROM spans GROUP BY 1",
                  "'h',100");
    scratch_store_wait(test->store, 8 * DAY_NS);
    assert_holds(test, "0,0,0,0");
    assert_answer(test->engine, "SELECT count(*) FROM tmk_captures", "0");
}

static void high_rate_frames_that_come_after_the_rollup_change_no_increase(void **state)
{
    fixture *test = *state;
    const char *minutes = "SELECT count, delta, rate FROM series('net.total', '1m')";
    publish(test, (batch_plan){.ts = NOON, .frames = 120});
    scratch_store_wait(test->store, 3 * TMK_HOUR);
    assert_answer(test->engine, minutes, "60,590,10; 60,600,10");
    for (int64_t tenth = 1; tenth < 10; tenth++) {
        publish(test,
                (batch_plan){.ts = NOON + 5 * TMK_SECOND + tenth * 100 * TMK_MS, .frames = 30});
    }
    for (int hours = 0; hours < 72; hours += 3) {
        assert_answer(test->engine, minutes, "330,590,10; 60,600,10");
        scratch_store_wait(test->store, 3 * TMK_HOUR);
    }
    assert_answer(test->engine, "SELECT count(*) FROM samples", "0");
}

static void a_capture_that_is_deleted_frees_only_what_no_other_covers(void **state)
{
    fixture *test = *state;
    publish(test, (batch_plan){.ts = NOON, .frames = 300, .spans = 300});
    capture(test, 1, NOON + 100 * TMK_SECOND, 20);
    capture(test, 2, NOON + 110 * TMK_SECOND, 20);
    capture(test, 3, NOON + 200 * TMK_SECOND, 5);
    capture(test, 4, NOON, 300);
    release(test, 4);
    assert_holds(test, "300,300,300,0");
    scratch_store_wait(test->store, 3 * DAY_NS);
    assert_holds(test, "43,300,35,0");
    release(test, 1);
    assert_holds(test, "33,300,25,0");
    release(test, 3);
    release(test, 2);
    assert_holds(test, "0,300,0,0");
    assert_answer(test->engine, "SELECT bytes FROM retention WHERE kind = 'captures'", "0");
}

static void captures_keep_to_their_share_of_the_size_limit(void **state)
{
    fixture *test = *state;
    test->store->settings.max_bytes = 16 << 20;
    scratch_store_reopen(test->store);
    for (int64_t id = 1; id <= 30; id++) {
        capture(test, id, NOON + (int64_t)test->sequence * TMK_MINUTE, 300);
        assert_true(flood(test, (batch_plan){.frames = 60, .noisy_tiles = 280}, 5) <= 16 << 20);
    }
    assert_answer(test->engine,
                  "SELECT bytes BETWEEN 3 << 20 AND 4 << 20, (SELECT min(id) > 1 AND max(id) = 30"
                  " FROM captures) FROM retention WHERE kind = 'captures'",
                  "1,1");
    assert_answer(test->engine,
                  "SELECT DISTINCT (SELECT count(*) FROM samples s WHERE tile = '0'"
                  " AND s.ts >= c.ts AND s.ts < c.ts + c.dur) FROM captures c",
                  "300");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_kind_goes_at_its_own_age),
        TEST(spans_that_expire_unsent_are_a_gap_of_the_forwarder_that_takes_them),
        TEST(times_in_the_data_neither_age_it_nor_keep_it),
        TEST(the_collectors_own_clock_deletes_nothing),
        TEST(a_step_of_the_collectors_clock_dates_later_arrivals_anew),
        TEST(nor_does_it_forget_a_host_that_has_only_gaps_left),
        TEST(rollups_that_expire_take_no_younger_samples_with_them),
        TEST(a_step_that_is_too_fine_is_explained),
        TEST(a_minute_that_is_cut_counts_once),
        TEST(late_data_folds_into_the_middle_of_a_rollup),
        TEST(the_size_limit_holds_and_a_flood_costs_its_own_kind),
        TEST(a_kind_keeps_to_its_own_size_and_a_lower_limit_shrinks_the_file),
        TEST(an_import_that_is_under_way_stays_whole),
        TEST(a_flood_that_may_not_go_yet_costs_no_other_kind),
        TEST(a_space_goes_with_the_last_of_its_data_and_can_return),
        TEST(a_damaged_space_or_layout_holds_up_no_upkeep),
        TEST(an_agent_that_sends_it_again_mends_it),
        TEST(a_space_that_is_gone_is_not_taken_for_the_next_with_its_id),
        TEST(open_spans_outlast_the_collectors_own_absence),
        TEST(a_host_that_is_gone_leaves_nothing_behind),
        TEST(a_host_that_died_without_a_goodbye_is_forgotten_too),
        TEST(layouts_go_about_an_hour_after_their_last_use),
        TEST(a_span_whose_end_was_lost_ends_before_the_loss_and_expires),
        TEST(a_capture_outlives_its_neighbours_until_its_own_age),
        TEST(high_rate_frames_that_come_after_the_rollup_change_no_increase),
        TEST(a_capture_that_is_deleted_frees_only_what_no_other_covers),
        TEST(captures_keep_to_their_share_of_the_size_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
