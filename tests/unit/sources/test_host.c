/* Reading files under a root, and sets of CPUs. */
#include "tests/unit/sources/rig.h"

#include <sys/stat.h>

static void a_file_replaced_by_rename_is_seen(void **state)
{
    test_rig *rig = *state;
    rig_write(rig, "proc/stat", "the old, longer text");
    assert_string_equal(tmk_host_read(rig->host, "proc/stat", NULL), "the old, longer text");
    rig_write(rig, "proc/stat", "new");
    assert_string_equal(tmk_host_read(rig->host, "proc/stat", NULL), "new");
}

static void a_file_is_read_once_in_a_round(void **state)
{
    test_rig *rig = *state;
    rig_write(rig, "proc/stat", "first");
    tmk_host_set_round(rig->host, 1);
    assert_string_equal(tmk_host_read(rig->host, "proc/stat", NULL), "first");
    rig_write(rig, "proc/stat", "second");
    assert_string_equal(tmk_host_read(rig->host, "proc/stat", NULL), "first");
    tmk_host_set_round(rig->host, 2);
    assert_string_equal(tmk_host_read(rig->host, "proc/stat", NULL), "second");
}

static void files_of_any_size_are_read_whole(void **state)
{
    test_rig *rig = *state;
    static const size_t sizes[] = {0, 4094, 4095, 4096, 4097, 1 << 20};
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        g_autofree char *text = g_strnfill(sizes[i], 'x');
        rig_write(rig, "file", "%s", text);
        assert_int_equal(strlen(tmk_host_read(rig->host, "file", NULL)), sizes[i]);
    }
}

static void a_kernel_table_is_read_past_its_first_page_each_time(G_GNUC_UNUSED void **state)
{
    g_autoptr(tmk_host) host = tmk_host_new("/");
    for (int i = 0; i < 2; i++) {
        const char *text = tmk_host_read(host, "proc/self/smaps", NULL);
        assert_contains(text, "[stack]");
        assert_true(strstr(text, "[stack]") - text > 8192);
    }
}

static void a_missing_file_is_named_with_the_mend(void **state)
{
    test_rig *rig = *state;
    g_autoptr(GError) error = NULL;
    assert_null(tmk_host_read(rig->host, "proc/stat", &error));
    assert_int_equal(tmk_error_code(error), TMK_NOT_FOUND);
    assert_contains(error->message, rig->root);
    assert_contains(error->message, "--root");
}

static void a_pipe_in_a_files_place_fails_and_does_not_hang(void **state)
{
    test_rig *rig = *state;
    g_autofree char *path = tmk_host_path(rig->host, "pipe");
    assert_int_equal(mkfifo(path, 0600), 0);
    assert_null(tmk_host_read(rig->host, "pipe", NULL));
}

static void assert_cpus(const tmk_cpu_set *set, const char *expected)
{
    g_autofree char *text = tmk_cpu_set_format(set);
    assert_string_equal(text, expected);
}

static void cpu_lists_may_have_holes_and_spaces(G_GNUC_UNUSED void **state)
{
    tmk_cpu_set set;
    assert_true(tmk_cpu_set_parse(" 8191, 62 - 65,0,1\r\n", &set, NULL));
    assert_cpus(&set, "0-1,62-65,8191");
    assert_int_equal(tmk_cpu_set_count(&set), 7);
    assert_true(tmk_cpu_set_parse("\n", &set, NULL));
    assert_int_equal(tmk_cpu_set_next(&set, 0), -1);
}

static void bad_cpu_lists_are_refused(G_GNUC_UNUSED void **state)
{
    static const char *const lists[] = {"a",   "3-1",  "1-",   "-1",
                                        "1 2", "1,,2", "8192", "4294967296"};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        g_autoptr(GError) error = NULL;
        tmk_cpu_set set;
        assert_false(tmk_cpu_set_parse(lists[i], &set, &error));
        assert_contains(error->message, "like 0-3,8");
    }
}

static void isolated_cpus_are_those_of_isolcpus_and_nohz_full(void **state)
{
    test_rig *rig = *state;
    tmk_cpu_set isolated;
    tmk_host_isolated_cpus(rig->host, &isolated);
    assert_cpus(&isolated, "");
    rig_write(rig, "sys/devices/system/cpu/isolated", "1,3\n");
    rig_write(rig, "sys/devices/system/cpu/nohz_full", "  (null)\n");
    tmk_host_isolated_cpus(rig->host, &isolated);
    assert_cpus(&isolated, "1,3");
    rig_write(rig, "sys/devices/system/cpu/nohz_full", "3-4\n");
    tmk_host_isolated_cpus(rig->host, &isolated);

    tmk_cpu_set online;
    rig_write(rig, "sys/devices/system/cpu/online", "0-5,7\n");
    assert_true(tmk_host_online_cpus(rig->host, &online, NULL));
    tmk_cpu_set_subtract(&online, &isolated);
    assert_cpus(&online, "0,2,5,7");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(a_file_replaced_by_rename_is_seen),
        rig_test(a_file_is_read_once_in_a_round),
        rig_test(files_of_any_size_are_read_whole),
        rig_test(a_kernel_table_is_read_past_its_first_page_each_time),
        rig_test(a_missing_file_is_named_with_the_mend),
        rig_test(a_pipe_in_a_files_place_fails_and_does_not_hang),
        rig_test(cpu_lists_may_have_holes_and_spaces),
        rig_test(bad_cpu_lists_are_refused),
        rig_test(isolated_cpus_are_those_of_isolcpus_and_nohz_full),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
