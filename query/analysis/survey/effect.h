/* The difference between two sides on one measure, and how sure it is.
 *
 * Threads: any. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    TMK_TALLY_BUCKETS = 32
};

/* One side's hosts, as they are added. Zeroed, it is empty. */
typedef struct {
    size_t hosts;
    double mean, squares; /* Of the hosts' values, and of their distances from that. */
    double distances[TMK_TALLY_BUCKETS], counts[TMK_TALLY_BUCKETS]; /* From each host's own mean. */
} tmk_side_tally;

/* `values` are the host's over time, with NaN for none. */
void tmk_side_tally_add(tmk_side_tally *tally, double overall, const double *values, size_t count);

typedef struct {
    double a, b;
    double a_variance, b_variance; /* Of those two. */
    double degrees;
    bool by_hosts; /* The hosts were the units, and not stretches of time. */
} tmk_effect;

/* False if there is too little to say how sure it is. With `other_hosts`, the sides differ in their
 * hosts, and so how hosts differ anyway is part of the doubt. */
bool tmk_effect_of(const tmk_side_tally *a, const tmk_side_tally *b, bool other_hosts,
                   tmk_effect *effect);

/* The chance of so large a difference, either way, by luck. */
double tmk_effect_chance(const tmk_effect *effect);

/* The relative change is between these, but for a chance of `risk`. NaN if `a` is 0. */
void tmk_effect_interval(const tmk_effect *effect, double risk, double *low, double *high);
