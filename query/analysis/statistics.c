#include "query/analysis/statistics.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>

#define MAD_TO_DEVIATION 1.482602218505602

static int compare_doubles(const void *a, const void *b)
{
    double x = *(const double *)a;
    double y = *(const double *)b;
    return (x > y) - (x < y);
}

void tmk_sort_doubles(double *values, size_t count)
{
    if (count > 1) {
        qsort(values, count, sizeof *values, compare_doubles);
    }
}

/* Moves the values below `pivot` (or those up to it) to the front, and counts them. It has no
 * branch on the data, which a processor could not predict. */
static size_t partition(double *values, size_t count, double pivot, gboolean take_equal)
{
    size_t front = 0;
    for (size_t i = 0; i < count; i++) {
        double value = values[i];
        values[i] = values[front];
        values[front] = value;
        front += take_equal ? value <= pivot : value < pivot;
    }
    return front;
}

/* Puts at `rank` the value that sorting would, with none greater before it and none less after. */
static void select_rank(double *values, size_t count, size_t rank)
{
    /* An order that defeats the choice of pivots is sorted instead. */
    for (unsigned rounds = 4 * g_bit_storage(count); count > 1 && rounds > 0; rounds--) {
        double a = values[count / 4];
        double b = values[count / 2];
        double pivot = MAX(MIN(a, b), MIN(MAX(a, b), values[count - 1 - count / 4]));
        size_t settled = partition(values, count, pivot, FALSE);
        if (rank < settled) {
            count = settled;
            continue;
        }
        settled += partition(values + settled, count - settled, pivot, TRUE);
        if (rank < settled) {
            return;
        }
        values += settled;
        count -= settled;
        rank -= settled;
    }
    tmk_sort_doubles(values, count);
}

double tmk_quantile(double *values, size_t count, double fraction)
{
    if (count == 0) {
        return NAN;
    }
    double place = fraction * (double)(count - 1);
    size_t rank = (size_t)place;
    select_rank(values, count, rank);
    double weight = place - (double)rank;
    if (weight == 0) {
        return values[rank];
    }
    double next = values[rank + 1];
    for (size_t i = rank + 2; i < count; i++) {
        next = MIN(next, values[i]);
    }
    return next == values[rank] ? next : values[rank] * (1 - weight) + next * weight;
}

double tmk_median(double *values, size_t count)
{
    return tmk_quantile(values, count, 0.5);
}

double tmk_mad(const double *values, size_t count, double center)
{
    g_autofree double *distances = g_new(double, count);
    for (size_t i = 0; i < count; i++) {
        distances[i] = values[i] == center ? 0 : fabs(values[i] - center);
    }
    return MAD_TO_DEVIATION * tmk_median(distances, count);
}

double tmk_mean(const double *values, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += values[i];
    }
    return count > 0 ? sum / (double)count : NAN;
}

double tmk_variance(const double *values, size_t count)
{
    double mean = tmk_mean(values, count);
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += (values[i] - mean) * (values[i] - mean);
    }
    return count > 1 ? sum / (double)(count - 1) : NAN;
}

double tmk_normal_tail(double z)
{
    return erfc(z / G_SQRT2) / 2;
}

static double log_gamma(double x)
{
    int sign; /* Plain lgamma would put it in a global. */
    return lgamma_r(x, &sign);
}

/* The regularized incomplete beta function, by its continued fraction and Lentz's method. It
 * converges quickly for x < (a + 1) / (a + b + 2). */
static double incomplete_beta(double x, double a, double b)
{
    double c = 1;
    double d = 1 / (1 - (a + b) * x / (a + 1));
    double fraction = d;
    for (int step = 2; step < 1000; step++) {
        double m = floor(step / 2.0);
        double term = step % 2 == 0 ? m * (b - m) : -(a + m) * (a + b + m);
        term *= x / ((a + step - 1) * (a + step));
        d = 1 / (1 + term * d);
        c = 1 + term / c;
        fraction *= c * d;
        if (fabs(c * d - 1) < 1e-13) {
            break;
        }
    }
    double log_beta = log_gamma(a) + log_gamma(b) - log_gamma(a + b);
    return exp(a * log(x) + b * log1p(-x) - log_beta) * fraction / a;
}

double tmk_student_tail(double t, double degrees)
{
    double a = degrees / 2;
    double x = degrees / (degrees + t * t);
    double both_tails =
        x < (a + 1) / (a + 2.5) ? incomplete_beta(x, a, 0.5) : 1 - incomplete_beta(1 - x, 0.5, a);
    return t >= 0 ? both_tails / 2 : 1 - both_tails / 2;
}

double tmk_student_bound(double chance, double degrees)
{
    double low = 0;
    double high = 1;
    while (tmk_student_tail(high, degrees) > chance) {
        low = high;
        high *= 2;
    }
    for (int i = 0; i < 30; i++) {
        double middle = (low + high) / 2;
        *(tmk_student_tail(middle, degrees) > chance ? &low : &high) = middle;
    }
    return (low + high) / 2;
}

/* Moves `next` past the values that equal `value`, and counts them. */
static double take_equal(const double *values, size_t count, size_t *next, double value)
{
    size_t first = *next;
    while (*next < count && values[*next] == value) {
        ++*next;
    }
    return (double)(*next - first);
}

tmk_rank_test tmk_mann_whitney(double *a, size_t a_count, double *b, size_t b_count)
{
    tmk_sort_doubles(a, a_count);
    tmk_sort_doubles(b, b_count);
    double total = (double)(a_count + b_count);
    double wins = 0;
    double untied = total * total * total;
    for (size_t i = 0, j = 0; i < a_count || j < b_count;) {
        double value = j == b_count || (i < a_count && a[i] < b[j]) ? a[i] : b[j];
        g_assert(!isnan(value));
        double b_below = (double)j;
        double a_equal = take_equal(a, a_count, &i, value);
        double b_equal = take_equal(b, b_count, &j, value);
        double tied = a_equal + b_equal;
        wins += a_equal * (b_below + b_equal / 2);
        untied -= tied * tied * tied;
    }
    double pairs = (double)a_count * (double)b_count;
    if (pairs == 0 || untied <= 0) {
        return (tmk_rank_test){.superiority = 0.5, .z = 0, .p = 1};
    }
    double deviation = sqrt(pairs * untied / (12 * total * (total - 1)));
    double excess = wins - pairs / 2;
    double z = copysign(MAX(fabs(excess) - 0.5, 0), excess) / deviation;
    return (tmk_rank_test){.superiority = wins / pairs, .z = z, .p = 2 * tmk_normal_tail(fabs(z))};
}
