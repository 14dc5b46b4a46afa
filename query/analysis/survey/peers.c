#include "query/analysis/survey/peers.h"

#include "query/analysis/statistics.h"
#include "query/analysis/survey/survey.h"
#include "query/analysis/survey/tail.h"

#include <math.h>

#define LEAST_GAP 0.05 /* Between an odd value and the median, as tmk_relative_gap. */
#define LEAST_ERRORS 3 /* Likewise, in its own errors: one brief burst does not reach it. */
#define CLEAR_STEP 1.5 /* The nearest odd value lies this many times as far as the next peer. */
#define CAUTION 4      /* Real tails are rougher than any that is fitted. */
#define LEAST_GAP_IF_FEW 0.2
#define ALWAYS_FAR 10 /* A ratio that counts however loosely the other measures agree. */

enum {
    ONE_ODD_IN = 8,
    FEW_PEERS = 60
};

static int by_value(const void *left, const void *right)
{
    const tmk_peer *a = left;
    const tmk_peer *b = right;
    return (a->value > b->value) - (a->value < b->value);
}

static double median_of_sorted(const tmk_peer *peers, size_t count)
{
    return (peers[(count - 1) / 2].value + peers[count / 2].value) / 2;
}

/* The logarithm of their ratio, which stays finite if one is 0. */
static double log_ratio(double a, double b)
{
    return -log(MAX(1 - tmk_relative_gap(a, b), 1e-3));
}

double tmk_peers_spread(GArray *peers)
{
    g_array_sort(peers, by_value);
    const tmk_peer *all = (const void *)peers->data;
    double median = median_of_sorted(all, peers->len);
    g_autofree double *ratios = g_new(double, peers->len);
    for (size_t i = 0; i < peers->len; i++) {
        ratios[i] = log_ratio(all[i].value, median);
    }
    double spread = tmk_mad(ratios, peers->len, 0);
    return spread > 0 ? spread : NAN;
}

/* The peers on one side of the median. Each side is judged alone, as a spread may be skewed. */
typedef struct {
    tmk_peer *all;
    size_t count;
    bool above;
    double median;
    double noise;      /* The typical peer's error, */
    double *distances; /* and how far each lies, the farthest first, in the same terms. */
    bool by_ratio;
    size_t beyond; /* How many of them are not 0. */
} side;

static tmk_peer *peer_at(const side *half, size_t place)
{
    return &half->all[half->above ? half->count - 1 - place : place];
}

static double distance_of(const side *half, double value)
{
    return half->by_ratio ? log_ratio(value, half->median) : fabs(value - half->median);
}

/* Below the median of what cannot be negative, distances are ratios: else none could be far. */
static void measure(side *half)
{
    half->by_ratio = !half->above && half->all[0].value >= 0 && half->median > 0;
    half->noise /= half->by_ratio ? half->median : 1;
    for (half->beyond = 0; half->beyond < half->count; half->beyond++) {
        double value = peer_at(half, half->beyond)->value;
        if (half->above ? value <= half->median : value >= half->median) {
            break;
        }
        half->distances[half->beyond] = distance_of(half, value);
    }
}

static bool is_plain(const side *half, const tmk_peer *peer)
{
    return tmk_relative_gap(peer->value, half->median) >= LEAST_GAP &&
           fabs(peer->value - half->median) >= LEAST_ERRORS * peer->error;
}

/* Few peers cannot show a distribution's tail, and nor can those that are all equal. Then it takes
 * a gap that is large by every yardstick that there is. */
static bool is_far_from_few(const side *half, size_t odd, const tmk_peer_rules *rules)
{
    size_t count = half->count - odd;
    const tmk_peer *rest = half->above ? half->all : half->all + odd;
    double median = median_of_sorted(rest, count);
    g_autofree double *values = g_new(double, count);
    for (size_t i = 0; i < count; i++) {
        values[i] = rest[i].value;
    }
    double reach = MAX(rest[count - 1].value - median, median - rest[0].value);
    double value = peer_at(half, odd - 1)->value;
    return (count < FEW_PEERS || half->beyond == odd) &&
           fabs(value - median) >= MAX(10 * sqrt(tmk_variance(values, count)), 5 * reach) &&
           half->distances[odd - 1] >= 6 * half->noise &&
           tmk_relative_gap(value, median) >= LEAST_GAP_IF_FEW &&
           log_ratio(value, median) >= MIN(6 * rules->usual_spread, log(ALWAYS_FAR));
}

/* If the other side is much like the peers of this one, adds its distances after them: twice as
 * many show the tail's shape far better. Gives how many there are in all. */
static size_t add_mirror(const side *half, size_t odd)
{
    double *mirror = half->distances + half->beyond;
    size_t count = 0;
    for (size_t place = half->count; place-- > half->beyond;) {
        mirror[count] = distance_of(half, peer_at(half, place)->value);
        count += mirror[count] > 0;
    }
    size_t own = half->beyond - odd;
    double width = count > 0 ? mirror[count / 8] / half->distances[odd + own / 8] : 0;
    bool is_alike = width > 0.7 && width < 1 / 0.7 && mirror[0] <= 2 * half->distances[odd];
    return own + (is_alike ? count : 0);
}

static double chance_of(const side *half, size_t odd, size_t place)
{
    if (half->beyond == odd) {
        return NAN;
    }
    size_t others = add_mirror(half, odd);
    return CAUTION * (double)(half->count * odd) *
           tmk_tail_chance(half->distances + odd, others, half->noise, half->distances[place]);
}

/* The most that are odd together come first, or each would hide the others. */
static void judge_side(side *half, const tmk_peer_rules *rules)
{
    measure(half);
    size_t most = MAX(half->count >= 7 ? 2 : 1, half->count / ONE_ODD_IN);
    for (size_t odd = MIN(most, half->beyond); odd > 0; odd--) {
        double next = odd < half->beyond ? half->distances[odd] : 0;
        if (half->distances[odd - 1] < CLEAR_STEP * next ||
            !is_plain(half, peer_at(half, odd - 1))) {
            continue;
        }
        bool by_tail = chance_of(half, odd, odd - 1) <= rules->risk;
        if (by_tail || is_far_from_few(half, odd, rules)) {
            for (size_t i = 0; i < odd; i++) {
                peer_at(half, i)->is_odd = is_plain(half, peer_at(half, i));
                peer_at(half, i)->p = by_tail ? chance_of(half, odd, i) : NAN;
            }
            return;
        }
    }
}

void tmk_peers_judge(GArray *peers, const tmk_peer_rules *rules)
{
    g_array_sort(peers, by_value);
    tmk_peer *all = (void *)peers->data;
    g_autofree double *scratch = g_new(double, peers->len);
    for (size_t i = 0; i < peers->len; i++) {
        scratch[i] = all[i].error;
    }
    double noise = tmk_median(scratch, peers->len);
    double median = median_of_sorted(all, peers->len);
    judge_side(&(side){all, peers->len, true, median, noise, scratch, false, 0}, rules);
    judge_side(&(side){all, peers->len, false, median, noise, scratch, false, 0}, rules);
}
