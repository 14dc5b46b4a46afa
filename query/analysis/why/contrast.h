/* Compares a host's counters in the sampling intervals that slow spans touch with the same
 * counters in those that only typical spans touch.
 *
 * Failures go to the connection's sticky error. */
#pragma once

#include "storage/catalog.h"
#include "storage/piece.h"

typedef struct {
    double count, mean, squares; /* The last is the sum of squared distances from the mean. */
} tmk_moments;

typedef struct {
    char *name, *tile; /* The tile is "" for a sum over CPUs. */
    char *unit;        /* A cumulative counter's ends in "/s". */
    tmk_moments slow, typical;
    double slow_increase;
} tmk_contrast;

typedef struct {
    int64_t host;
    GArray *slow, *typical; /* Of tmk_range, in any order. They get sorted and merged. */
    bool (*wants_space)(const char *name);
} tmk_contrast_request;

/* An empty table of tmk_contrast, each of which is its own key. */
GHashTable *tmk_contrasts_new(void);

/* Adds the host's intervals to the table. */
void tmk_contrasts_add(GHashTable *contrasts, tmk_catalog *catalog,
                       const tmk_contrast_request *request);

/* Welch's t of the difference of the means: 0 with too few intervals, and at most 1,000. */
double tmk_contrast_score(const tmk_moments *slow, const tmk_moments *typical);
