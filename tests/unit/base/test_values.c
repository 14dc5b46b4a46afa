#include "base/clock.h"
#include "base/values.h"
#include "tests/unit/unit.h"

#include <math.h>
#include <signal.h>

typedef bool (*parser)(const char *text, int64_t *value, GError **error);

static int64_t parsed(parser parse, const char *text)
{
    g_autoptr(GError) error = NULL;
    int64_t value = 0;
    parse(text, &value, &error);
    assert_no_error(error);
    return value;
}

/* `texts` are parted by |. */
static void assert_all_refused(parser parse, const char *texts, const char *part)
{
    g_auto(GStrv) each = g_strsplit(texts, "|", -1);
    for (char **text = each; *text != NULL; text++) {
        g_autoptr(GError) error = NULL;
        int64_t value = 7;
        if (parse(*text, &value, &error)) {
            fail_msg("'%s' was accepted", *text);
        }
        assert_int_equal(value, 7);
        assert_int_equal(tmk_error_code(error), TMK_INVALID_ARGUMENT);
        assert_contains(error->message, part);
    }
}

static void assert_text(char *actual, const char *expected)
{
    assert_string_equal(actual, expected);
    g_free(actual);
}

static void durations_are_read_as_people_write_them(void **state G_GNUC_UNUSED)
{
    assert_int_equal(parsed(tmk_parse_duration, " 500 ms\r"), 500 * TMK_MS);
    assert_int_equal(parsed(tmk_parse_duration, "1.5"), 1500 * TMK_MS);
    assert_int_equal(parsed(tmk_parse_duration, ".25 Hours"), 15 * TMK_MINUTE);
    assert_int_equal(parsed(tmk_parse_duration, "1H30M"), 90 * TMK_MINUTE);
    assert_int_equal(parsed(tmk_parse_duration, "-1 min 30 s"), -90 * TMK_SECOND);
    assert_int_equal(parsed(tmk_parse_duration, "3\u00b5s"), 3000);
    assert_int_equal(parsed(tmk_parse_duration, "1w1d"), 192 * TMK_HOUR);
    assert_all_refused(tmk_parse_duration, "|-|.|s|1x|1h30|1 2|1.2.3s|1,5s|1h-5m|inf|1e3",
                       "such as 500ms");
    assert_all_refused(tmk_parse_duration, "6M| 1.5 M |-1M", "minutes or months");
    assert_int_equal(parsed(tmk_parse_duration, "6MIN"), 6 * TMK_MINUTE);
}

static void arithmetic_is_exact_up_to_the_last_value(void **state G_GNUC_UNUSED)
{
    assert_int_equal(parsed(tmk_parse_duration, "4.35s"), 4350000000);
    assert_int_equal(parsed(tmk_parse_duration, "0.99999999999999999999999999999999999999999w"),
                     168 * TMK_HOUR - 1);
    assert_int_equal(parsed(tmk_parse_duration, "9223372036.854775807"), INT64_MAX);
    assert_int_equal(parsed(tmk_parse_number, "-9223372036854775808"), INT64_MIN);
    assert_all_refused(
        tmk_parse_duration,
        "9223372036.854775808|15000w15000w|340282366920938463463374607431768211457ns", "too large");
    assert_all_refused(tmk_parse_size, "8192PiB", "too large");
}

static void sizes_are_binary_and_numbers_decimal(void **state G_GNUC_UNUSED)
{
    assert_int_equal(parsed(tmk_parse_size, "1.5k"), 1536);
    assert_int_equal(parsed(tmk_parse_size, "1KiB"), 1024);
    assert_int_equal(parsed(tmk_parse_size, "2 mb"), 2 << 20);
    assert_int_equal(parsed(tmk_parse_size, "INF"), INT64_MAX);
    assert_int_equal(parsed(tmk_parse_number, "1.5k"), 1500);
    assert_int_equal(parsed(tmk_parse_number, "010"), 10);
    assert_all_refused(tmk_parse_size, "-1|1k1b|k|1 ms", "a size");
    assert_all_refused(tmk_parse_number, "1.5|1.0001k|1KiB|", "whole number");
}

static void what_is_printed_reads_back_the_same(void **state G_GNUC_UNUSED)
{
    assert_text(tmk_print_duration(90 * TMK_MINUTE), "1h30m");
    assert_text(tmk_print_duration(1500 * TMK_MS), "1500ms");
    assert_text(tmk_print_size(256 << 20), "256MiB");
    assert_text(tmk_print_size(1536), "1536");
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int round = 0; round < 5000; round++) {
        uint64_t bits = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);
        int64_t value = round == 0 ? INT64_MIN : (int64_t)(bits >> round % 64 << round % 41);
        g_autofree char *duration = tmk_print_duration(value);
        assert_int_equal(parsed(tmk_parse_duration, duration), value);
        g_autofree char *size = tmk_print_size(value & INT64_MAX);
        assert_int_equal(parsed(tmk_parse_size, size), value & INT64_MAX);
    }
}

static void bools_and_signals_take_any_case(void **state G_GNUC_UNUSED)
{
    bool value = false;
    assert_true(tmk_parse_bool("True", &value, NULL) && value);
    assert_true(tmk_parse_bool(" OFF ", &value, NULL) && !value);
    assert_false(tmk_parse_bool("2", &value, NULL));
    int number = 0;
    assert_true(tmk_parse_signal("sigUsr2", &number, NULL) && number == SIGUSR2);
    assert_true(tmk_parse_signal("1", &number, NULL) && number == SIGHUP);
    assert_true(tmk_parse_signal("None", &number, NULL) && number == 0);
    assert_false(tmk_parse_signal("SIG", &number, NULL));
    assert_false(tmk_parse_signal("1000", &number, NULL));
    assert_text(tmk_print_signal(SIGUSR1), "USR1");
}

static char *split(const char *text)
{
    g_auto(GStrv) items = tmk_parse_list(text);
    return g_strjoinv("|", items);
}

static void a_list_keeps_the_commas_of_perf_events_and_globs(void **state G_GNUC_UNUSED)
{
    assert_text(split(" a, b ,,c, "), "a|b|c");
    assert_text(split("cycles,cpu/event=0x3c,umask=1/u,msr/tsc/"),
                "cycles|cpu/event=0x3c,umask=1/u|msr/tsc/");
    assert_text(split("{cycles,instructions},x[a,b],y["), "{cycles,instructions}|x[a,b]|y[");
    assert_text(split("tcp://a:1,ipc:///run/x,/a,/b/"), "tcp://a:1|ipc:///run/x|/a|/b/");
    assert_text(split("team=a/b,zone=c/D"), "team=a/b|zone=c/D");
    assert_text(split("lib/a.so,lib/b.so"), "lib/a.so|lib/b.so");
}

static void rounding_carries_into_the_next_unit(void **state G_GNUC_UNUSED)
{
    assert_text(tmk_human_size(512), "512 B");
    assert_text(tmk_human_size(1536), "1.50 KiB");
    assert_text(tmk_human_size(1048575), "1.00 MiB");
    assert_text(tmk_human_count(0.25), "0.25");
    assert_text(tmk_human_count(-999999), "-1.00M");
    assert_text(tmk_human_count(INFINITY), "inf");
    assert_text(tmk_human_duration(12.34e6), "12.3 ms");
    assert_text(tmk_human_duration(59.99e9), "1m 0s");
    assert_text(tmk_human_duration(-312e9), "-5m 12s");
    assert_text(tmk_human_duration(3599.9e9), "1h 0m");
    assert_text(tmk_human_duration(52 * 3600e9), "2d 4h");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_are_read_as_people_write_them),
        cmocka_unit_test(arithmetic_is_exact_up_to_the_last_value),
        cmocka_unit_test(sizes_are_binary_and_numbers_decimal),
        cmocka_unit_test(what_is_printed_reads_back_the_same),
        cmocka_unit_test(bools_and_signals_take_any_case),
        cmocka_unit_test(a_list_keeps_the_commas_of_perf_events_and_globs),
        cmocka_unit_test(rounding_carries_into_the_next_unit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
