#include "tests/unit/sources/rig.h"

#include <malloc.h>

#define V2 "sys/fs/cgroup"

static void mount_v2(test_rig *rig)
{
    rig_write(rig, "proc/1/mountinfo",
              "30 1 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 none rw\n");
    rig_write(rig, V2 "/cpu.stat", "usage_usec 1\n");
}

static void put(test_rig *rig, const char *cgroup, const char *file, const char *text)
{
    g_autofree char *path = g_strdup_printf(V2 "/%s/%s", cgroup, file);
    rig_write(rig, path, "%s", text);
}

static void put_numbered(test_rig *rig, int number, const char *file, const char *format, int value)
{
    g_autofree char *name = g_strdup_printf("%d", number);
    g_autofree char *digits = g_strdup_printf("%d", value);
    g_autoptr(GString) text = g_string_new(format);
    g_string_replace(text, "#", digits, 0);
    put(rig, name, file, text->str);
}

static void every_file_is_read_in_its_unit(void **state)
{
    test_rig *rig = *state;
    mount_v2(rig);
    put(rig, "a b/c", "cpu.stat",
        "usage_usec 900\nuser_usec 700\nsystem_usec 200\nnr_periods 9\nnr_throttled 4\n"
        "throttled_usec 50\n");
    put(rig, "a b/c", "memory.current", "4096\n");
    put(rig, "a b/c", "memory.max", "8192\n");
    put(rig, "a b", "memory.max", "max\n");
    put(rig, "a b/c", "memory.stat", "anon 11\nanon_thp 12\npgfault 13\npgmajfault 14\n");
    put(rig, "a b/c", "memory.events", "low 1\nhigh 2\nmax 3\noom 4\noom_kill 5\n");
    put(rig, "a b/c", "io.stat",
        "8:0 rbytes=10 wbytes=20 rios=1 wios=2 dbytes=7 dios=7\n8:16 rbytes=100 wbytes=200 rios=30 "
        "wios=40\n");
    put(rig, "a b/c", "cpu.pressure", "some avg10=0.00 total=21\nfull avg10=0.00 total=1\n");
    put(rig, "a b/c", "memory.pressure", "some avg10=0.00 total=22\n");
    put(rig, "a b/c", "io.pressure", "some avg10=0.00 total=23\n");
    put(rig, "a b/c", "pids.current", "6\n");
    put(rig, "boot.mount", "cpu.stat", "usage_usec 1\n");
    rig_start(rig, "cgroup", NULL);
    rig_read(rig);
    assert_tiles(rig, "/,/a b,/a b/c");
    static const struct {
        const char *stream;
        int64_t value;
    } expected[] = {
        {"cpu_time", 900000},
        {"system_time", 200000},
        {"periods", 9},
        {"throttled_periods", 4},
        {"throttled_time", 50000},
        {"memory", 4096},
        {"memory_limit", 8192},
        {"memory_anon", 11},
        {"major_faults", 14},
        {"memory_throttles", 2},
        {"oom_kills", 5},
        {"read_bytes", 110},
        {"write_bytes", 220},
        {"reads", 31},
        {"writes", 42},
        {"cpu_pressure", 21000},
        {"memory_pressure", 22000},
        {"io_pressure", 23000},
        {"tasks", 6},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++) {
        assert_int_equal(rig_value(rig, "/a b/c", expected[i].stream), expected[i].value);
        assert_int_equal(rig_value(rig, "/a b", expected[i].stream), ABSENT);
    }
}

/* An encrypted volume on LVM on a partition of 8:0, and the plain disk 8:16. */
static void io_through_stacked_devices_counts_once(void **state)
{
    test_rig *rig = *state;
    mount_v2(rig);
    static const char *const links[] = {"8:0/sda3/holders/dm-0", "254:0/slaves/sda3",
                                        "254:0/holders/dm-1", "254:1/slaves/dm-0"};
    for (size_t i = 0; i < G_N_ELEMENTS(links); i++) {
        g_autofree char *path = g_strconcat("sys/dev/block/", links[i], NULL);
        rig_write(rig, path, "\n");
    }
    put(rig, "job", "cpu.stat", "usage_usec 1\n");
    put(rig, "job", "io.stat",
        "8:0 rbytes=1000 wbytes=0 rios=17 wios=0\n"
        "254:0 rbytes=1000 wbytes=0 rios=10 wios=0\n"
        "254:1 rbytes=1000 wbytes=2000 rios=10 wios=20\n"
        "8:16 rbytes=1 wbytes=2 rios=100 wios=200\n");
    rig_start(rig, "cgroup", NULL);
    rig_read(rig);
    assert_int_equal(rig_value(rig, "/job", "read_bytes"), 1001);
    assert_int_equal(rig_value(rig, "/job", "write_bytes"), 2002); /* Only the top saw these. */
    assert_int_equal(rig_value(rig, "/job", "reads"), 117); /* Seven went to another partition. */
    assert_int_equal(rig_value(rig, "/job", "writes"), 220);
}

static void cpu_time_goes_on_past_63_bits_of_nanoseconds(void **state)
{
    test_rig *rig = *state;
    mount_v2(rig);
    put(rig, "job", "cpu.stat", "usage_usec 9223372036854770\n");
    rig_start(rig, "cgroup", NULL);
    rig_read(rig);
    put(rig, "job", "cpu.stat", "usage_usec 9223372036854780\n");
    rig_read(rig);
    assert_int_equal(rig_flags(rig, "/job"), TMK_TILE_BASELINE);
    int64_t before = rig_value(rig, "/job", "cpu_time");
    put(rig, "job", "cpu.stat", "usage_usec 9223372036854787\n");
    rig_read(rig);
    assert_int_equal(rig_value(rig, "/job", "cpu_time") - before, 7000);
}

static void a_hybrid_host_has_its_throttling_read_from_v1(void **state)
{
    test_rig *rig = *state;
    rig_write(rig, "proc/self/mountinfo",
              "1 0 0:1 / /c/cpuset rw - cgroup cgroup rw,cpuset\n"
              "2 0 0:2 /pod/job /elsewhere rw - cgroup cgroup rw,cpu,cpuacct\n"
              "2 0 0:2 /pod /c/my\\040cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
              "3 0 0:3 /../.. /c/unified rw - cgroup2 cgroup2 rw\n");
    rig_write(rig, "c/cpuset/other/cpu.stat", "nr_periods 1\n");
    rig_write(rig, "elsewhere/cpu.stat", "nr_periods 1\n");
    rig_write(rig, "c/unified/pod/job/cpu.stat", "usage_usec 7\n");
    rig_write(rig, "c/my cpu/cpu.cfs_quota_us", "-1\n");
    rig_write(rig, "c/my cpu/job/cpu.cfs_quota_us", "25000\n");
    rig_write(rig, "c/my cpu/job/cpu.cfs_period_us", "100000\n");
    rig_write(rig, "c/my cpu/job/cpu.stat", "nr_periods 5\nnr_throttled 3\nthrottled_time 999\n");
    rig_start(rig, "cgroup_quota", NULL);
    rig_read(rig);
    assert_tiles(rig, "/pod/job");
    assert_true(rig_real(rig, "/pod/job", "limit") == 0.25);
    assert_int_equal(rig_value(rig, "/pod/job", "throttled_time"), 999);
    assert_int_equal(rig_value(rig, "/pod/job", "cpu_time"), 7000);
}

static void no_mount_is_off_and_no_limit_is_fine(void **state)
{
    test_rig *rig = *state;
    rig_start(rig, "cgroup_quota", NULL);
    assert_null(rig_read(rig));
    assert_status(rig, "off", "no cgroup2 is mounted");
    rig_write(rig, V2 "/cgroup.controllers", "cpu\n");
    put(rig, "a", "cpu.max", "max 100000\n");
    assert_null(rig_read(rig));
    assert_status(rig, "ok", "");
}

static void a_cgroup_that_is_made_again_starts_a_baseline(void **state)
{
    test_rig *rig = *state;
    mount_v2(rig);
    put(rig, "a", "cpu.stat", "usage_usec 10\n");
    rig_start(rig, "cgroup", NULL);
    rig_read(rig);
    rig_read(rig);
    assert_int_equal(rig_flags(rig, "/a"), 0);
    g_autofree char *from = tmk_host_path(rig->host, V2 "/a");
    g_autofree char *to = tmk_host_path(rig->host, "keeps-the-inode");
    assert_int_equal(rename(from, to), 0);
    rig_feed(rig, V2 "/a/cpu.stat", "usage_usec 20\n");
    assert_int_equal(rig_flags(rig, "/a"), TMK_TILE_BASELINE);
}

static void details_go_to_the_busy_in_turns_and_to_the_idle_each_minute(void **state)
{
    enum {
        BUSY = 200
    };
    test_rig *rig = *state;
    mount_v2(rig);
    for (int i = 0; i <= BUSY; i++) {
        put_numbered(rig, i, "cpu.stat", "usage_usec #\n", 1);
        put_numbered(rig, i, "pids.current", "#\n", 1);
    }
    rig_start(rig, "cgroup", NULL);
    rig_read(rig);
    for (int i = 1; i <= BUSY; i++) {
        put_numbered(rig, i, "cpu.stat", "usage_usec #\n", 2);
    }
    for (int round = 0; round < 2; round++) {
        rig_read(rig);
        int detailed = 0;
        for (int i = 1; i <= BUSY; i++) {
            g_autofree char *tile = g_strdup_printf("/%d", i);
            assert_int_equal(rig_value(rig, tile, "cpu_time"), 2000);
            detailed += rig_value(rig, tile, "tasks") == 1;
        }
        assert_int_equal(detailed, round == 0 ? 150 : BUSY - 150);
        assert_int_equal(rig_value(rig, "/0", "tasks"), ABSENT);
    }
    rig->now_ns += 57 * TMK_SECOND;
    rig_read(rig);
    assert_int_equal(rig_value(rig, "/0", "tasks"), 1);
}

static void of_many_limited_cgroups_the_throttled_are_watched(void **state)
{
    test_rig *rig = *state;
    mount_v2(rig);
    for (int i = 0; i < 70; i++) {
        put_numbered(rig, i, "cpu.max", "# 100000\n", 50000);
        put_numbered(rig, i, "cpu.stat", "nr_periods 9\nnr_throttled #\n", 0);
    }
    rig_start(rig, "cgroup_quota", NULL);
    assert_int_equal(rig_read(rig)->layout->tile_count, 64);
    for (int i = 0; i < 70; i++) {
        g_autofree char *tile = g_strdup_printf("/%d", i);
        if (!g_strv_contains((const char *const *)rig->frame->layout->tiles, tile)) {
            put_numbered(rig, i, "cpu.stat", "nr_periods 9\nnr_throttled #\n", 3);
            assert_int_equal(rig_read(rig)->layout->tile_count, 64);
            assert_int_equal(rig_value(rig, tile, "throttled_periods"), 3);
        }
    }
}

static void churn_does_not_grow_memory(void **state)
{
    test_rig *rig = *state;
    mount_v2(rig);
    rig_start(rig, "cgroup", NULL);
    size_t before = 0;
    for (int i = 0; i < 600; i++) {
        put_numbered(rig, i, "cpu.stat", "usage_usec #\n", i);
        assert_int_equal(rig_read(rig)->layout->tile_count, 2);
        g_autofree char *path = g_strdup_printf(V2 "/%d", i);
        rig_remove(rig, path);
        before = i == 100 ? mallinfo2().uordblks : before;
    }
    assert_in_range(mallinfo2().uordblks, 0, before + 8192);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(every_file_is_read_in_its_unit),
        rig_test(io_through_stacked_devices_counts_once),
        rig_test(cpu_time_goes_on_past_63_bits_of_nanoseconds),
        rig_test(a_hybrid_host_has_its_throttling_read_from_v1),
        rig_test(no_mount_is_off_and_no_limit_is_fine),
        rig_test(a_cgroup_that_is_made_again_starts_a_baseline),
        rig_test(details_go_to_the_busy_in_turns_and_to_the_idle_each_minute),
        rig_test(of_many_limited_cgroups_the_throttled_are_watched),
        rig_test(churn_does_not_grow_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
