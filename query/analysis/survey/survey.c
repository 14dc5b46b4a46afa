#include "query/analysis/survey/survey.h"

#include <math.h>

tmk_survey *tmk_survey_new(void)
{
    tmk_survey *survey = g_new(tmk_survey, 1);
    *survey = (tmk_survey){.differences = g_array_new(FALSE, FALSE, sizeof(tmk_difference)),
                           .notes = g_ptr_array_new_with_free_func(g_free),
                           .ts = TMK_RANGE_NONE};
    return survey;
}

void tmk_survey_free(tmk_survey *survey)
{
    g_array_unref(survey->differences);
    g_ptr_array_unref(survey->notes);
    g_free(survey);
}

void tmk_survey_note(tmk_survey *survey, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    g_ptr_array_add(survey->notes, g_strdup_vprintf(format, list));
    va_end(list);
}

double tmk_relative_gap(double a, double b)
{
    return a == b ? 0 : fabs(a - b) / MAX(fabs(a), fabs(b));
}

/* Ten times next to nothing is still little. These amounts of a unit count half. */
static const struct {
    const char *unit;
    double amount;
} notable[] = {{"ns/s", 1e8}, {"bytes", 1e9}, {"bytes/s", 1e7}, {"/s", 1000}, {"", 10}};

static double weight_of(const tmk_difference *found)
{
    if (tmk_metric_is_of_spans(&found->metric)) {
        static const double weights[] = {
            [TMK_MEASURE_MEDIAN] = 2, [TMK_MEASURE_MEAN] = 1.5, [TMK_MEASURE_FREQUENCY] = 0.6};
        return weights[found->metric.measure];
    }
    double amount = fabs(found->value - found->usual);
    for (size_t i = 0; i < G_N_ELEMENTS(notable); i++) {
        if (strcmp(found->metric.unit, notable[i].unit) == 0) {
            return sqrt(amount / (amount + 3 * notable[i].amount));
        }
    }
    return 0.5;
}

static double score_of(const tmk_difference *found)
{
    double certainty = isnan(found->p) ? 0.5 : MIN(1, 0.3 - log10(MAX(found->p, 1e-30)) / 10);
    return MIN(1, tmk_relative_gap(found->value, found->usual)) * weight_of(found) * certainty;
}

static int by_rank_and_score(const void *left, const void *right)
{
    const tmk_difference *a = left;
    const tmk_difference *b = right;
    if (a->stands_out != b->stands_out) {
        return a->stands_out ? -1 : 1;
    }
    if (a->rank != b->rank) {
        return a->rank < b->rank ? -1 : 1;
    }
    if (a->score != b->score) {
        return a->score > b->score ? -1 : 1;
    }
    int order = strcmp(a->metric.name, b->metric.name);
    order = order != 0 ? order : g_strcmp0(a->host, b->host);
    order = order != 0 ? order : g_strcmp0(a->tile, b->tile);
    return order != 0 ? order : (int)a->metric.measure - (int)b->metric.measure;
}

static char *story_of(const tmk_difference *found, bool by_tile)
{
    const tmk_metric *metric = &found->metric;
    bool of_spans = tmk_metric_is_of_spans(metric);
    const char *name =
        !of_spans && g_str_has_prefix(metric->name, "numa.") ? "memory" : metric->name;
    int kind = of_spans + (metric->measure == TMK_MEASURE_FREQUENCY);
    return g_strdup_printf("%p %p %d %.*s", found->count > 1 ? NULL : (const void *)found->host,
                           by_tile ? (const void *)found->tile : NULL, kind,
                           (int)strcspn(name, of_spans ? "" : "."), name);
}

void tmk_survey_rank(tmk_survey *survey, bool by_tile)
{
    for (size_t i = 0; i < survey->differences->len; i++) {
        tmk_survey_at(survey, i)->score = score_of(tmk_survey_at(survey, i));
    }
    g_array_sort(survey->differences, by_rank_and_score);
    g_autoptr(GHashTable) ranks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < survey->differences->len && tmk_survey_at(survey, i)->stands_out; i++) {
        tmk_difference *found = tmk_survey_at(survey, i);
        char *story = story_of(found, by_tile);
        found->rank = GPOINTER_TO_SIZE(g_hash_table_lookup(ranks, story));
        found->rank = found->rank > 0 ? found->rank : g_hash_table_size(ranks) + 1;
        g_hash_table_insert(ranks, story, GSIZE_TO_POINTER(found->rank));
    }
    g_array_sort(survey->differences, by_rank_and_score);
}
