#include "query/cli/time_range.h"

#include "base/clock.h"
#include "tests/unit/unit.h"

/* 2026-03-29T12:00:00Z: 14:00 in the tests' zone, whose clocks went forward that night. */
#define NOW (INT64_C(1774785600) * TMK_SECOND)

static int64_t parse(const char *text)
{
    g_autoptr(GError) error = NULL;
    int64_t ns = 0;
    tmk_time_parse(text, NOW, &ns, &error);
    assert_no_error(error);
    return ns;
}

static void a_duration_is_that_long_ago(void **state G_GNUC_UNUSED)
{
    static const char *const spellings[] = {"10m", "-10m", " 10 Minutes ago ", "600s", "10MIN"};
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        assert_int_equal(parse(spellings[i]), NOW - 10 * TMK_MINUTE);
    }
    assert_int_equal(parse("Now"), NOW);
    int64_t ns;
    assert_false(tmk_time_parse("6M", NOW, &ns, NULL)); /* Perhaps months. */
}

static void a_time_of_day_is_its_latest_occurrence(void **state G_GNUC_UNUSED)
{
    assert_int_equal(parse("14:00"), NOW);
    assert_int_equal(parse("9:30"), NOW - 270 * TMK_MINUTE);
    assert_int_equal(parse("13:59:59.000000001"), NOW - TMK_SECOND + 1);
    assert_int_equal(parse("11:00Z"), NOW - TMK_HOUR);
    /* The day before had the winter's offset. */
    assert_int_equal(parse("14:03"), NOW - 23 * TMK_HOUR + 3 * TMK_MINUTE);
}

static void iso_8601_is_local_unless_it_names_a_zone(void **state G_GNUC_UNUSED)
{
    static const char *const spellings[] = {"2026-03-29T12:00:00Z",   "2026-03-29t12:00z",
                                            "2026-03-29 14:00",       "2026-03-29T17:30+05:30",
                                            "2026-03-29 04:00 -0800", "2026-03-29 12:00:00.000 UTC",
                                            "20260329T120000Z",       "@1774785600",
                                            "1774785600000000000"};
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        assert_int_equal(parse(spellings[i]), NOW);
    }
    assert_int_equal(parse("2026-03-29"), NOW - 13 * TMK_HOUR);
    assert_int_equal(parse("1969-12-31T23:59:59.5Z"), -500 * TMK_MS);
}

static void what_is_ambiguous_or_impossible_is_refused_by_name(void **state G_GNUC_UNUSED)
{
    static const char *const wrong[] = {"",    "1403", "yesterday",  "25:00",      "2026-02-30",
                                        "+5m", "@",    "9999-01-01", "03/04/2026", "--5m"};
    for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++) {
        g_autoptr(GError) error = NULL;
        int64_t ns = 0;
        assert_false(tmk_time_parse(wrong[i], NOW, &ns, &error));
        g_autofree char *quoted = g_strdup_printf("'%s'", wrong[i]);
        assert_contains(error->message, quoted);
    }
}

static void a_range_may_end_later_today(void **state G_GNUC_UNUSED)
{
    tmk_time_range range;
    assert_true(tmk_time_range_parse("13:50", "14:30", NOW, &range, NULL));
    assert_int_equal(range.since, NOW - 10 * TMK_MINUTE);
    assert_int_equal(range.until, NOW + 30 * TMK_MINUTE);

    assert_true(tmk_time_range_parse("", "", NOW, &range, NULL));
    assert_int_equal(range.since, TMK_NO_SINCE);
    assert_int_equal(range.until, TMK_NO_UNTIL);
    assert_int_equal(tmk_time_range_length(range), INT64_MAX);
}

static void a_range_that_runs_backwards_is_refused(void **state G_GNUC_UNUSED)
{
    g_autoptr(GError) error = NULL;
    tmk_time_range range;
    assert_false(tmk_time_range_parse("5m", "10m", NOW, &range, &error));
    assert_contains(error->message, "is not before");
}

static void steps_are_round_on_the_local_clock(void **state G_GNUC_UNUSED)
{
    assert_int_equal(tmk_time_round_step(0), TMK_MS);
    assert_int_equal(tmk_time_round_step(11 * TMK_SECOND), 15 * TMK_SECOND);
    assert_int_equal(tmk_time_round_step(TMK_HOUR), TMK_HOUR);
    assert_int_equal(tmk_time_next_local(NOW, 24 * TMK_HOUR), NOW + 10 * TMK_HOUR);
    assert_int_equal(tmk_time_next_local(NOW, TMK_HOUR), NOW);
}

int main(void)
{
    g_setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", TRUE);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_duration_is_that_long_ago),
        cmocka_unit_test(a_time_of_day_is_its_latest_occurrence),
        cmocka_unit_test(iso_8601_is_local_unless_it_names_a_zone),
        cmocka_unit_test(what_is_ambiguous_or_impossible_is_refused_by_name),
        cmocka_unit_test(a_range_may_end_later_today),
        cmocka_unit_test(a_range_that_runs_backwards_is_refused),
        cmocka_unit_test(steps_are_round_on_the_local_clock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
