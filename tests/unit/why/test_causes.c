/* `why` names the cause, the host and the span, from whatever was recorded. */
#include "tests/unit/unit.h"

#include "base/clock.h"
#include "schema/frame.h"
#include "storage/reports.h"
#include "tests/unit/why/stage.h"

#define CAUSES "SELECT cause, host, span, subject, count FROM why('request') WHERE kind = 'cause'"
#define ALL_WORDS "SELECT summary, evidence FROM why('request')"
#define PARSE                                                                                      \
    {                                                                                              \
        .span = "parse", .ms = 1                                                                   \
    }
#define WORK(...) ((phase){.span = "work", __VA_ARGS__})
#define MEASURES(cpu_ms, preemptions, waits, io)                                                   \
    "{\"cpu_time_ns\":" #cpu_ms "e6,\"page_faults\":0,\"preemptions\":" #preemptions               \
    ",\"waits\":" #waits ",\"io_bytes\":" #io "}"

/* 90 requests, of which 6 on the host `b` do `slow` in place of `usual`. */
static void play(stage *scene, phase usual, phase slow)
{
    for (int i = 0; i < 90; i++) {
        PLAY(scene, 'a' + i % 3, PARSE, i % 15 == 1 ? slow : usual);
    }
}

static void the_schedule_tells_each_cause(G_GNUC_UNUSED void **state)
{
    const struct {
        phase slow;
        const char *expected, *words;
    } cases[] = {
        {WORK(.ms = 20, .does = PREEMPTED_BY, .what = "gzip"), "'preempted','b','work','gzip',6",
         "Its CPU went to gzip (100% of the wait)"},
        {WORK(.ms = 20, .does = WAKES_BEHIND, .what = "gzip"), "'preempted','b','work','gzip',6",
         "'request' is slow because 'work' on b is preempted by gzip: 6 of 90 take 21.0 ms instead "
         "of 2.00 ms."},
        {WORK(.ms = 20, .does = PREEMPTED_BY), "'throttled','b','work',NULL,6", "CPU was idle"},
        {WORK(.ms = 20, .does = BLOCKS_ON, .what = "lock", .call = "futex"),
         "'lock','b','work','futex',6",
         "woken by holder (100% of the wait).\nMeanwhile that thread was in the span 'holding'"},
        {WORK(.ms = 20, .does = BLOCKS_ON, .what = "disk", .call = "fsync"),
         "'disk','b','work','fsync',6", "waits for the disk in fsync"},
        {WORK(.ms = 20, .does = BLOCKS_ON, .what = "disk", .call = "page fault"),
         "'page faults','b','work','page fault',6", "blocked in page fault"},
        {WORK(.ms = 20, .does = BLOCKS_ON, .what = "pipe", .call = "write"),
         "'blocked','b','work','write',6", "is blocked in write"},
        {WORK(.ms = 20, .faults = 9000), "'page faults','b','work',NULL,6", "9.00k instead of 2"},
        {WORK(.ms = 20, .faults = 40), "'more work','b','work',NULL,6", "a slower CPU would look"},
        {WORK(.ms = 20, .host = 'c'), "'more work','c','work',NULL,6", "holds up 'request' on b."},
        {{.span = "collect", .ms = 20}, "'more work','b','collect',NULL,6", "not on the typical"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(stage) scene = stage_new();
        play(scene, WORK(.ms = 1, .faults = 2), cases[i].slow);
        assert_answer(stage_engine(scene), CAUSES, cases[i].expected);
        assert_says(scene, ALL_WORDS, cases[i].words);
    }
}

static void report_sched(const stage *scene, uint64_t sequence, const char *state)
{
    Telemark__V1__Origin origin = TELEMARK__V1__ORIGIN__INIT;
    Telemark__V1__SourceStatus status = TELEMARK__V1__SOURCE_STATUS__INIT;
    status.source = "sched";
    status.state = (char *)state;
    Telemark__V1__Batch batch = TELEMARK__V1__BATCH__INIT;
    batch.origin = &origin;
    batch.sequence = sequence;
    batch.n_sources = 1;
    batch.sources = (Telemark__V1__SourceStatus *[]){&status};
    g_autoptr(tmk_db) db = tmk_db_open(scene->store->path, SQLITE_OPEN_READWRITE, NULL);
    tmk_reports_add(db, tmk_db_run(db, "SELECT id FROM tmk_hosts WHERE name = 'b'"), 0, &batch);
    assert_true(tmk_db_ok(db));
}

/* As in a container, whose agent sees no thread outside its pid namespace. */
static void a_cpu_with_no_row_in_a_partial_schedule_is_not_idle(G_GNUC_UNUSED void **state)
{
    g_autoptr(stage) scene = stage_new();
    play(scene, WORK(.ms = 1), WORK(.ms = 20, .does = PREEMPTED_BY));
    tmk_engine *engine = stage_engine(scene);
    report_sched(scene, 1, "partial");
    report_sched(scene, 2, "ok");
    assert_answer(engine, CAUSES, "'throttled','b','work',NULL,6");

    report_sched(scene, 3, "partial");
    assert_answer(engine, CAUSES, "'preempted','b','work',NULL,6");
    assert_answer(engine, "SELECT count(*) FROM why('request') WHERE evidence LIKE '%idle%'", "0");
    assert_says(scene, ALL_WORDS, "The schedule on b is partial");

    report_sched(scene, 4, "off");
    assert_answer(engine, CAUSES, "'preempted','b','work',NULL,6");
}

/* The host b is read once a minute. In the last of 10, a request takes 400 ms more. */
static void expect_of_throttling(int64_t usual_ms, int64_t last_ms, const char *cause)
{
    g_autoptr(stage) scene = stage_new();
    scene->has_schedule = false;
    tmk_timeline *block = scene->blocks[1];
    tmk_timeline_add(
        block, TMK_SPANS,
        &(tmk_span_record){.id = INT64_MAX,
                           .dur = 2 * TMK_HOUR,
                           .pid = 100,
                           .kind = TMK_SPAN_PROCESS,
                           .name = tmk_timeline_intern(block, "app"),
                           .args = tmk_timeline_intern(block, "{\"cgroup\":\"/api\"}")});
    const tmk_stream stream = {.name = "throttled_time", .unit = "ns", .kind = TMK_CUMULATIVE};
    g_autoptr(tmk_space) space = tmk_space_new("cgroup", "", "", &stream, 1, NULL);
    g_autoptr(tmk_layout) layout = tmk_layout_new(space, (const char *[]){"/api"}, 1, NULL);
    g_autoptr(GBytes) packed = tmk_layout_pack(layout);
    scratch_store_add_layout(scene->store, packed);
    g_autoptr(tmk_frame_writer) writer = tmk_frame_writer_new();
    g_autoptr(tmk_frame) frame = tmk_frame_new(layout);
    for (int64_t minute = 0, total_ms = 0; minute <= 10; minute++) {
        frame->ts = TMK_HOUR + minute * TMK_MINUTE;
        total_ms += minute == 10 ? last_ms : usual_ms;
        tmk_frame_set(frame, 0, 0, (tmk_cell){.integer = total_ms * TMK_MS});
        tmk_frame_writer_add(writer, frame);
        scene->now = frame->ts + TMK_SECOND;
        for (int i = 0; i < 9 && minute < 10; i++) {
            PLAY(scene, 'b', PARSE, WORK(.ms = minute == 9 && i == 4 ? 401 : 1));
        }
    }
    g_autoptr(GBytes) frames = tmk_frame_writer_finish(writer, NULL);
    scratch_store_add_frames(scene->store, "b", 2, frames, NULL);
    assert_answer(
        stage_engine(scene),
        "SELECT cause FROM why('request', NULL, NULL, NULL, 100000000) WHERE kind = 'cause'",
        cause);
}

static void slight_throttling_is_a_cause_only_if_unusual(G_GNUC_UNUSED void **state)
{
    expect_of_throttling(300, 700, "'throttled'");
    expect_of_throttling(20000, 20000, "'throttled'");
    expect_of_throttling(300, 300, "'unknown'");
}

static void measures_tell_causes_with_no_schedule(G_GNUC_UNUSED void **state)
{
    const char *const cases[][2] = {
        {MEASURES(1, 3, 1, 0), "'preempted','b','work',NULL,6"},
        {MEASURES(1, 0, 2, 0), "'blocked','b','work',NULL,6"},
        {MEASURES(1, 0, 4, 1e6), "'disk','b','work',NULL,6"},
        {MEASURES(1, 2, 3, 0), "'waiting','b','work',NULL,6"},
        {MEASURES(20, 0, 1, 0), "'more work','b','work',NULL,6"},
        {"{\"cpu_time_ns\":20e6}", "'running','b','work',NULL,6"},
        {"{\"cpu_time_ns\":\"text\",\"waits\":-1e999}", "'unknown','b','work',NULL,6"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(stage) scene = stage_new();
        scene->has_schedule = false;
        play(scene, WORK(.ms = 1, .args = MEASURES(1, 0, 1, 0)),
             WORK(.ms = 20, .args = cases[i][0]));
        assert_answer(stage_engine(scene), CAUSES, cases[i][1]);
    }
}

static void instructions_tell_more_work_from_a_slower_cpu(G_GNUC_UNUSED void **state)
{
    const char *const cases[][3] = {
        {"{\"instructions\":60e6,\"cycles\":30e6}", "'more work'", "60.0M instead of 6.00M"},
        {"{\"instructions\":6e6,\"cycles\":30e6}", "'slower cpu'", "per cycle: 0.2 instead of 2"},
        {"{\"instructions\":6e6,\"cycles\":3e6}", "'running'", "runs on the CPU for longer"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(stage) scene = stage_new();
        play(scene, WORK(.ms = 1, .args = "{\"instructions\":6e6,\"cycles\":3e6}"),
             WORK(.ms = 10, .args = cases[i][0]));
        assert_answer(stage_engine(scene), "SELECT cause FROM why('request') WHERE rank",
                      cases[i][1]);
        assert_says(scene, ALL_WORDS, cases[i][2]);
    }
}

static void bare_spans_give_the_place_and_what_to_switch_on(G_GNUC_UNUSED void **state)
{
    g_autoptr(stage) scene = stage_new();
    scene->has_schedule = false;
    play(scene, WORK(.ms = 1), WORK(.ms = 20));
    assert_answer(stage_engine(scene), CAUSES, "'unknown','b','work',NULL,6");
    assert_says(scene, "SELECT summary FROM why('request') WHERE kind = 'note'",
                "give the agent on b `--sched stream`");
}

static void many_calls_are_more_work_whatever_each_waits_for(G_GNUC_UNUSED void **state)
{
    g_autoptr(stage) scene = stage_new();
    const phase query = {.span = "query", .ms = 1, .does = BLOCKS_ON, .what = "network"};
    for (int i = 0; i < 60; i++) {
        PLAY(scene, 'a', query, i % 6 == 0 ? query : (phase){0}, query, query, query);
    }
    assert_answer(stage_engine(scene), CAUSES, "'more work','a','query',NULL,10");
    assert_says(scene, ALL_WORDS, "called: 5 instead of 1");
}

static void more_calls_are_told_whatever_the_cause(G_GNUC_UNUSED void **state)
{
    g_autoptr(stage) scene = stage_new();
    const phase wait = WORK(.ms = 20, .does = BLOCKS_ON, .what = "disk");
    for (int i = 0; i < 60; i++) {
        PLAY(scene, 'a', WORK(.ms = 1), i % 6 == 0 ? wait : (phase){0}, wait, wait);
    }
    assert_answer(stage_engine(scene), CAUSES, "'disk','a','work',NULL,10");
    assert_says(scene, ALL_WORDS, "called: 4 instead of 1");
}

static void a_command_is_measured_by_perfs_names(G_GNUC_UNUSED void **state)
{
    g_autoptr(stage) scene = stage_new();
    scene->has_schedule = false;
    play(scene,
         WORK(.ms = 1, .args = "{\"task-clock\":1e6,\"user_time_ns\":1e6,\"in_bytes\":1024}"),
         WORK(.ms = 20, .args = "{\"task-clock\":3e6,\"user_time_ns\":3e6,\"in_bytes\":4096}"));
    assert_answer(stage_engine(scene), CAUSES, "'waiting','b','work',NULL,6");
    assert_says(scene, ALL_WORDS, "3.00 ms running, 17.0 ms off the CPU");
    assert_says(scene, ALL_WORDS, "'user_time_ns' of 'work' is about 3.00 ms instead of 1.00 ms");
    assert_says(scene, ALL_WORDS, "'in_bytes' of 'work' is about 4.00 KiB instead of 1.00 KiB");
}

static void a_long_id_is_short_in_words_and_whole_as_the_subject(G_GNUC_UNUSED void **state)
{
    g_autoptr(stage) scene = stage_new();
    g_autofree char *id = g_strnfill(64, 'e');
    play(scene, WORK(.ms = 1), WORK(.ms = 20, .does = PREEMPTED_BY, .what = id));
    assert_answer(stage_engine(scene), "SELECT length(subject) FROM why('request') WHERE rank",
                  "64");
    assert_says(scene, ALL_WORDS, "preempted by eeeeeeeeeeee: 6 of 90");
    assert_says(scene, ALL_WORDS, "went to eeeeeeeeeeee (");
}

static void two_faults_are_ranked_by_their_time(G_GNUC_UNUSED void **state)
{
    g_autoptr(stage) scene = stage_new();
    for (int i = 0; i < 90; i++) {
        PLAY(scene, 'a' + i % 3, {.span = "parse", .ms = i % 15 == 0 ? 11 : 1},
             WORK(.ms = i % 15 == 2 ? 31 : 1, .does = BLOCKS_ON, .what = "lock"));
    }
    assert_answer(stage_engine(scene),
                  "SELECT rank, cause, host, extra_ns, round(share, 3), slow_ns, typical_ns"
                  " FROM why('request') WHERE rank",
                  "1,'lock','c',180000000,0.75,32000000,2000000; "
                  "2,'more work','a',60000000,0.25,12000000,2000000");
}

static void a_cause_on_every_host_blames_none(G_GNUC_UNUSED void **state)
{
    g_autoptr(stage) scene = stage_new();
    for (int i = 0; i < 90; i++) {
        PLAY(scene, 'a' + i % 3, PARSE, WORK(.ms = i % 10 == 0 ? 20 : 1));
    }
    assert_answer(stage_engine(scene), CAUSES, "'more work',NULL,'work',NULL,9");
    assert_says(scene, ALL_WORDS, "'work' on all 3 hosts");
}

static void one_capture_speaks_for_the_spans_that_it_missed(G_GNUC_UNUSED void **state)
{
    g_autoptr(stage) scene = stage_new();
    for (int i = 0; i < 90; i++) {
        scene->has_schedule = i < 20 || i > 85;
        PLAY(scene, 'a' + i % 3, PARSE,
             i % 15 == 1 ? WORK(.ms = 20, .does = PREEMPTED_BY, .what = "gzip") : WORK(.ms = 1));
    }
    assert_answer(stage_engine(scene), CAUSES, "'preempted','b','work','gzip',6");
    assert_says(scene, ALL_WORDS, "The schedule is missing for 67% of them");
}

static void a_wait_is_put_down_to_the_peer_that_was_late(G_GNUC_UNUSED void **state)
{
    g_autoptr(stage) scene = stage_new();
    for (int round = 0; round < 30; round++) {
        int64_t start = scene->now;
        double late = round % 6 == 0 ? 20 : 0;
        for (int host = 'a'; host <= 'c'; host++) {
            scene->now = start;
            PLAY(scene, (char)host, WORK(.ms = 1 + (host == 'b' ? late : 0)),
                 {.span = "barrier",
                  .ms = 1 + (host == 'b' ? 0 : late),
                  .does = BLOCKS_ON,
                  .what = "network"});
        }
    }
    assert_answer(stage_engine(scene), CAUSES, "'more work','b','work',NULL,15");
    assert_says(scene, ALL_WORDS, "and 1 more, to judge by waits that match it in time");
}

static void the_kernels_time_for_io_counts_as_disk(G_GNUC_UNUSED void **state)
{
    g_autoptr(stage) scene = stage_new();
    for (int i = 0; i < 60; i++) {
        PLAY(scene, 'a', WORK(.ms = i % 6 == 0 ? 13 : 1),
             WORK(.ms = i % 6 == 0 ? 5 : 1, .does = BLOCKS_ON, .what = "disk", .call = "fsync"));
    }
    assert_answer(stage_engine(scene), CAUSES, "'disk','a','work','fsync',10");
}

static void arguments_that_differ_are_evidence(G_GNUC_UNUSED void **state)
{
    g_autoptr(stage) scene = stage_new();
    play(scene, WORK(.ms = 1, .args = "{\"port\":80,\"rows\":10,\"tenant\":\"ann\"}"),
         WORK(.ms = 20, .args = "{\"port\":80,\"rows\":200,\"tenant\":\"b'\\nob\"}"));
    assert_says(scene, ALL_WORDS, "'rows' of 'work' is about 200 instead of 10.");
    assert_says(scene, ALL_WORDS, "'tenant' of 'work' is b' ob in 100% of them, and in none");
    assert_answer(stage_engine(scene),
                  "SELECT count(*) FROM why('request') WHERE evidence LIKE '%port%'", "0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_schedule_tells_each_cause),
        cmocka_unit_test(a_cpu_with_no_row_in_a_partial_schedule_is_not_idle),
        cmocka_unit_test(slight_throttling_is_a_cause_only_if_unusual),
        cmocka_unit_test(measures_tell_causes_with_no_schedule),
        cmocka_unit_test(instructions_tell_more_work_from_a_slower_cpu),
        cmocka_unit_test(bare_spans_give_the_place_and_what_to_switch_on),
        cmocka_unit_test(many_calls_are_more_work_whatever_each_waits_for),
        cmocka_unit_test(more_calls_are_told_whatever_the_cause),
        cmocka_unit_test(a_command_is_measured_by_perfs_names),
        cmocka_unit_test(a_long_id_is_short_in_words_and_whole_as_the_subject),
        cmocka_unit_test(two_faults_are_ranked_by_their_time),
        cmocka_unit_test(a_cause_on_every_host_blames_none),
        cmocka_unit_test(one_capture_speaks_for_the_spans_that_it_missed),
        cmocka_unit_test(a_wait_is_put_down_to_the_peer_that_was_late),
        cmocka_unit_test(the_kernels_time_for_io_counts_as_disk),
        cmocka_unit_test(arguments_that_differ_are_evidence),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
