/* Fits a series as noise around a level that wanders, with a step and without. The level may follow
 * a straight trend, a random walk or a smooth curve, and each of the two fits takes the one that
 * suits it best. So a step counts only for what no such wandering explains as well.
 *
 * Threads: any. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The values from `gap_first` up to `gap_end` are left out: the step lies somewhere among them. */
typedef struct {
    const double *times; /* In units of their usual spacing. */
    const double *values;
    size_t count;
    size_t gap_first, gap_end;
} tmk_gapped_series;

typedef struct {
    double size;
    double p;
    bool rests_on_jump; /* The level moves so freely that only the values next to the gap count. */
} tmk_step_fit;

tmk_step_fit tmk_step_fit_of(const tmk_gapped_series *series);
