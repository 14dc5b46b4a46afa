#include "query/analysis/survey/step.h"

#include "query/analysis/statistics.h"
#include "query/analysis/survey/step_fit.h"
#include "query/analysis/survey/tail.h"

#include <math.h>

#define LEAST_CHANGE 0.01 /* Of the level. */
#define RIVAL_SHARE 0.7   /* A jump of this much of the step, at another time, rivals it. */
#define FAR_BEYOND 6      /* Times the next largest jump, which no tail explains. */

enum {
    MOST = TMK_GRID_MAX_BUCKETS,
    LEAST_PER_WINDOW = 3
};

/* The values that were measured. */
typedef struct {
    double times[MOST], values[MOST];
    double totals[MOST + 1]; /* Of the values before each. */
    size_t count;
    size_t first, split, end; /* The windows. */
} points;

/* The points that a step may lie among. */
typedef struct {
    size_t first, end;
} gap;

static void add_up(points *all)
{
    all->totals[0] = 0;
    for (size_t i = 0; i < all->count; i++) {
        all->totals[i + 1] = all->totals[i] + (all->values[i] - all->values[0]);
    }
}

static double mean_of(const points *all, size_t first, size_t end)
{
    return all->values[0] + (all->totals[end] - all->totals[first]) / (double)(end - first);
}

static void gather(const tmk_step_question *question, points *all)
{
    all->count = all->first = all->split = all->end = 0;
    for (size_t i = 0; i < question->count; i++) {
        if (!isnan(question->values[i])) {
            all->times[all->count] = (double)i;
            all->values[all->count++] = question->values[i];
            all->first += i + question->window < question->split;
            all->split += i < question->split;
            all->end += i < question->split + question->window;
        }
    }
    add_up(all);
}

/* The mean of `width` points after a gap, less that of as many before it. */
static double jump(const points *all, gap at, size_t width)
{
    return mean_of(all, at.end, at.end + width) - mean_of(all, at.first - width, at.first);
}

static size_t widest(const points *all, gap at)
{
    return MIN(at.first - all->first, all->end - at.end);
}

static bool is_large(double size, double before, double after)
{
    return size != 0 && fabs(size) >= LEAST_CHANGE * MAX(fabs(before), fabs(after));
}

static double median_of_five(const double *v)
{
    double low = MAX(MIN(v[0], v[1]), MIN(v[2], v[3]));
    double high = MIN(MAX(v[0], v[1]), MAX(v[2], v[3]));
    return MAX(MIN(low, high), MIN(MAX(low, high), v[4]));
}

/* Cuts spikes down to what is common on either side of the split. A running median keeps edges. */
static void cut_spikes(points *all)
{
    double smooth[MOST];
    double distances[MOST];
    for (size_t i = 0; i < all->count; i++) {
        smooth[i] = median_of_five(&all->values[CLAMP(i, 2, all->count - 3) - 2]);
        distances[i] = fabs(all->values[i] - smooth[i]);
    }
    double limit = 1.5 * MAX(tmk_quantile(distances, all->split, 0.9),
                             tmk_quantile(distances + all->split, all->count - all->split, 0.9));
    for (size_t i = 0; i < all->count; i++) {
        all->values[i] = CLAMP(all->values[i], smooth[i] - limit, smooth[i] + limit);
    }
    add_up(all);
}

/* The same jump at the other times, less their median, which is the trend's part. */
typedef struct {
    double sizes[MOST];
    size_t count;
    double trend;
} other_jumps;

static void find_other_jumps(const points *all, gap at, size_t width, other_jumps *others)
{
    size_t length = at.end - at.first;
    double sorted[MOST];
    others->count = 0;
    for (size_t first = width; first + length + width <= all->count; first += MAX(1, width / 3)) {
        if (first + length + width <= at.first || first >= at.end + width) {
            sorted[others->count] = jump(all, (gap){first, first + length}, width);
            others->sizes[others->count] = sorted[others->count];
            others->count++;
        }
    }
    others->trend = others->count > 0 ? tmk_median(sorted, others->count) : 0;
    for (size_t i = 0; i < others->count; i++) {
        others->sizes[i] -= others->trend;
    }
}

/* A quick look that spares most series the rest: is the jump unusual at any width? */
static bool may_step(const points *all, double level)
{
    gap at = {all->split, all->split};
    for (size_t width = MIN(widest(all, at), all->count / 6); width > 0; width /= 2) {
        double own = jump(all, at, width);
        if (!is_large(2 * own, level, 0)) {
            continue;
        }
        other_jumps others;
        find_other_jumps(all, at, width, &others);
        if (others.count > 0 &&
            fabs(own - others.trend) > 3 * tmk_mad(others.sizes, others.count, 0)) {
            return true;
        }
    }
    return false;
}

/* How many separate times the jumps reach `size`, up or down. */
static int count_rivals(const other_jumps *others, double size)
{
    int rivals = 0;
    double side = 0;
    for (size_t i = 0; i < others->count; i++) {
        side = side * others->sizes[i] < size / 2 ? 0 : side;
        if (side == 0 && fabs(others->sizes[i]) >= size) {
            side = copysign(1, others->sizes[i]);
            rivals++;
        }
    }
    return rivals;
}

static size_t widest_with_others(const points *all, gap at)
{
    return MAX(1, MIN(widest(all, at) * 2 / 3, all->count / 8));
}

/* The largest jump, of any width, whose like the series has at most once more: back again, or for
 * another cause. It is 0 if there is none. */
static double rare_jump(const points *all, gap at)
{
    double largest = 0;
    for (size_t width = widest_with_others(all, at); width > 0; width /= 2) {
        other_jumps others;
        find_other_jumps(all, at, width, &others);
        double own = jump(all, at, width) - others.trend;
        if (fabs(own) > fabs(largest) && count_rivals(&others, RIVAL_SHARE * fabs(own)) <= 1) {
            largest = own;
        }
    }
    return largest;
}

/* Half of the step is still there over the whole windows, give or take how the series wanders. */
static bool lasts(const points *all, gap at, double size)
{
    size_t width = widest_with_others(all, at);
    other_jumps others;
    find_other_jumps(all, at, width, &others);
    double length = (double)(at.end - at.first);
    double stretch = ((double)widest(all, at) + length) / ((double)width + length);
    double trend = others.trend * stretch;
    double slack = others.count > 0 ? 2 * stretch * tmk_mad(others.sizes, others.count, 0) : 0;
    return (jump(all, at, widest(all, at)) - trend) / size + slack / fabs(size) >= 0.5;
}

/* The fit takes a walk's moves to be normal. If they are not, one alone may make the jump across
 * the gap: this is the chance of that. One other jump is set aside if it stands alone, as above. */
static double chance_of_one_move(const points *all, gap at)
{
    other_jumps others;
    find_other_jumps(all, (gap){at.first, at.first}, 1, &others);
    double moves[MOST];
    size_t count = 0;
    for (size_t i = 0; i < others.count; i++) {
        moves[count] = fabs(others.sizes[i]);
        count += moves[count] > 0 && (i + 1 < at.first || i + 1 >= at.end);
    }
    tmk_sort_doubles(moves, count);
    if (count <= 2 || moves[count - 1] > FAR_BEYOND * moves[count - 3]) {
        count -= MIN(count, 2); /* It may fall in two buckets. */
    }
    double tries = (double)(at.end - at.first + 1);
    double own = fabs(jump(all, at, 1) - tries * others.trend);
    if (count == 0 || own > FAR_BEYOND * moves[count - 1]) {
        return 0;
    }
    return tries * tmk_tail_chance(moves, count, 0, own);
}

static tmk_step_fit fit_across(const points *all, gap at)
{
    double rare = rare_jump(all, at);
    if (rare == 0) {
        return (tmk_step_fit){.p = 1};
    }
    tmk_step_fit fit = tmk_step_fit_of(
        &(tmk_gapped_series){all->times, all->values, all->count, at.first, at.end});
    if (fit.p > 0.01 || rare / fit.size < RIVAL_SHARE || !lasts(all, at, fit.size)) {
        fit.p = 1;
    } else if (fit.rests_on_jump) {
        fit.p = fmax(fit.p, chance_of_one_move(all, at));
    }
    return fit;
}

/* The windows' means, unless a trend or a cycle makes their difference misleading. */
static tmk_level_step describe(const points *measured, gap at, tmk_step_fit fit)
{
    tmk_level_step step = {mean_of(measured, measured->first, at.first),
                           mean_of(measured, at.end, measured->end), fit.p};
    if (fabs(step.after - step.before - fit.size) > fabs(fit.size) / 2) {
        size_t width = MIN(widest(measured, at), 5);
        step.before = mean_of(measured, at.first - width, at.first);
        step.after = mean_of(measured, at.end, at.end + width);
    }
    bool agrees = (step.after - step.before) / fit.size > 0;
    step.p = agrees && is_large(step.after - step.before, step.before, step.after) ? step.p : 1;
    return step;
}

/* A change may come at once, a little later, or slowly; and a typed time may be a little late. */
static void try_gaps(const points *measured, tmk_level_step *step)
{
    points all = *measured;
    cut_spikes(&all);
    double spacing = (all.times[all.count - 1] - all.times[0]) / (double)(all.count - 1);
    for (size_t i = 0; i < all.count; i++) {
        all.times[i] /= spacing;
    }
    size_t width = widest(&all, (gap){all.split, all.split});
    const size_t lengths[] = {1, width / 10, width / 3};
    for (size_t i = 0; i < G_N_ELEMENTS(lengths); i++) {
        gap at = {all.split - lengths[i] / 3, all.split + lengths[i]};
        if (i > 0 && lengths[i] <= 1) {
            continue;
        }
        tmk_step_fit fit = fit_across(&all, at);
        fit.p *= i == 0 ? 2 : 4; /* For having three tries. */
        if (fit.p < step->p) {
            tmk_level_step found = describe(measured, at, fit);
            *step = found.p < step->p ? found : *step;
        }
    }
}

static bool is_constant(const points *all)
{
    for (size_t i = 1; i < all->count; i++) {
        if (all->values[i] != all->values[0]) {
            return false;
        }
    }
    return true;
}

tmk_step_outcome tmk_step_test(const tmk_step_question *question, tmk_level_step *step)
{
    points all;
    gather(question, &all);
    if (widest(&all, (gap){all.split, all.split}) < LEAST_PER_WINDOW) {
        return TMK_STEP_TOO_FEW;
    }
    *step =
        (tmk_level_step){mean_of(&all, all.first, all.split), mean_of(&all, all.split, all.end), 1};
    if (is_constant(&all)) {
        return TMK_STEP_CONSTANT;
    }
    if (may_step(&all, MAX(fabs(step->before), fabs(step->after)))) {
        try_gaps(&all, step);
    }
    return TMK_STEP_TESTED;
}
