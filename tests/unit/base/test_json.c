#include "base/json.h"
#include "tests/unit/unit.h"

#include <math.h>

static char *write_sample(int indent)
{
    tmk_json_writer json = {.out = g_string_new(NULL), .indent = indent};
    tmk_json_begin_object(&json);
    tmk_json_key(&json, "a");
    tmk_json_begin_array(&json);
    tmk_json_int(&json, INT64_MIN);
    tmk_json_null(&json);
    tmk_json_double(&json, -INFINITY);
    tmk_json_end_array(&json);
    tmk_json_key(&json, "b");
    tmk_json_begin_object(&json);
    tmk_json_end_object(&json);
    tmk_json_end_object(&json);
    return g_string_free(json.out, FALSE);
}

static void the_writer_puts_in_commas_and_indents(void **state G_GNUC_UNUSED)
{
    g_autofree char *compact = write_sample(0);
    assert_string_equal(compact, "{\"a\":[-9223372036854775808,null,\"-Infinity\"],\"b\":{}}");
    g_autofree char *indented = write_sample(1);
    assert_string_equal(
        indented,
        "{\n \"a\": [\n  -9223372036854775808,\n  null,\n  \"-Infinity\"\n ],\n \"b\": {}\n}");
}

static void doubles_are_short_and_read_back_bit_for_bit(void **state G_GNUC_UNUSED)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    assert_string_equal(tmk_json_format_double(text, 0.1), "0.1");
    assert_string_equal(tmk_json_format_double(text, 0.1 + 0.2), "0.30000000000000004");
    assert_string_equal(tmk_json_format_double(text, -0.0), "-0.0");
    assert_string_equal(tmk_json_format_double(text, 100), "100.0");
    assert_string_equal(tmk_json_format_double(text, 5e-324), "5e-324");
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    for (int round = 0; round < 20000; round++) {
        uint32_t bits[] = {g_rand_int(random), g_rand_int(random)};
        double value;
        memcpy(&value, bits, sizeof value);
        double back = g_ascii_strtod(tmk_json_format_double(text, value), NULL);
        assert_true(isnan(value) ? isnan(back) : back == value);
    }
}

static void assert_written_as_printf_would(double value)
{
    char expected[64];
    for (int digits = 15; digits == 15 || strtod(expected, NULL) != value; digits++) {
        g_snprintf(expected, sizeof expected, "%.*g", digits, value);
    }
    g_strlcat(expected, strpbrk(expected, ".e") == NULL ? ".0" : "", sizeof expected);
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    assert_string_equal(tmk_json_format_double(text, value), expected);
}

static void everyday_doubles_have_the_digits_that_printf_gives(void **state G_GNUC_UNUSED)
{
    for (int power = -20; power <= 55; power++) {
        const double edges[] = {ldexp(1, power), pow(10, power)};
        for (size_t i = 0; i < G_N_ELEMENTS(edges); i++) {
            assert_written_as_printf_would(edges[i]);
            assert_written_as_printf_would(nextafter(edges[i], 0));
            assert_written_as_printf_would(-nextafter(edges[i], INFINITY));
        }
    }
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    for (int round = 0; round < 30000; round++) {
        int power = g_rand_int_range(random, -15, 52);
        assert_written_as_printf_would(ldexp(g_rand_double_range(random, -1, 1), power));
        assert_written_as_printf_would(g_rand_int(random) / pow(10, round % 14));
    }
}

static void any_bytes_make_a_valid_and_harmless_string(void **state G_GNUC_UNUSED)
{
    g_autoptr(GString) out = g_string_new(NULL);
    const char bytes[] = "\"\\\n\0\x1b\xc2\x9b\xff\u00fc";
    tmk_json_string_sized(&(tmk_json_writer){.out = out}, bytes, sizeof bytes - 1);
    assert_string_equal(out->str, "\"\\\"\\\\\\n\\u0000\\u001b\\u009b\ufffd\u00fc\"");
    g_autoptr(tmk_json) back = tmk_json_parse(out->str, -1, NULL);
    const char expected[] = "\"\\\n\0\x1b\xc2\x9b\ufffd\u00fc";
    assert_int_equal(back->size, sizeof expected - 1);
    assert_memory_equal(back->text, expected, sizeof expected);
}

static bool note_token(tmk_json_kind kind, const char *text, size_t size, void *notes,
                       GError **error)
{
    g_string_append_printf(notes, "%c%.*s ", "nft#s[{k]}"[kind], (int)size, text);
    return kind != TMK_JSON_FALSE || tmk_fail(error, TMK_ABORTED, "the visitor said no");
}

static void pieces_may_be_cut_anywhere(void **state G_GNUC_UNUSED)
{
    const char *text =
        "\ufeff{\"k\u00fc\":\r\n[12345678901234567890.50,true,null,\"\\ud83d\\ude00\"]}";
    g_autoptr(GString) notes = g_string_new(NULL);
    g_autoptr(tmk_json_reader) reader = tmk_json_reader_new(note_token, notes);
    for (; *text != '\0'; text++) {
        assert_true(tmk_json_reader_feed(reader, text, 1, NULL));
    }
    assert_true(tmk_json_reader_finish(reader, NULL));
    assert_string_equal(notes->str, "{ kk\u00fc [ #12345678901234567890.50 t n s\U0001f600 ] } ");
}

static void a_visitors_error_gets_the_offset_in_the_whole_document(void **state G_GNUC_UNUSED)
{
    g_autoptr(GString) notes = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(tmk_json_reader) reader = tmk_json_reader_new(note_token, notes);
    assert_true(tmk_json_reader_feed(reader, "[1, 2, ", 7, NULL));
    assert_false(tmk_json_reader_feed(reader, "false, 3]", 9, &error));
    assert_int_equal(tmk_error_code(error), TMK_ABORTED);
    assert_contains(error->message, "byte 12: the visitor said no");
}

static void assert_refused(const char *text, const char *part)
{
    g_autoptr(GError) error = NULL;
    assert_null(tmk_json_parse(text, -1, &error));
    assert_int_equal(tmk_error_code(error), TMK_INVALID_ARGUMENT);
    assert_contains(error->message, part);
}

static void what_yajl_would_let_through_is_refused(void **state G_GNUC_UNUSED)
{
    g_autofree char *deep = g_strnfill(1000000, '[');
    assert_refused(deep, "nested more than 128");
    assert_refused("\"\xc0\x80\"", "not UTF-8");
    assert_refused("\"\xed\xa0\x80\"", "not UTF-8");
    assert_refused("\xff\xfe[", "not UTF-8");
    assert_refused("[{\"a\":", "byte 6");
    assert_refused("{} x", "byte");
    assert_refused("", "byte 0");
}

static void numbers_that_python_writes_and_json_lacks_are_named(void **state G_GNUC_UNUSED)
{
    assert_refused("[NaN]", "such as NaN or Infinity");
    assert_refused("[Infinity]", "such as NaN or Infinity");
    assert_refused("[-Infinity]", "such as NaN or Infinity");
}

static void a_tree_gives_members_by_name(void **state G_GNUC_UNUSED)
{
    g_autoptr(tmk_json) tree = tmk_json_parse("{\"a\":1,\"b\":[{}],\"a\":2}", -1, NULL);
    assert_string_equal(tmk_json_member(tree, "a")->text, "2");
    assert_int_equal(tmk_json_member(tree, "b")->children->len, 1);
    assert_null(tmk_json_member(tmk_json_member(tree, "c"), "d"));
    g_autoptr(tmk_json) number = tmk_json_parse("42", -1, NULL);
    assert_string_equal(number->text, "42");
    uint64_t count = 0;
    g_autoptr(tmk_json) mended = tmk_json_parse_mending("\"caf\xe9\"", -1, &count, NULL);
    assert_string_equal(mended->text, "caf\ufffd");
    assert_int_equal(count, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_writer_puts_in_commas_and_indents),
        cmocka_unit_test(doubles_are_short_and_read_back_bit_for_bit),
        cmocka_unit_test(everyday_doubles_have_the_digits_that_printf_gives),
        cmocka_unit_test(any_bytes_make_a_valid_and_harmless_string),
        cmocka_unit_test(pieces_may_be_cut_anywhere),
        cmocka_unit_test(a_visitors_error_gets_the_offset_in_the_whole_document),
        cmocka_unit_test(what_yajl_would_let_through_is_refused),
        cmocka_unit_test(numbers_that_python_writes_and_json_lacks_are_named),
        cmocka_unit_test(a_tree_gives_members_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
