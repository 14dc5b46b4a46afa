#include "query/analysis/survey/tail.h"

#include "query/analysis/statistics.h"

#include <glib.h>
#include <math.h>

enum {
    FIT_ROUNDS = 12
};

static const struct {
    double degrees;
    double peak; /* The density at 0. */
    double prior;
} shapes[] = {
    {1, 0.318310, 0.03}, {2, 0.353553, 0.07},  {3, 0.367553, 0.08},
    {5, 0.379607, 0.08}, {10, 0.389108, 0.14}, {100, 0.397946, 0.6},
};

/* The likeliest square of the scale, by reweighting. */
static double fit_variance(const double *values, size_t count, double degrees, double variance)
{
    for (int round = 0; round < FIT_ROUNDS; round++) {
        double sum = 0;
        double weights = 0;
        for (size_t i = 0; i < count; i++) {
            double square = values[i] * values[i];
            double weight = 1 / (degrees + square / variance);
            sum += weight * square;
            weights += weight;
        }
        variance = sum / weights;
    }
    return variance;
}

static double log_likelihood(const double *values, size_t count, size_t shape, double variance)
{
    double degrees = shapes[shape].degrees;
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += log1p(values[i] * values[i] / (variance * degrees));
    }
    return (double)count * log(shapes[shape].peak / sqrt(variance)) - sum * (degrees + 1) / 2;
}

double tmk_tail_chance(const double *others, size_t count, double noise, double distance)
{
    double start = pow(tmk_mad(others, count, 0), 2);
    double fits[G_N_ELEMENTS(shapes)];
    double tails[G_N_ELEMENTS(shapes)];
    double best = -INFINITY;
    for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++) {
        double variance = fit_variance(others, count, shapes[i].degrees, start);
        fits[i] = log(shapes[i].prior) + log_likelihood(others, count, i, variance);
        best = MAX(best, fits[i]);
        /* Not knowing the scale makes the tail heavier still. */
        double degrees = 1 / (1 / shapes[i].degrees + 1 / (double)count);
        tails[i] = 2 * tmk_student_tail(distance / MAX(sqrt(variance), noise), degrees);
    }
    double chance = 0;
    double weights = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++) {
        chance += exp(fits[i] - best) * tails[i];
        weights += exp(fits[i] - best);
    }
    return isnan(chance) ? 1 : chance / weights;
}
