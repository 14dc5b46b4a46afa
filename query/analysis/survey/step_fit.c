#include "query/analysis/survey/step_fit.h"

#include "query/analysis/statistics.h"

#include <glib.h>
#include <math.h>

/* The variance that the level and its slope gain with each value, where the noise's is 1. */
typedef struct {
    double walk, bend;
} wandering;

static const wandering wanderings[] = {
    {0, 0},    {1e-3, 0}, {4e-3, 0}, {0.015, 0}, {0.05, 0}, {0.15, 0}, {0.5, 0},
    {1.5, 0},  {5, 0},    {50, 0},   {0, 1e-6},  {0, 1e-5}, {0, 1e-4}, {0, 1e-3},
    {0, 0.01}, {0, 0.1},  {0, 1},    {0, 10},    {0, 300},
};

/* How much each value of the noise may follow the one before it. */
static const double correlations[] = {0, 0.25, 0.5, 0.75};

#define UNKNOWN_VARIANCE 1e8

/* Added to the deviance of any model but the plainest, as each is less likely beforehand. */
#define COMPLEXITY_COST 3

/* Sums of products of the errors with which a Kalman filter predicts the values (y), and a step of
 * 1 (x). The step's size is then a regression of the one on the other. */
typedef struct {
    double yy, xy, xx;
} products;

typedef struct {
    double y, x;
} errors;

typedef struct {
    products same, lagged, earlier; /* Each error with itself, with the one before, and that too. */
    errors before_gap, after_gap;   /* This pair is not in those sums. */
    double gap_length;
    double log_determinant;
    double count;
} filtered;

typedef struct {
    double level, slope;
} course;

static double follow(course *state, double value, double elapsed, course gain)
{
    state->level += state->slope * elapsed;
    double error = value - state->level;
    state->level += gain.level * error;
    state->slope += gain.slope * error;
    return error;
}

typedef struct {
    double level, both, slope;
} covariance;

/* Takes one more value into account. Gives the variance of the error in predicting it. */
static double advance(covariance *p, wandering model, double elapsed, course *gain)
{
    double bent = model.bend * elapsed;
    p->level += elapsed * (2 * p->both + elapsed * (p->slope + bent / 3) + model.walk);
    p->both += elapsed * (p->slope + bent / 2);
    p->slope += bent;
    double variance = p->level + 1;
    *gain = (course){p->level / variance, p->both / variance};
    *p = (covariance){gain->level, gain->slope, p->slope - gain->slope * p->both};
    return variance;
}

static void add_products(products *sums, errors a, errors b, double weight)
{
    sums->yy += weight * a.y * b.y;
    sums->xy += weight * (a.x * b.y + a.y * b.x) / 2;
    sums->xx += weight * a.x * b.x;
}

static filtered filter(const tmk_gapped_series *series, wandering model)
{
    filtered sums = {0};
    covariance p = {1, 0, UNKNOWN_VARIANCE};
    course values = {series->values[0], 0};
    course step = {0};
    errors previous = {0};
    double determinant = 1;
    for (size_t i = 1, last = 0; i < series->count; last = i++) {
        i = i == series->gap_first ? series->gap_end : i;
        double elapsed = series->times[i] - series->times[last];
        course gain;
        double variance = advance(&p, model, elapsed, &gain);
        double weight = 1 / sqrt(variance);
        errors now = {weight * follow(&values, series->values[i], elapsed, gain),
                      weight * follow(&step, i >= series->gap_end, elapsed, gain)};
        if (last == 0) {
            continue; /* It only gives the slope its start. */
        }
        if (i == series->gap_end) {
            sums.before_gap = previous;
            sums.after_gap = now;
            sums.gap_length = elapsed;
        } else {
            add_products(&sums.same, now, now, 1);
            add_products(&sums.lagged, now, previous, 1);
            add_products(&sums.earlier, previous, previous, 1);
        }
        previous = now;
        sums.count++;
        determinant *= variance;
        if (determinant > 1e200) {
            sums.log_determinant += log(determinant);
            determinant = 1;
        }
    }
    sums.log_determinant += log(determinant);
    return sums;
}

typedef struct {
    double size;
    double with, without; /* The deviances. */
} regression;

/* Takes from each error what the one before it predicts, and fits the step to the rest. */
static regression regress(const filtered *sums, double r)
{
    products all = {sums->same.yy - r * (2 * sums->lagged.yy - r * sums->earlier.yy),
                    sums->same.xy - r * (2 * sums->lagged.xy - r * sums->earlier.xy),
                    sums->same.xx - r * (2 * sums->lagged.xx - r * sums->earlier.xx)};
    double across = pow(r, MAX(sums->gap_length, 1));
    errors left = {sums->after_gap.y - across * sums->before_gap.y,
                   sums->after_gap.x - across * sums->before_gap.x};
    double weight = (1 - r * r) / (1 - across * across);
    add_products(&all, left, left, weight);

    double size = all.xy / all.xx;
    double unexplained = MAX(all.yy - size * all.xy, all.yy * 1e-10); /* There may be no noise. */
    double common = sums->log_determinant - log(weight);
    return (regression){size, sums->count * log(unexplained) + common,
                        sums->count * log(all.yy) + common};
}

tmk_step_fit tmk_step_fit_of(const tmk_gapped_series *series)
{
    tmk_step_fit fit = {.p = 1};
    double without = INFINITY;
    double with = INFINITY;
    double count = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(wanderings); i++) {
        filtered sums = filter(series, wanderings[i]);
        count = sums.count;
        for (size_t j = 0; j < G_N_ELEMENTS(correlations); j++) {
            regression found = regress(&sums, correlations[j]);
            double cost = COMPLEXITY_COST * ((i > 0) + (j > 0));
            without = fmin(without, found.without + cost);
            if (found.with + cost < with) {
                with = found.with + cost;
                fit.size = found.size;
                fit.rests_on_jump = wanderings[i].walk >= 0.5 || correlations[j] > 0.5;
            }
        }
    }
    double degrees = count - 1;
    if (degrees >= 1 && isfinite(without - with) && without > with) {
        fit.p = 2 * tmk_student_tail(sqrt(degrees * expm1((without - with) / count)), degrees);
    }
    return fit;
}
