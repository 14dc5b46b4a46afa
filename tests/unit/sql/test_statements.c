#include "query/sql/statements.h"

#include "tests/unit/unit.h"

#include <stdio.h>

/* The statements, each followed by a bar, or the error's message. */
static char *split(const char *script, size_t size)
{
    g_auto(tmk_statements) statements = {0};
    g_autoptr(GString) found = g_string_new(NULL);
    for (size_t i = 0; i <= size; i++) {
        g_autoptr(GError) error = NULL;
        g_autofree char *statement = NULL;
        int byte = i < size ? (guchar)script[i] : EOF;
        if (!tmk_statements_feed(&statements, byte, &statement, &error)) {
            return g_strdup(error->message);
        }
        if (statement != NULL) {
            g_string_append_printf(found, "%s|", statement);
        }
    }
    return g_strdup(found->str);
}

static void check(const char *script, const char *expected)
{
    g_autofree char *found = split(script, strlen(script));
    assert_string_equal(found, expected);
}

static void semicolons_in_quotes_and_comments_end_nothing(void **state G_GNUC_UNUSED)
{
    check("a; b", "a|b|");
    check("a ';''', \";\", `;`, [;]; b", "a ';''', \";\", `;`, [;]|b|");
    check("a -- it's;\n/*/ ; **/ b; c - -1 / 2;", "a -- it's;\n/*/ ; **/ b|c - -1 / 2|");
}

static void what_holds_no_code_is_no_statement(void **state G_GNUC_UNUSED)
{
    check(" ;;\n-- a; note\n/* more */;", "");
    check("a; -- done", "a|");
}

static void a_byte_order_mark_and_crlf_change_nothing(void **state G_GNUC_UNUSED)
{
    check("\xEF\xBB\xBF"
          "a\r\n'x\r\ny';\r\n\xEF\xBB\xBF-- the end\r\n",
          "a\n'x\ny'|");
}

static void other_encodings_and_endless_statements_are_refused(void **state G_GNUC_UNUSED)
{
    g_autofree char *utf16 = split("\xFF\xFEs\0e\0", 6);
    assert_contains(utf16, "UTF-16");
    g_autofree char *latin1 = split("'caf\xE9'", 6);
    assert_contains(latin1, "save it as UTF-8");
    g_autofree char *endless = g_strnfill(TMK_MAX_STATEMENT_BYTES + 1, 'x');
    g_autofree char *refusal = split(endless, strlen(endless));
    assert_contains(refusal, "longer than 1 MiB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(semicolons_in_quotes_and_comments_end_nothing),
        cmocka_unit_test(what_holds_no_code_is_no_statement),
        cmocka_unit_test(a_byte_order_mark_and_crlf_change_nothing),
        cmocka_unit_test(other_encodings_and_endless_statements_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
