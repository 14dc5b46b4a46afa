#include "base/text.h"
#include "tests/unit/unit.h"

#include <fnmatch.h>

static void assert_suggests(const char *word, const char *expected)
{
    static const char *const names[] = {"hosts",           "host_streams",     "spans",
                                        "log-level",       "log-file",         "cpu.user",
                                        "disk.read_bytes", "perf.page-faults", NULL};
    g_autofree char *nearest = tmk_suggest(word, names);
    assert_string_equal(nearest != NULL ? nearest : "(none)", expected);
}

static void typos_and_parts_of_names_find_the_name(void **state G_GNUC_UNUSED)
{
    assert_suggests("hsots", "hosts");
    assert_suggests("host", "hosts");
    assert_suggests("LOG_LEVL", "log-level");
    assert_suggests("disk.raed", "disk.read_bytes");
    assert_suggests("page-faults", "perf.page-faults");
    assert_suggests("cpu.user_time", "cpu.user");
}

static void nothing_is_suggested_for_an_unrelated_word(void **state G_GNUC_UNUSED)
{
    g_autofree char *long_word = g_strnfill(100000, 'h');
    assert_suggests(long_word, "(none)");
    assert_suggests("banana", "(none)");
    assert_suggests("s", "(none)");
    assert_suggests("", "(none)");
}

static void assert_shown(const char *bytes, gssize size, const char *expected)
{
    g_autofree char *shown = tmk_text_for_terminal(bytes, size);
    assert_string_equal(shown, expected);
}

static void nothing_that_steers_a_terminal_gets_through(void **state G_GNUC_UNUSED)
{
    assert_shown("gr\u00fc\u00df \u65e5\u672c \U0001f600", -1,
                 "gr\u00fc\u00df \u65e5\u672c \U0001f600");
    assert_shown("\x1b[2J\r\n\t\x7f", -1, "\\x1b[2J\\r\\n\\t\\x7f");
    assert_shown("x\0y", 3, "x\\x00y");
    assert_shown("\xc2\x9b \x9b", -1, "\\u009b \\x9b");
    assert_shown("\xe2\x80\xae\xe2\x80\xac \xe2\x80\xa8", -1, "\\u202e\\u202c \\u2028");
    assert_shown("\xc0\x9b\xed\xa0\x80", -1, "\\xc0\\x9b\\xed\\xa0\\x80");
    assert_shown("\xe6\x97\xa5", 2, "\\xe6\\x97");
}

static char *compose(GRand *random, const char *const *pieces, int count)
{
    GString *text = g_string_new(NULL);
    for (int left = g_rand_int_range(random, 0, 6); left > 0; left--) {
        g_string_append(text, pieces[g_rand_int_range(random, 0, count)]);
    }
    return g_string_free(text, FALSE);
}

static void globs_agree_with_fnmatch(void **state G_GNUC_UNUSED)
{
    static const char *const pieces[] = {"a", "b",     "c",    "-",      "]",    "*",
                                         "?", "[a-b]", "[!a]", "[^b-c]", "[]a]", "[a-]"};
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int round = 0; round < 50000; round++) {
        g_autofree char *pattern = compose(random, pieces, G_N_ELEMENTS(pieces));
        g_autofree char *text = compose(random, pieces, 5);
        if (tmk_glob_match(pattern, text) != (fnmatch(pattern, text, 0) == 0)) {
            fail_msg("'%s' on '%s'", pattern, text);
        }
    }
}

static void globs_take_whole_characters_and_never_explode(void **state G_GNUC_UNUSED)
{
    assert_true(tmk_glob_match("gr??", "gr\u00fc\u00df"));
    assert_true(tmk_glob_match("?x", "\xffx"));
    assert_false(tmk_glob_match("[a", "a"));
    g_autofree char *text = g_strnfill(1000, 'a');
    assert_false(tmk_glob_match("*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*b", text));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(typos_and_parts_of_names_find_the_name),
        cmocka_unit_test(nothing_is_suggested_for_an_unrelated_word),
        cmocka_unit_test(nothing_that_steers_a_terminal_gets_through),
        cmocka_unit_test(globs_agree_with_fnmatch),
        cmocka_unit_test(globs_take_whole_characters_and_never_explode),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
