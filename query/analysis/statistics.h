/* Statistics on arrays of doubles. No value may be NaN. A statistic of too few values is NaN.
 *
 * Threads: any. */
#pragma once

#include <stddef.h>

/* These take linear time, and reorder the values. `fraction` is from 0 to 1; the result is
 * interpolated linearly, as SQL's percentile is. */
double tmk_quantile(double *values, size_t count, double fraction);
double tmk_median(double *values, size_t count);

/* The median distance from `center`, scaled so that for normal data it is the standard deviation.
 * It is 0 if most values are equal. The values are left as they are. */
double tmk_mad(const double *values, size_t count, double center);

double tmk_mean(const double *values, size_t count);
double tmk_variance(const double *values, size_t count); /* Of a sample: over `count` - 1. */

void tmk_sort_doubles(double *values, size_t count);

/* The chance that a variable exceeds the argument: one tail. */
double tmk_normal_tail(double z);
double tmk_student_tail(double t, double degrees);

/* The `t` whose tail is `chance`, which is above 0 and at most 0.5. */
double tmk_student_bound(double chance, double degrees);

typedef struct {
    double superiority; /* The chance that an `a` exceeds a `b`, with a tie as half. */
    double z;           /* Positive if `a` tends to be greater. */
    double p;           /* Both tails, by the normal approximation. */
} tmk_rank_test;

/* The Mann-Whitney U test, corrected for ties and continuity. It sorts both arrays. With an empty
 * side, or all values equal, the result is {0.5, 0, 1}. */
tmk_rank_test tmk_mann_whitney(double *a, size_t a_count, double *b, size_t b_count);
