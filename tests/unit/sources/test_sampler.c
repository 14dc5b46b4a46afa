/* Tiles that come and go, exclusions, the cap, failures and the status. */
#include "tests/unit/sources/rig.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

enum {
    NET_STREAMS = 16
};

/* `names` are parted by spaces. */
static void feed_interfaces(test_rig *rig, const char *names)
{
    g_auto(GStrv) list = g_strsplit(names, " ", -1);
    g_autofree char *rows = g_strjoinv(": 1 2\n", list);
    rig_feed(rig, "proc/net/dev", "%s: 1 2\n", rows);
}

static void an_offline_cpu_ends_its_series_and_returns_as_a_baseline(void **state)
{
    test_rig *rig = *state;
    rig_start(rig, "cpu", NULL);
    rig_feed(rig, "proc/stat", "cpu 3\ncpu0 1\ncpu2 1\ncpu130 1\n");
    assert_tiles(rig, "0,2,130");
    rig_feed(rig, "proc/stat", "cpu 5\ncpu0 2\ncpu130 3\n");
    assert_tiles(rig, "0,130");
    assert_int_equal(rig_value(rig, "130", "user"), 30 * TMK_MS);
    assert_status(rig, "ok", "");
    rig_feed(rig, "proc/stat", "cpu 9\ncpu0 3\ncpu2 2\ncpu130 4\n");
    assert_int_equal(rig_flags(rig, "2"), TMK_TILE_BASELINE);
    assert_int_equal(rig_flags(rig, "0") | rig_flags(rig, "130"), 0);
}

static void the_layout_is_kept_while_the_kept_tiles_are(void **state)
{
    test_rig *rig = *state;
    rig_start(rig, "net", NULL);
    rig_feed(rig, "proc/net/dev", "lo: 1\neth0: 2\n");
    g_autoptr(tmk_layout) first = tmk_layout_ref(rig->frame->layout);
    rig_feed(rig, "proc/net/dev", "veth1: 9\neth0: 4\nlo: 3\neth0: 99\n");
    assert_ptr_equal(rig->frame->layout, first);
    assert_int_equal(rig_value(rig, "lo", "rx_bytes"), 3);
    assert_int_equal(rig_value(rig, "eth0", "rx_bytes"), 4);
}

static void containers_links_are_left_out_unless_the_user_chooses(void **state)
{
    test_rig *rig = *state;
    const struct {
        tmk_source_settings settings;
        const char *tiles;
    } cases[] = {
        {{0}, "lo,eth0"},
        {{.exclude = LIST("lo")}, "eth0,veth12"},
        {{.exclude = (const char *const[]){NULL}}, "lo,eth0,veth12"},
        {{.include = LIST("veth*", "lo")}, "lo,veth12"},
        {{.include = LIST("*eth*"), .exclude = LIST("eth?")}, "veth12"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        rig_start(rig, "net", &cases[i].settings);
        feed_interfaces(rig, "lo eth0 veth12");
        assert_tiles(rig, cases[i].tiles);
    }
}

static void a_source_with_no_tiles_says_why(void **state)
{
    test_rig *rig = *state;
    rig_start(rig, "net", NULL);
    feed_interfaces(rig, "veth0");
    assert_null(rig->frame);
    assert_status(rig, "partial", "every tile is excluded, such as 'veth0'");
}

static void the_cap_keeps_old_series_counts_the_rest_and_frees_dead_ones(void **state)
{
    test_rig *rig = *state;
    rig_start(rig, "net", &(tmk_source_settings){.max_series = (size_t)2 * NET_STREAMS});
    feed_interfaces(rig, "a b");
    feed_interfaces(rig, "x y veth0 z a b");
    assert_tiles(rig, "a,b");
    assert_int_equal(tmk_sampler_status(rig->sampler)->refused_series, 3 * NET_STREAMS);
    assert_status(rig, "partial", "48 series are over the cap");
    feed_interfaces(rig, "x b");
    feed_interfaces(rig, "x b");
    assert_tiles(rig, "x,b");
    assert_int_equal(rig_flags(rig, "x"), TMK_TILE_BASELINE);
    assert_int_equal(tmk_sampler_status(rig->sampler)->refused_series, 0);
    assert_status(rig, "ok", "");
}

static void under_random_churn_frames_hold_just_the_tiles_listed(void **state)
{
    test_rig *rig = *state;
    g_autoptr(GRand) random = g_rand_new_with_seed(24);
    rig_start(rig, "cpu", NULL);
    uint32_t before = 0;
    for (int round = 1; round <= 200; round++) {
        uint32_t listed = g_rand_int(random) | 1;
        g_autoptr(GString) text = g_string_new(NULL);
        for (int i = 0; i < 32; i++) {
            int cpu = (i * 7 + round) % 32;
            g_string_append_printf(text, listed >> cpu & 1 ? "cpu%d %d\n" : "x%d %d\n", cpu,
                                   round + cpu);
        }
        rig_feed(rig, "proc/stat", "%s", text->str);
        assert_int_equal(rig->frame->layout->tile_count, __builtin_popcount(listed));
        for (int cpu = 0; cpu < 32; cpu++) {
            g_autofree char *tile = g_strdup_printf("%d", cpu);
            if (listed >> cpu & 1) {
                assert_int_equal(rig_value(rig, tile, "user"), 10 * TMK_MS * (round + cpu));
                assert_int_equal(rig_flags(rig, tile), before >> cpu & 1 ? 0 : TMK_TILE_BASELINE);
            }
        }
        before = listed;
    }
}

static void names_are_bytes_and_long_ones_stay_distinct(void **state)
{
    test_rig *rig = *state;
    g_autofree char *stem = g_strnfill(300, 'n');
    rig_start(rig, "net", NULL);
    rig_feed(rig, "proc/net/dev", "\xe2\x82\x1b[: 1\n%sa: 2\n%sb: 3\n", stem, stem);
    assert_int_equal(rig_value(rig, "\xe2\x82\x1b[", "rx_bytes"), 1);
    assert_int_equal(rig->frame->layout->tile_count, 3);
    rig_read(rig);
    assert_int_equal(rig_flags(rig, rig->frame->layout->tiles[2]), 0);
}

static void one_failed_read_costs_one_frame_and_no_increase(void **state)
{
    test_rig *rig = *state;
    rig_start(rig, "vm", NULL);
    rig_feed(rig, "proc/vmstat", "pgfault 10\n");
    assert_null(rig_feed(rig, "proc/vmstat", "garbage"));
    assert_status(rig, "failing", "none of the expected counters");
    rig_write(rig, "proc/vmstat", "pgfault 30\n");
    rig->frame = tmk_sampler_read(rig->sampler, rig->now_ns + 10 * TMK_MS);
    assert_int_equal(rig_value(rig, "", "faults"), 30);
    assert_int_equal(rig_flags(rig, ""), 0);
    assert_status(rig, "ok", "");
}

static int attempts;
static bool mended;

static bool open_flaky(G_GNUC_UNUSED tmk_source_context *context, GError **error)
{
    attempts++;
    return mended || tmk_fail(error, TMK_PERMISSION_DENIED, "not allowed: \xff");
}

static bool read_flaky(G_GNUC_UNUSED tmk_source_context *context, tmk_reading *reading,
                       G_GNUC_UNUSED GError **error)
{
    tmk_tile_set(tmk_reading_tile(reading, "", 0), 0, 7);
    return true;
}

static void a_source_that_keeps_failing_is_retried_ever_more_seldom_until_it_works(void **state)
{
    test_rig *rig = *state;
    static const tmk_field fields[] = {{.stream = {.name = "level"}}};
    static const tmk_source flaky = {.name = "flaky",
                                     .fields = fields,
                                     .field_count = 1,
                                     .open = open_flaky,
                                     .read = read_flaky};
    rig->sampler = tmk_sampler_new(&flaky, rig->host, NULL);
    for (int second = 0; second < 3600; second++) {
        assert_null(rig_read(rig));
    }
    assert_in_range(attempts, 60, 75);
    assert_status(rig, "unavailable", "not allowed: \xef\xbf\xbd");
    assert_int_equal(tmk_sampler_status(rig->sampler)->changes, 1);
    mended = true;
    for (int second = 0; second < 60; second++) {
        rig_read(rig);
    }
    assert_int_equal(rig_value(rig, "", "level"), 7);
    assert_int_equal(tmk_sampler_status(rig->sampler)->changes, 2);
}

static void on_an_empty_root_each_system_source_is_unavailable_with_a_reason(void **state)
{
    test_rig *rig = *state;
    const char *const *names = LIST("cpu", "memory", "vm", "disk", "net", "tcp", "udp", "ip",
                                    "load", "pressure", "interrupts", "softirqs", "filesystems");
    for (; *names != NULL; names++) {
        rig_start(rig, *names, NULL);
        assert_null(rig_read(rig));
        assert_status(rig, "unavailable", rig->root);
    }
}

static void assert_unit_fits_name(const tmk_stream *stream)
{
    static const char *const endings[][2] = {
        {"_bytes", "bytes"}, {"_time", "ns"}, {"_ts", "timestamp"}, {"energy", "joules"}};
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
        if (g_str_has_suffix(stream->name, endings[i][0])) {
            assert_string_equal(stream->unit, endings[i][1]);
        }
    }
}

static void every_listed_source_describes_itself(G_GNUC_UNUSED void **state)
{
    for (const tmk_source *const *source = tmk_sources; *source != NULL; source++) {
        assert_ptr_equal(tmk_source_find((*source)->name), *source);
        assert_non_null((*source)->help);
        for (size_t i = 0; i < (*source)->field_count; i++) {
            const tmk_stream *stream = &(*source)->fields[i].stream;
            assert_non_null(stream->help);
            assert_unit_fits_name(stream);
        }
    }
    assert_ptr_equal(tmk_source_find("FileSystem"), tmk_source_find("filesystems"));
    assert_null(tmk_source_find("cpus"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(an_offline_cpu_ends_its_series_and_returns_as_a_baseline),
        rig_test(the_layout_is_kept_while_the_kept_tiles_are),
        rig_test(containers_links_are_left_out_unless_the_user_chooses),
        rig_test(a_source_with_no_tiles_says_why),
        rig_test(the_cap_keeps_old_series_counts_the_rest_and_frees_dead_ones),
        rig_test(under_random_churn_frames_hold_just_the_tiles_listed),
        rig_test(names_are_bytes_and_long_ones_stay_distinct),
        rig_test(one_failed_read_costs_one_frame_and_no_increase),
        rig_test(a_source_that_keeps_failing_is_retried_ever_more_seldom_until_it_works),
        rig_test(on_an_empty_root_each_system_source_is_unavailable_with_a_reason),
        rig_test(every_listed_source_describes_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
