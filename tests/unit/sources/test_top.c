#include "tests/unit/sources/rig.h"

#include <unistd.h>

static void put(test_rig *rig, int pid, const char *name, int start, int ticks, int pages)
{
    g_autofree char *path = g_strdup_printf("proc/%d/stat", pid);
    rig_write(rig, path, "%d (%s) S 1 1 1 0 -1 0 0 0 5 0 %d 0 0 0 20 0 3 0 %d 1000 %d 0\n", pid,
              name, ticks, start, pages);
}

static void any_name_is_kept_and_a_reused_pid_starts_a_baseline(void **state)
{
    test_rig *rig = *state;
    const char *tile = "7:a) R\n(caf\xc3";
    put(rig, 7, tile + 2, 10, 50, 2);
    rig_write(rig, "proc/7/io", "rchar: 1\nread_bytes: 2\nwrite_bytes: 3\n");
    rig_start(rig, "top", NULL);
    rig_read(rig);
    rig_read(rig);
    assert_int_equal(rig_value(rig, tile, "cpu_time"), 50 * TMK_SECOND / sysconf(_SC_CLK_TCK));
    assert_int_equal(rig_value(rig, tile, "resident"), 2 * getpagesize());
    assert_int_equal(rig_value(rig, tile, "threads"), 3);
    assert_int_equal(rig_value(rig, tile, "major_faults"), 5);
    assert_int_equal(rig_value(rig, tile, "write_bytes"), 3);
    assert_int_equal(rig_flags(rig, tile), 0);
    put(rig, 7, tile + 2, 250, 60, 2);
    rig_read(rig);
    assert_int_equal(rig_flags(rig, tile), TMK_TILE_BASELINE);
    rig_remove(rig, "proc/7");
    assert_null(rig_read(rig));
    assert_status(rig, "ok", "");
}

static void tiles_follow_the_load_and_stay_bounded(void **state)
{
    test_rig *rig = *state;
    for (int pid = 1; pid <= 100; pid++) {
        put(rig, pid, "p", 0, 0, pid);
    }
    rig_start(rig, "top", NULL);
    rig_read(rig);
    assert_tiles(rig, "100:p,99:p,98:p,97:p,96:p,95:p,94:p,93:p,92:p,91:p");
    for (int pid = 1; pid <= 60; pid++) {
        put(rig, pid, "p", 0, 90, pid);
        assert_int_equal(rig_read(rig)->layout->tile_count, MIN(10 + pid, 32));
        g_autofree char *tile = g_strdup_printf("%d:p", pid);
        assert_int_equal(rig_value(rig, tile, "threads"), 3);
    }
    rig->now_ns += TMK_MINUTE;
    assert_int_equal(rig_read(rig)->layout->tile_count, 10);
}

static void more_processes_than_one_reading_affords_are_all_met_in_turn(void **state)
{
    test_rig *rig = *state;
    for (int pid = 1; pid <= 1000; pid++) {
        put(rig, pid, "p", 0, 0, 0);
    }
    rig_start(rig, "top", NULL);
    rig_read(rig);
    g_autofree char *path = tmk_host_path(rig->host, "proc");
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    int last = 0;
    for (const char *name; (name = g_dir_read_name(folder)) != NULL;) {
        last = (int)g_ascii_strtoll(name, NULL, 10);
    }
    put(rig, last, "late", 0, 90, 0);
    assert_null(rig_read(rig));
    rig_read(rig);
    g_autofree char *tile = g_strdup_printf("%d:late", last);
    assert_tiles(rig, tile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(any_name_is_kept_and_a_reused_pid_starts_a_baseline),
        rig_test(tiles_follow_the_load_and_stay_bounded),
        rig_test(more_processes_than_one_reading_affords_are_all_met_in_turn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
