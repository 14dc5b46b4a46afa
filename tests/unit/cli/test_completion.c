#include "query/cli/completion.h"

#include "tests/unit/unit.h"

static void check(const char *text, size_t expected_bytes, const char *expected)
{
    tmk_vocabulary vocabulary = {.words = (char *[]){"series(", "series", "host", "host", NULL},
                                 .quoted = (char *[]){"cpu.user", "cpu.idle", "bob's", NULL},
                                 .dot_commands = (const char *[]){".tables", ".quit", NULL}};
    size_t typed_bytes = 0;
    g_auto(GStrv) found = tmk_complete(&vocabulary, text, &typed_bytes);
    g_autofree char *joined = g_strjoinv(" ", found);
    assert_string_equal(joined, expected);
    assert_int_equal(typed_bytes, expected_bytes);
}

static void keywords_follow_the_case_that_was_typed(void **state G_GNUC_UNUSED)
{
    check("SEL", 3, "SELECT");
    check("(se", 2, "select series series(");
    check("se", 2, "select");
    check("SELECT s.HO", 2, "host");
    check(".t", 2, ".tables");
}

static void quotes_offer_counters_and_hosts(void **state G_GNUC_UNUSED)
{
    check("WHERE a = 'x' AND name = 'cpu.", 4, "cpu.idle' cpu.user'");
    check("host = 'b", 1, "bob''s'");
    check("'x' AND cpu", 3, "");
}

static void the_common_prefix_is_whole_characters(void **state G_GNUC_UNUSED)
{
    g_autofree char *prefix = tmk_completions_prefix((const char *[]){"abé", "abè", NULL});
    assert_string_equal(prefix, "ab");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keywords_follow_the_case_that_was_typed),
        cmocka_unit_test(quotes_offer_counters_and_hosts),
        cmocka_unit_test(the_common_prefix_is_whole_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
