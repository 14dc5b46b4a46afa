/* Whether a series steps to a new level at a given place, beyond what it does anyway.
 *
 * Threads: any. */
#pragma once

#include "query/analysis/survey/track.h"

typedef struct {
    const double *values; /* Evenly spaced; NaN where nothing was measured. */
    size_t count;         /* At most TMK_GRID_MAX_BUCKETS. */
    size_t split;         /* The first that is after. */
    size_t window;        /* How many on each side give the levels. The rest show what is usual. */
} tmk_step_question;

typedef struct {
    double before, after;
    double p; /* The chance of such a step by luck; 1 if there is plainly none. */
} tmk_level_step;

typedef enum {
    TMK_STEP_TOO_FEW, /* Values in a window. The step is not filled in. */
    TMK_STEP_CONSTANT,
    TMK_STEP_TESTED
} tmk_step_outcome;

tmk_step_outcome tmk_step_test(const tmk_step_question *question, tmk_level_step *step);
