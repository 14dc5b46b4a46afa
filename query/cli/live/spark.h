/* A counter's last steps, as a number and a sparkline. */
#pragma once

#include "query/cli/live/sheet.h"
#include "query/results/row.h"

enum {
    TMK_SPARK_STEPS = 30,
    TMK_SPARK_VALUE_CELLS = 10
};

/* The time up to which a view looks: now, or the end of a recording. NULL for an empty store. */
#define TMK_SQL_END_OF_DATA                                                                        \
    "(SELECT iif(EXISTS (SELECT 1 FROM hosts WHERE state = 'live'), now(), last_ts) FROM store)"

/* What tmk_gauge_read takes, from `presentation`. */
#define TMK_SQL_GAUGE_COLUMNS "name, unit, kind != 'gauge', colour"

/* How a counter is shown. */
typedef struct {
    char *name, *unit;
    bool is_rate;
    tmk_ink ink;
} tmk_gauge;

tmk_gauge tmk_gauge_read(const Telemark__V1__Row *row);
void tmk_gauge_clear(void *gauge);

/* Zero it. Steps are numbered from the epoch. */
typedef struct {
    int64_t steps[TMK_SPARK_STEPS];
    double values[TMK_SPARK_STEPS];
    bool known[TMK_SPARK_STEPS];
} tmk_spark;

int64_t tmk_spark_step_of(int64_t ts, int64_t step_ns);
void tmk_spark_set(tmk_spark *spark, int64_t step, double value);

/* Of the steps that end with `last`. NaN if none is known. */
double tmk_spark_latest(const tmk_spark *spark, int64_t last);
double tmk_spark_peak(const tmk_spark *spark, int64_t last);

/* The latest value, a space, and `cells` steps scaled from 0 to `peak`. Unknown ones are blank. */
void tmk_spark_draw(const tmk_spark *spark, const tmk_gauge *gauge, int64_t last, int cells,
                    double peak, tmk_ink ink, tmk_sheet *sheet);

/* One cell that is fuller as `shade` goes from 0 to 1. */
const char *tmk_level_glyph(double shade);
