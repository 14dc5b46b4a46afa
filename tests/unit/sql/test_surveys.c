/* `outliers`, `changes` and `compare` find what is planted in a store, and nothing in noise. */
#include "schema/frame.h"
#include "tests/unit/sql/answer.h"
#include "tests/unit/sql/synthetic_fleet.h"
#include "tests/unit/unit.h"

#include <math.h>

#define SECONDS(count) "(1699999200 + " G_STRINGIFY(count) ") * 1000000000"
#define FOUND " WHERE rank IS NOT NULL"

enum {
    SEEDS = 20
};

static bool finds_any(const synthetic_store *made, const char *call)
{
    g_autofree char *sql = g_strconcat("SELECT summary FROM ", call, FOUND, NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(sql_answer) answer = answer_from_engine(made->engine, sql, &error);
    assert_no_error(error);
    return answer_rows(answer) > 0;
}

/* Half of the seeds are minutes at a second, and half are days at 15 minutes. */
static void noise_trends_and_cycles_are_quiet(void **state G_GNUC_UNUSED)
{
    int outliers = 0;
    int changes = 0;
    int labels = 0;
    for (uint32_t seed = 0; seed < SEEDS; seed++) {
        bool of_days = seed % 2 == 1;
        g_autoptr(synthetic_store) made = synthetic_store_new(
            &(synthetic_fleet){.seed = seed,
                               .hosts = 200,
                               .counters = 5,
                               .samples = 200,
                               .interval_ns = of_days ? 15 * TMK_MINUTE : TMK_SECOND,
                               .shape = SHAPE_EACH,
                               .spread = seed / 2 % SPREADS});
        outliers += finds_any(made, "outliers()");
        changes += finds_any(made, of_days ? "changes(NULL, " SECONDS(126000) ")"
                                           : "changes(NULL, " SECONDS(140) ")");
        labels += finds_any(made, "compare(NULL, NULL, NULL, NULL, 'half=0', 'half=1')");
    }
    assert_in_range(outliers, 0, 1);
    assert_in_range(changes, 0, 1);
    assert_in_range(labels, 0, 1);
}

static void the_odd_host_among_200_is_found(void **state G_GNUC_UNUSED)
{
    for (int counter = 0; counter < 4; counter++) {
        g_autoptr(synthetic_store) made = synthetic_store_new(&(synthetic_fleet){
            .seed = counter,
            .hosts = 200,
            .counters = 4,
            .samples = 60,
            .shape = SHAPE_DAILY,
            .spread = SPREAD_NORMAL,
            .plant = {.hosts = 1, .counter = counter, .size = counter < 2 ? 900 : -700}});
        g_autofree char *expected = g_strdup_printf("'host-0','sim.c%d',199", counter);
        assert_answer(made->engine, "SELECT host, name, peers FROM outliers()" FOUND, expected);
    }
}

static void odd_hosts_do_not_hide_each_other(void **state G_GNUC_UNUSED)
{
    g_autoptr(synthetic_store) made = synthetic_store_new(&(synthetic_fleet){
        .hosts = 100, .counters = 2, .samples = 30, .plant = {.hosts = 10, .size = 300}});
    assert_answer(made->engine, "SELECT count(*), max(host), max(peers) FROM outliers()" FOUND,
                  "10,'host-9',90");
    assert_answer(made->engine,
                  "SELECT count(*), max(peers) FROM outliers() WHERE within = 'half' AND rank",
                  "10,45");
    assert_refused(made->engine, "SELECT * FROM outliers() WHERE within = 'halv'",
                   "did you mean 'half'");
    assert_refused(made->engine, "SELECT * FROM outliers('sim.cc0')", "did you mean 'sim.c0'");
}

static void three_hosts_are_enough_and_two_are_not(void **state G_GNUC_UNUSED)
{
    g_autoptr(synthetic_store) made = synthetic_store_new(&(synthetic_fleet){
        .hosts = 3, .counters = 100, .samples = 60, .plant = {.hosts = 1, .size = 400}});
    assert_answer(made->engine, "SELECT host, name, p FROM outliers()" FOUND,
                  "'host-0','sim.c0',NULL");
    assert_answer(made->engine, "SELECT kind FROM outliers(NULL, NULL, NULL, 'host-[01]')",
                  "'verdict'; 'note'");
}

static void one_tile_is_named(void **state G_GNUC_UNUSED)
{
    g_autoptr(synthetic_store) made = synthetic_store_new(
        &(synthetic_fleet){.hosts = 4,
                           .counters = 2,
                           .tiles = 8,
                           .samples = 120,
                           .plant = {.hosts = 1, .counter = 1, .sample = 60, .size = 1000}});
    assert_answer(made->engine,
                  "SELECT host, name, tile, peers FROM outliers() WHERE group_by = 'tile' AND rank",
                  "'host-0','sim.c1','eth0',31");
    assert_answer(
        made->engine,
        "SELECT host, tile, unit, round(change, 1) FROM changes('sim', " SECONDS(60) ")" FOUND,
        "'host-0','eth0','/s',1");
}

static void the_step_among_1000_series_is_found_in_each_shape(void **state G_GNUC_UNUSED)
{
    for (int shape = 0; shape < SHAPES; shape++) {
        g_autoptr(synthetic_store) made = synthetic_store_new(&(synthetic_fleet){
            .seed = shape,
            .hosts = 25,
            .counters = 40,
            .samples = 240,
            .shape = SHAPE_EACH,
            .plant = {.hosts = 1, .counter = 0, .sample = 180, .size = shape % 3 ? 240 : -240}});
        assert_answer(made->engine,
                      "SELECT host, name, changed_hosts FROM changes(NULL, " SECONDS(180) ")" FOUND,
                      "'host-0','sim.c0',1");
    }
}

static void a_change_of_the_fleet_is_one_row(void **state G_GNUC_UNUSED)
{
    static const double sizes[] = {200, 20}; /* The second is lost in each host's noise. */
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        g_autoptr(synthetic_store) made = synthetic_store_new(
            &(synthetic_fleet){.hosts = 200,
                               .counters = 2,
                               .samples = 120,
                               .plant = {.hosts = 200, .sample = 60, .size = sizes[i]}});
        assert_answer(
            made->engine,
            "SELECT name, changed_hosts, tested_hosts FROM changes(NULL, " SECONDS(60) ")" FOUND,
            "'sim.c0',200,200");
    }
}

static void a_step_counts_near_the_time_and_not_far_from_it(void **state G_GNUC_UNUSED)
{
    g_autoptr(synthetic_store) made =
        synthetic_store_new(&(synthetic_fleet){.hosts = 1,
                                               .counters = 4,
                                               .samples = 1800,
                                               .plant = {.hosts = 1, .sample = 900, .size = 200}});
    assert_true(finds_any(made, "changes(NULL, " SECONDS(840) ")"));
    assert_true(finds_any(made, "changes(NULL, " SECONDS(915) ")"));
    assert_false(finds_any(made, "changes(NULL, " SECONDS(500) ")"));
    assert_false(finds_any(made, "changes(NULL, " SECONDS(1300) ")"));
    assert_refused(made->engine, "SELECT * FROM changes(NULL, " SECONDS(1801) ")",
                   "too little data");
    assert_refused(made->engine, "SELECT * FROM changes(NULL, -9223372036854775807)",
                   "too little data");
    assert_true(finds_any(made, "changes(NULL, " SECONDS(900) ", 9223372036854775807)"));
    assert_refused(made->engine, "SELECT * FROM changes(NULL, " SECONDS(900) ", 1)",
                   "too little data");
}

static void rollups_answer_when_the_samples_are_gone(void **state G_GNUC_UNUSED)
{
    g_autoptr(synthetic_store) made = synthetic_store_new(
        &(synthetic_fleet){.hosts = 3,
                           .counters = 2,
                           .samples = 1440,
                           .interval_ns = 10 * TMK_SECOND,
                           .plant = {.hosts = 1, .counter = 1, .sample = 900, .size = 500}});
    made->store->settings.keep_samples_ns = TMK_HOUR;
    scratch_store_reopen(made->store);
    for (int hour = 0; hour < 12; hour++) {
        scratch_store_wait(made->store, TMK_HOUR);
    }
    assert_answer(made->engine, "SELECT count(*) FROM samples", "0");
    assert_answer(made->engine,
                  "SELECT host, name, round(change, 1) FROM changes(NULL, " SECONDS(9000) ")" FOUND,
                  "'host-0','sim.c1',0.5");
    assert_answer(made->engine, "SELECT host, name, round(change, 1) FROM outliers()" FOUND,
                  "'host-0','sim.c1',0.5");
}

static void the_interval_holds_the_planted_change(void **state G_GNUC_UNUSED)
{
    g_autoptr(synthetic_store) labels = synthetic_store_new(
        &(synthetic_fleet){.hosts = 40,
                           .counters = 8,
                           .samples = 60,
                           .spread = SPREAD_NORMAL,
                           .plant = {.hosts = 40, .size = 150, .every_other = true}});
    assert_answer(labels->engine,
                  "SELECT name, b_hosts, 0.15 BETWEEN change_low AND change_high, change_low > 0"
                  " FROM compare(NULL, NULL, NULL, NULL, 'half=0', 'half=1')" FOUND,
                  "'sim.c0',20,1,1");
    assert_refused(labels->engine,
                   "SELECT * FROM compare(NULL, NULL, NULL, NULL, 'half=0', 'half=2')",
                   "none of these hosts has half=2");
    assert_refused(labels->engine, "SELECT * FROM compare(NULL, 0, 5, NULL, 'half=0', 'half=1')",
                   "nothing to compare");

    g_autoptr(synthetic_store) ranges = synthetic_store_new(
        &(synthetic_fleet){.hosts = 1,
                           .counters = 80,
                           .samples = 1200,
                           .shape = SHAPE_CORRELATED,
                           .plant = {.hosts = 1, .counter = 1, .sample = 600, .size = 50}});
    assert_answer(
        ranges->engine,
        "SELECT name, 0.05 BETWEEN change_low AND change_high FROM compare(NULL, 0, " SECONDS(
            600) ", NULL, NULL, NULL, " SECONDS(600) ")" FOUND,
        "'sim.c1',1");
}

/* For four minutes, ten a second of each name. After two, `steady` stays as it is. */
static void add_spans(scratch_store *store, const char *host, double slowdown, GRand *random)
{
    g_autoptr(tmk_timeline) block = tmk_timeline_new();
    for (int i = 0; i < 2400 * 3; i++) {
        bool is_after = i >= 1200 * 3;
        const char *names[] = {"steady", "commit", is_after ? "new" : "old"};
        double dur =
            1e6 * exp(synthetic_normal(random) / 2) * (is_after && i % 3 == 1 ? slowdown : 1);
        int64_t ts = SYNTHETIC_START + (int64_t)((i + g_rand_double(random)) * 1e9 / 30);
        tmk_timeline_add(block, TMK_SPANS,
                         &(tmk_span_record){.id = i + 1,
                                            .ts = ts,
                                            .dur = llround(dur),
                                            .name = tmk_timeline_intern(block, names[i % 3])});
    }
    scratch_store_add_block(store, host, 1, block);
}

/* As when agents that share a kernel all see one process. */
static void one_span_seen_by_many_hosts_proves_nothing(void **state G_GNUC_UNUSED)
{
    g_autoptr(synthetic_store) made = synthetic_store_new(&(synthetic_fleet){.counters = 1});
    g_autoptr(tmk_timeline) block = tmk_timeline_new();
    for (int64_t i = 0; i < 2; i++) {
        tmk_timeline_add(block, TMK_SPANS,
                         &(tmk_span_record){.id = i + 1,
                                            .ts = SYNTHETIC_START + i * TMK_MINUTE,
                                            .dur = 1000 + 500 * i,
                                            .name = tmk_timeline_intern(block, "rm")});
    }
    for (char host[] = "a"; host[0] <= 'f'; host[0]++) {
        scratch_store_add_block(made->store, host, 1, block);
    }
    assert_false(
        finds_any(made, "compare(NULL, 0, " SECONDS(30) ", NULL, NULL, NULL, " SECONDS(30) ")"));
}

static void spans_slow_down_appear_and_vanish(void **state G_GNUC_UNUSED)
{
    g_autoptr(synthetic_store) made = synthetic_store_new(&(synthetic_fleet){.counters = 1});
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    add_spans(made->store, "a", 1, random);
    add_spans(made->store, "b", 3, random);
    add_spans(made->store, "c", 1, random);
    assert_answer(made->engine,
                  "SELECT name, measure, changed_hosts, round(change) FROM changes(NULL, " SECONDS(
                      120) ")"
                           " WHERE kind = 'change' ORDER BY name",
                  "'commit','median',1,2; 'new','frequency',3,NULL; 'old','frequency',3,-1");
    assert_answer(made->engine,
                  "SELECT kind, host, name FROM outliers(NULL, " SECONDS(120) ")" FOUND,
                  "'outlier','b','commit'; 'related','b','commit'");
    assert_answer(made->engine,
                  "SELECT name, 2 BETWEEN change_low AND change_high FROM compare(NULL, " SECONDS(
                      120) ", NULL, NULL, 'host=a', 'host=b') WHERE kind = 'difference'",
                  "'commit',1");
}

/* For four minutes each host runs processes `sort` and `tar`, which slow down half-way on a. Only
 * b has spans `sort`, and they stay as they are. */
static void processes_count_only_if_no_other_span_has_their_name(void **state G_GNUC_UNUSED)
{
    g_autoptr(synthetic_store) made = synthetic_store_new(&(synthetic_fleet){.counters = 1});
    for (char host[] = "a"; host[0] <= 'd'; host[0]++) {
        g_autoptr(tmk_timeline) block = tmk_timeline_new();
        for (int64_t i = 0; i < 720; i++) {
            bool is_process = i % 3 < 2;
            bool is_slow = host[0] == 'a' && i >= 360;
            tmk_span_record span = {.id = host[0] * 1000 + i,
                                    .ts = SYNTHETIC_START + i / 3 * TMK_SECOND,
                                    .dur = is_process ? (is_slow ? 900 : 100) * TMK_MS : TMK_MS,
                                    .kind = is_process ? TMK_SPAN_PROCESS : TMK_SPAN_SYNC,
                                    .name = tmk_timeline_intern(block, i % 3 ? "sort" : "tar")};
            if (is_process || host[0] == 'b') {
                tmk_timeline_add(block, TMK_SPANS, &span);
            }
        }
        scratch_store_add_block(made->store, host, 1, block);
    }
    assert_answer(made->engine,
                  "SELECT DISTINCT host, name FROM outliers(NULL, " SECONDS(120) ")" FOUND,
                  "'a','tar'");
    assert_answer(made->engine,
                  "SELECT DISTINCT host, name FROM changes(NULL, " SECONDS(120) ")" FOUND,
                  "'a','tar'");
    assert_answer(made->engine,
                  "SELECT a, b FROM compare('sort', 0, " SECONDS(
                      120) ", NULL, NULL, NULL, " SECONDS(120) ") WHERE measure = 'mean'",
                  "1000000,1000000");
}

/* Over 100 seconds, the host a counts nothing and the others count evenly. */
static void a_few_events_make_no_outlier(void **state G_GNUC_UNUSED)
{
    static const tmk_stream streams[] = {{.name = "few", .kind = TMK_CUMULATIVE},
                                         {.name = "many", .kind = TMK_CUMULATIVE}};
    g_autoptr(scratch_store) store = scratch_store_new();
    g_autoptr(tmk_space) space = tmk_space_new("irq", "", "", streams, 2, NULL);
    g_autoptr(tmk_layout) layout = tmk_layout_new(space, (const char *[]){""}, 1, NULL);
    g_autoptr(GBytes) packed = tmk_layout_pack(layout);
    scratch_store_add_layout(store, packed);
    for (char host[] = "a"; host[0] <= 'c'; host[0]++) {
        g_autoptr(tmk_frame_writer) writer = tmk_frame_writer_new();
        g_autoptr(tmk_frame) frame = tmk_frame_new(layout);
        for (int64_t second = 0; second <= 100; second++) {
            int64_t total = host[0] == 'a' ? 0 : second;
            frame->ts = SYNTHETIC_START + second * TMK_SECOND;
            tmk_frame_set(frame, 0, 0, (tmk_cell){.integer = total / 12});
            tmk_frame_set(frame, 0, 1, (tmk_cell){.integer = total});
            tmk_frame_writer_add(writer, frame);
        }
        g_autoptr(GBytes) frames = tmk_frame_writer_finish(writer, NULL);
        scratch_store_add_frames(store, host, 1, frames, NULL);
    }
    g_autoptr(tmk_engine) engine = tmk_engine_open(store->path, NULL);
    assert_answer(engine, "SELECT host, name FROM outliers()" FOUND, "'a','irq.many'");
}

/* All share a spike in the last tenth, in which the host a is read a hundred times as often. */
static void a_spell_of_fast_sampling_makes_no_outlier(void **state G_GNUC_UNUSED)
{
    static const tmk_stream stream = {.name = "level", .kind = TMK_GAUGE};
    g_autoptr(scratch_store) store = scratch_store_new();
    g_autoptr(tmk_space) space = tmk_space_new("load", "", "", &stream, 1, NULL);
    g_autoptr(tmk_layout) layout = tmk_layout_new(space, (const char *[]){""}, 1, NULL);
    g_autoptr(GBytes) packed = tmk_layout_pack(layout);
    scratch_store_add_layout(store, packed);
    for (char host[] = "a"; host[0] <= 'e'; host[0]++) {
        g_autoptr(tmk_frame_writer) writer = tmk_frame_writer_new();
        g_autoptr(tmk_frame) frame = tmk_frame_new(layout);
        for (int64_t ms = 0; ms < 600000; ms += host[0] == 'a' && ms >= 540000 ? 10 : 1000) {
            frame->ts = SYNTHETIC_START + ms * TMK_MS;
            tmk_frame_set(frame, 0, 0, (tmk_cell){.integer = ms >= 540000 ? 100 : 10});
            tmk_frame_writer_add(writer, frame);
        }
        g_autoptr(GBytes) frames = tmk_frame_writer_finish(writer, NULL);
        scratch_store_add_frames(store, host, 1, frames, NULL);
    }
    g_autoptr(tmk_engine) engine = tmk_engine_open(store->path, NULL);
    assert_answer(engine, "SELECT count(*) FROM outliers()" FOUND, "0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(noise_trends_and_cycles_are_quiet),
        cmocka_unit_test(the_odd_host_among_200_is_found),
        cmocka_unit_test(odd_hosts_do_not_hide_each_other),
        cmocka_unit_test(three_hosts_are_enough_and_two_are_not),
        cmocka_unit_test(one_tile_is_named),
        cmocka_unit_test(the_step_among_1000_series_is_found_in_each_shape),
        cmocka_unit_test(a_change_of_the_fleet_is_one_row),
        cmocka_unit_test(a_step_counts_near_the_time_and_not_far_from_it),
        cmocka_unit_test(rollups_answer_when_the_samples_are_gone),
        cmocka_unit_test(the_interval_holds_the_planted_change),
        cmocka_unit_test(one_span_seen_by_many_hosts_proves_nothing),
        cmocka_unit_test(spans_slow_down_appear_and_vanish),
        cmocka_unit_test(processes_count_only_if_no_other_span_has_their_name),
        cmocka_unit_test(a_few_events_make_no_outlier),
        cmocka_unit_test(a_spell_of_fast_sampling_makes_no_outlier),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
