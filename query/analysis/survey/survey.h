/* Surveys look at every counter and span name at once, and list those that differ: between a host
 * and its peers, across a time, or between two labels or ranges. docs/outliers.md and
 * docs/changes.md give the rules.
 *
 * Failures of the store go to the connection's sticky error. Threads: the connection's. */
#pragma once

#include "query/analysis/survey/track.h"

/* The chance that a survey of data with nothing in it lists something. */
#define TMK_SURVEY_RISK 0.01

/* Its texts are the scope's. */
typedef struct {
    tmk_metric metric;
    const char *host; /* Of several, the plainest case. NULL in a comparison. */
    const char *tile; /* Or NULL. */
    double value;
    double usual;     /* The peers' median, the value before, or the first side's. */
    double low, high; /* The peers' range; or in a comparison, that of the relative change. */
    double p;         /* The chance of it by luck, in a survey of this size; or NaN. */
    size_t count;     /* The hosts that changed, or that the second side has. */
    size_t others;    /* The peers, the hosts that were looked at, or those of the first side. */
    bool stands_out;  /* Only a comparison lists what does not. */

    /* Set by tmk_survey_rank. Those that tell one story share a rank, and follow each other. */
    double score;
    size_t rank;
} tmk_difference;

typedef struct {
    GArray *differences; /* Of tmk_difference. */
    GPtrArray *notes;    /* Sentences. */
    size_t tested;       /* Series, or in a comparison measures. */
    tmk_range ts;        /* What it is about. */
} tmk_survey;

tmk_survey *tmk_survey_new(void);
void tmk_survey_free(tmk_survey *survey);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_survey, tmk_survey_free)

static inline tmk_difference *tmk_survey_at(const tmk_survey *survey, size_t index)
{
    return &g_array_index(survey->differences, tmk_difference, index);
}

void tmk_survey_note(tmk_survey *survey, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Puts what is most worth reading first. Counters of one space, or durations of one span, tell one
 * story if they are of the same host, and with `by_tile` of the same tile. */
void tmk_survey_rank(tmk_survey *survey, bool by_tile);

/* The difference as a share of the larger of the two; 0 if they are equal. */
double tmk_relative_gap(double a, double b);

/* The surveys. The caller owns the result, which is NULL after an error in the question. */

typedef struct {
    tmk_range ts;       /* As for tmk_track_range. */
    const char *within; /* The label that peers share; NULL for their hardware. */
    bool by_tile;
} tmk_outliers_question;

tmk_survey *tmk_survey_outliers(tmk_scope *scope, const tmk_outliers_question *question,
                                GError **error);

/* With a `window_ns` of 0, the data decides. */
tmk_survey *tmk_survey_changes(tmk_scope *scope, int64_t at, int64_t window_ns, GError **error);

typedef struct {
    tmk_range ts;      /* As for tmk_track_range. */
    const char *label; /* KEY=VALUE, host=GLOB, or NULL for all the hosts. */
} tmk_side;

tmk_survey *tmk_survey_compare(tmk_scope *scope, tmk_side a, tmk_side b, GError **error);
