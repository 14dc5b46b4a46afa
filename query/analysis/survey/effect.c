#include "query/analysis/survey/effect.h"

#include "query/analysis/statistics.h"
#include "query/analysis/survey/track.h"

#include <math.h>

enum {
    LEAST_BUCKETS = 3,
    HOSTS_PER_SIDE = 3, /* For each side to show its own spread, */
    HOSTS_IN_ALL = 5    /* or for the two to share one. */
};

void tmk_side_tally_add(tmk_side_tally *tally, double overall, const double *values, size_t count)
{
    double distance = overall - tally->mean;
    tally->mean += distance / (double)++tally->hosts;
    tally->squares += distance * (overall - tally->mean);
    double known[TMK_TALLY_BUCKETS];
    double mean = tmk_mean(known, tmk_track_known(values, count, known));
    for (size_t i = 0; i < count; i++) {
        if (!isnan(values[i])) {
            tally->distances[i] += values[i] - mean;
            tally->counts[i]++;
        }
    }
}

typedef struct {
    double variance, degrees;
} doubt;

/* Buckets that follow each other are worth fewer than their number: a trend or a walk, two. */
static doubt doubt_over_time(const tmk_side_tally *tally)
{
    double count = 0;
    double squares = 0;
    double lagged = 0;
    double previous = 0;
    for (size_t i = 0; i < TMK_TALLY_BUCKETS; i++) {
        if (tally->counts[i] > 0) {
            double distance = tally->distances[i] / tally->counts[i];
            squares += distance * distance;
            lagged += distance * previous;
            previous = distance;
            count++;
        }
    }
    if (count < LEAST_BUCKETS) {
        return (doubt){NAN, NAN};
    }
    double follows = squares > 0 ? lagged / squares : 0;
    follows = CLAMP(follows + (1 + 3 * follows) / count, 0, 1); /* Few buckets understate it. */
    double worth = MAX(2, count * (1 - follows) / (1 + follows));
    return (doubt){squares / count / (worth - 1), worth - 1};
}

static doubt doubt_over_hosts(const tmk_side_tally *tally)
{
    double hosts = (double)tally->hosts;
    return (doubt){tally->squares / (hosts - 1) / hosts, hosts - 1};
}

/* By Welch and Satterthwaite. */
static bool combine(doubt a, doubt b, tmk_effect *effect)
{
    double sum = a.variance + b.variance;
    double share = sum > 0 ? a.variance / sum : 0.5;
    effect->a_variance = a.variance;
    effect->b_variance = b.variance;
    effect->degrees = 1 / (share * share / a.degrees + (1 - share) * (1 - share) / b.degrees);
    return isfinite(sum) && isfinite(effect->degrees);
}

bool tmk_effect_of(const tmk_side_tally *a, const tmk_side_tally *b, bool other_hosts,
                   tmk_effect *effect)
{
    *effect = (tmk_effect){.a = a->mean, .b = b->mean};
    if (a->hosts == 0 || b->hosts == 0) {
        return false;
    }
    bool over_time = combine(doubt_over_time(a), doubt_over_time(b), effect);
    if (!other_hosts) {
        return over_time; /* The hosts go through the same time together, so more prove no more. */
    }
    size_t hosts = a->hosts + b->hosts;
    double shared = hosts > 2 ? (a->squares + b->squares) / (double)(hosts - 2) : 0;
    effect->by_hosts = hosts >= HOSTS_IN_ALL;
    if (!effect->by_hosts) {
        effect->a_variance = MAX(effect->a_variance, shared / (double)a->hosts);
        effect->b_variance = MAX(effect->b_variance, shared / (double)b->hosts);
        return over_time;
    }
    if (MIN(a->hosts, b->hosts) >= HOSTS_PER_SIDE) {
        return combine(doubt_over_hosts(a), doubt_over_hosts(b), effect);
    }
    effect->a_variance = shared / (double)a->hosts;
    effect->b_variance = shared / (double)b->hosts;
    effect->degrees = (double)(hosts - 2);
    return isfinite(shared);
}

/* Where both are well above 0 the logarithm of their ratio is what is tested. */
static bool is_ratio(const tmk_effect *effect)
{
    return effect->a > 3 * sqrt(effect->a_variance) && effect->b > 3 * sqrt(effect->b_variance);
}

static double size_of(const tmk_effect *effect)
{
    return is_ratio(effect) ? log(effect->b / effect->a) : effect->b - effect->a;
}

static double error_of(const tmk_effect *effect)
{
    double a = sqrt(effect->a_variance);
    double b = sqrt(effect->b_variance);
    return is_ratio(effect) ? hypot(a / effect->a, b / effect->b) : hypot(a, b);
}

double tmk_effect_chance(const tmk_effect *effect)
{
    double size = fabs(size_of(effect));
    return size > 0 ? 2 * tmk_student_tail(size / error_of(effect), effect->degrees) : 1;
}

void tmk_effect_interval(const tmk_effect *effect, double risk, double *low, double *high)
{
    double size = size_of(effect);
    double margin = error_of(effect) * tmk_student_bound(risk / 2, effect->degrees);
    double scale = effect->a != 0 ? fabs(effect->a) : NAN;
    *low = is_ratio(effect) ? expm1(size - margin) : (size - margin) / scale;
    *high = is_ratio(effect) ? expm1(size + margin) : (size + margin) / scale;
}
