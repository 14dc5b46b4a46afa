/* The statistics agree with their definitions, and with printed tables. */
#include "query/analysis/statistics.h"
#include "tests/unit/unit.h"

#include <math.h>

#define assert_near(actual, expected, error) assert_true(fabs((actual) - (expected)) <= (error))

static void fill(GRand *random, double *values, size_t count, int distinct)
{
    for (size_t i = 0; i < count; i++) {
        values[i] = g_rand_int_range(random, 0, distinct);
    }
}

static void a_quantile_is_what_sorting_gives(void **state)
{
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 2000; round++) {
        double values[200];
        size_t count = (size_t)g_rand_int_range(random, 1, 200);
        fill(random, values, count, round % 2 == 0 ? 3 : 1000);
        double fraction = g_rand_int_range(random, 0, 21) / 20.0;
        double found = tmk_quantile(values, count, fraction);
        tmk_sort_doubles(values, count);
        double place = fraction * (double)(count - 1);
        double low = values[(size_t)place];
        assert_near(found, low + (values[(size_t)ceil(place)] - low) * fmod(place, 1), 1e-9);
    }
    assert_true(isnan(tmk_median(NULL, 0)));
}

static void the_mad_ignores_a_wild_value(void **state)
{
    (void)state;
    assert_near(tmk_mad((double[]){1, 2, 3, 4, INFINITY}, 5, 3), 1.4826, 1e-4);
    assert_near(tmk_mad((double[]){7, 7, 9}, 3, 7), 0, 0);
}

static void tails_match_the_tables(void **state)
{
    (void)state;
    assert_near(tmk_normal_tail(1.959964), 0.025, 1e-7);
    assert_near(tmk_student_tail(0, 5), 0.5, 1e-12);
    assert_near(tmk_student_tail(-1, 1), 0.75, 1e-9);
    assert_near(tmk_student_tail(INFINITY, 3), 0, 0);
    assert_near(tmk_student_bound(0.025, 1), 12.706, 1e-3);
    assert_near(tmk_student_bound(0.0005, 10), 4.587, 1e-3);
    assert_near(tmk_student_bound(0.25, 30), 0.683, 1e-3);
    assert_near(tmk_student_bound(0.025, 1e6), 1.960, 1e-3);
}

static void the_rank_test_counts_pairs(void **state)
{
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    int alarms = 0;
    for (int round = 0; round < 2000; round++) {
        double a[30];
        double b[50];
        fill(random, a, 30, 4);
        fill(random, b, 50, 4);
        double wins = 0;
        for (int i = 0; i < 30 * 50; i++) {
            wins += (a[i % 30] > b[i / 30]) + (a[i % 30] == b[i / 30]) / 2.0;
        }
        tmk_rank_test test = tmk_mann_whitney(a, 30, b, 50);
        assert_near(test.superiority, wins / 1500, 1e-12);
        alarms += test.p < 0.1;
    }
    assert_in_range(alarms, 160, 240);
    assert_near(tmk_mann_whitney((double[]){4, 5, 6}, 3, (double[]){1, 2, 3}, 3).z, 1.7457, 1e-4);
    assert_near(tmk_mann_whitney((double[]){1, 1}, 2, (double[]){1}, 1).p, 1, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_quantile_is_what_sorting_gives),
        cmocka_unit_test(the_mad_ignores_a_wild_value),
        cmocka_unit_test(tails_match_the_tables),
        cmocka_unit_test(the_rank_test_counts_pairs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
