#include "query/cli/chart.h"

#include "base/clock.h"
#include "query/cli/terminal.h"
#include "tests/unit/unit.h"

#include <float.h>
#include <math.h>

#define NOON (INT64_C(1774785600) * TMK_SECOND)

/* A point every `spacing_ns` from noon, but for the NaNs. */
static GArray *points_of(const double *values, size_t count, int64_t spacing_ns)
{
    GArray *points = g_array_new(FALSE, FALSE, sizeof(tmk_chart_point));
    for (size_t i = 0; i < count; i++) {
        tmk_chart_point point = {NOON + (int64_t)i * spacing_ns, values[i]};
        if (!isnan(point.value)) {
            g_array_append_val(points, point);
        }
    }
    return points;
}

static tmk_chart chart_of(const tmk_chart_line *lines, size_t count)
{
    return (tmk_chart){.lines = lines,
                       .line_count = count,
                       .since = NOON,
                       .until = NOON + TMK_MINUTE,
                       .unit = "",
                       .width = 35,
                       .height = 5};
}

static char *draw(const tmk_chart *chart)
{
    GString *text = g_string_new(NULL);
    tmk_chart_draw(chart, text);
    return g_string_free(text, FALSE);
}

static void a_gap_is_drawn_as_a_gap(void **state G_GNUC_UNUSED)
{
    static const double values[] = {0, 0, 0, 20, 20, NAN, NAN, NAN, 10, 10, 10};
    g_autoptr(GArray) points = points_of(values, G_N_ELEMENTS(values), 6 * TMK_SECOND);
    tmk_chart chart = chart_of(&(tmk_chart_line){"web-1", points}, 1);
    g_autofree char *text = draw(&chart);
    assert_string_equal(text, "20 +         ****\n"
                              "   |        *\n"
                              "10 +        *               *******\n"
                              "   |       *\n"
                              " 0 +*******\n"
                              "   ++--------------+--------------+\n"
                              "12:00:00       12:00:30    12:01:00\n"
                              "* web-1  last 10          avg 8.75\n");
}

static void a_longer_interval_is_no_gap(void **state G_GNUC_UNUSED)
{
    double values[61];
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++) {
        values[i] = i < 30 || i % 6 == 0 ? 1 : NAN;
    }
    g_autoptr(GArray) points = points_of(values, G_N_ELEMENTS(values), TMK_SECOND);
    tmk_chart chart = chart_of(&(tmk_chart_line){"web-1", points}, 1);
    g_autofree char *text = draw(&chart);
    assert_true(g_regex_match_simple("[+|]\\*{25,}\n", text, 0, 0));
}

static void the_axis_is_round_in_the_unit_that_it_shows(void **state G_GNUC_UNUSED)
{
    static const double values[] = {1e6, 39e6};
    g_autoptr(GArray) points = points_of(values, 2, TMK_MINUTE);
    tmk_chart chart = chart_of(&(tmk_chart_line){"a", points}, 1);
    chart.height = 13;
    chart.is_rate = true;
    chart.unit = "bytes";
    g_autofree char *bytes = draw(&chart);
    assert_contains(bytes, "40.0 MiB/s +");
    assert_contains(bytes, "8.00 MiB/s +");
    assert_contains(bytes, "     0 B/s +");
    chart.unit = "ns";
    g_autofree char *share = draw(&chart);
    assert_contains(share, "4.0% +");
}

static void lines_differ_by_colour_or_else_by_mark(void **state G_GNUC_UNUSED)
{
    g_autoptr(GArray) low = points_of((double[]){1, 1}, 2, TMK_MINUTE);
    g_autoptr(GArray) high = points_of((double[]){9, 9}, 2, TMK_MINUTE);
    tmk_chart_line lines[] = {{"low", low}, {"high", high}};
    tmk_chart chart = chart_of(lines, 2);
    chart.unicode = true;
    g_autofree char *plain = draw(&chart);
    assert_null(strchr(plain, '\033'));
    assert_contains(plain, "*****");
    assert_contains(plain, "ooooo");
    assert_contains(plain, "\no high");

    chart.colour = true;
    g_autofree char *coloured = draw(&chart);
    assert_null(strchr(coloured, '*'));
    assert_contains(coloured, "\033[36m●\033[0m low");
    assert_contains(coloured, "\033[33m●\033[0m high");
}

static void any_values_and_times_stay_within_the_width(void **state G_GNUC_UNUSED)
{
    static const double extremes[] = {0,    -0.0,  1,      -1,      5e-324,
                                      1e-9, 7.5e9, 9.3e18, DBL_MAX, -DBL_MAX};
    static const int64_t times[][2] = {{NOON, NOON + 1},
                                       {NOON, NOON + TMK_HOUR},
                                       {-TMK_HOUR, NOON + TMK_HOUR},
                                       {INT64_MIN, INT64_MAX}};
    static const char *const units[] = {"", "ns", "bytes", "ratio"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 2000; round++) {
        double values[3];
        size_t count = (size_t)g_rand_int_range(random, 1, 4);
        for (size_t i = 0; i < count; i++) {
            values[i] = extremes[g_rand_int_range(random, 0, G_N_ELEMENTS(extremes))];
        }
        g_autoptr(GArray) points = points_of(values, count, TMK_SECOND);
        tmk_chart chart = chart_of(&(tmk_chart_line){"a", points}, 1);
        chart.since = times[round % 4][0];
        chart.until = times[round % 4][1];
        chart.unit = units[round / 4 % 4];
        chart.is_rate = g_rand_boolean(random);
        chart.unicode = g_rand_boolean(random);
        chart.width = g_rand_int_range(random, 28, 160);
        chart.height = g_rand_int_range(random, 5, 14);
        g_autofree char *text = draw(&chart);
        g_auto(GStrv) rows = g_strsplit(text, "\n", -1);
        assert_in_range(g_strv_length(rows), 6, chart.height + 4);
        for (char **row = rows; *row != NULL; row++) {
            if (tmk_terminal_text_width(*row) > chart.width) {
                fail_msg("wider than %d:\n%s", chart.width, text);
            }
        }
        assert_true(chart.unicode || g_str_is_ascii(text));
    }
}

int main(void)
{
    g_setenv("TZ", "UTC0", TRUE);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gap_is_drawn_as_a_gap),
        cmocka_unit_test(a_longer_interval_is_no_gap),
        cmocka_unit_test(the_axis_is_round_in_the_unit_that_it_shows),
        cmocka_unit_test(lines_differ_by_colour_or_else_by_mark),
        cmocka_unit_test(any_values_and_times_stay_within_the_width),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
