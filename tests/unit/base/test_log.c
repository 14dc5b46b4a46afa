#include "base/log.h"
#include "tests/unit/unit.h"

#include <glib/gstdio.h>
#include <unistd.h>

/* Runs `write` with the log in a new file, and gives that file's lines. */
static GStrv capture(void (*write)(void))
{
    g_autofree char *folder = g_dir_make_tmp("tmk-log-XXXXXX", NULL);
    g_autofree char *pattern = g_strconcat(folder, "/%h-%p-%%.log", NULL);
    assert_true(tmk_log_open(pattern, TMK_LOG_INFO, NULL));
    write();
    assert_true(tmk_log_open("", TMK_LOG_INFO, NULL));
    g_autofree char *path = g_strdup_printf("%s/%s-%d-%%.log", folder, g_get_host_name(), getpid());
    g_autofree char *text = NULL;
    assert_true(g_file_get_contents(path, &text, NULL, NULL));
    g_remove(path);
    g_rmdir(folder);
    return g_strsplit(g_strchomp(text), "\n", -1);
}

static void write_levels(void)
{
    tmk_log_debug("hidden");
    assert_false(tmk_log_open("/dev/null/log", TMK_LOG_DEBUG, NULL));
    assert_false(tmk_log_open("log-%", TMK_LOG_DEBUG, NULL));
    tmk_log_debug("hidden");
    tmk_log_warn("host %s", "a\nerror forged\x1b[2J");
}

static void a_message_is_one_line_and_a_failed_open_changes_nothing(void **state G_GNUC_UNUSED)
{
    g_auto(GStrv) lines = capture(write_levels);
    assert_int_equal(g_strv_length(lines), 1);
    assert_true(g_regex_match_simple("^[0-9-]{10}T[0-9:]{8}\\.[0-9]{3}Z ", lines[0], 0, 0));
    assert_string_equal(lines[0] + 25, "warn  host a\\nerror forged\\x1b[2J");
}

static void *write_many(void *data)
{
    for (int i = 0; i < 500; i++) {
        tmk_log_info("%s %s", "whole", "line");
    }
    return data;
}

static void write_from_threads(void)
{
    GThread *other = g_thread_new("other", write_many, NULL);
    write_many(NULL);
    g_thread_join(other);
}

static void threads_do_not_mix_their_lines(void **state G_GNUC_UNUSED)
{
    g_auto(GStrv) lines = capture(write_from_threads);
    assert_int_equal(g_strv_length(lines), 1000);
    for (char **line = lines; *line != NULL; line++) {
        assert_string_equal(*line + 25, "info  whole line");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_is_one_line_and_a_failed_open_changes_nothing),
        cmocka_unit_test(threads_do_not_mix_their_lines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
