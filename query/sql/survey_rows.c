#include "query/sql/survey_rows.h"

#include "schema/bytes.h"

#include <math.h>

enum {
    RELATED_SHOWN = 4
};

static const char *const measure_names[] = {
    [TMK_MEASURE_LEVEL] = "level",         [TMK_MEASURE_RATE] = "rate",
    [TMK_MEASURE_MEDIAN] = "median",       [TMK_MEASURE_MEAN] = "mean",
    [TMK_MEASURE_FREQUENCY] = "frequency",
};

tmk_scope *tmk_survey_scope(const tmk_arguments *arguments, int names, int hosts)
{
    g_autoptr(GHashTable) ids = tmk_argument_host_ids(arguments, hosts);
    return tmk_scope_new(arguments->session->catalog, tmk_argument_text(arguments, names), ids,
                         arguments->session->now_ns);
}

void tmk_tell_subject(GString *out, const tmk_difference *found)
{
    tmk_measure measure = found->metric.measure;
    if (tmk_metric_is_of_spans(&found->metric)) {
        g_string_append_printf(out, "the %s%s of ", measure_names[measure],
                               measure == TMK_MEASURE_FREQUENCY ? "" : " duration");
    }
    g_string_append(out, found->metric.name);
    if (found->tile != NULL) {
        g_string_append_printf(out, "[%s]", found->tile);
    }
}

void tmk_tell_change(GString *out, double relative)
{
    if (relative >= 2) {
        g_string_append_printf(out, relative < 99 || relative > 1e6 ? "x%.3g" : "x%.0f",
                               1 + relative);
    } else {
        g_string_append_printf(out, fabs(relative) < 0.1 ? "%+.1f%%" : "%+.0f%%", 100 * relative);
    }
}

double tmk_difference_change(const tmk_difference *found)
{
    return found->usual != 0 ? (found->value - found->usual) / fabs(found->usual) : NAN;
}

static size_t end_of_story(const tmk_survey *survey, size_t lead)
{
    size_t end = lead + 1;
    while (end < survey->differences->len &&
           tmk_survey_at(survey, end)->rank == tmk_survey_at(survey, lead)->rank) {
        end++;
    }
    return end;
}

/* "cpu.idle -48%, cpu.system x3.1 and 2 more", or NULL. */
static char *list_related(const tmk_survey *survey, size_t lead)
{
    size_t end = end_of_story(survey, lead);
    size_t shown = MIN(end, lead + 1 + RELATED_SHOWN);
    GString *text = g_string_new(NULL);
    for (size_t i = lead + 1; i < shown; i++) {
        const tmk_difference *found = tmk_survey_at(survey, i);
        g_string_append(text, i > lead + 1 ? ", " : "");
        tmk_tell_subject(text, found);
        g_string_append(text, found->usual != 0 ? " " : " from 0");
        if (found->usual != 0) {
            tmk_tell_change(text, tmk_difference_change(found));
        }
    }
    if (end > shown) {
        g_string_append_printf(text, " and %zu more", end - shown);
    }
    return g_string_free(text, text->len == 0);
}

static void add_row(tmk_table_rows *rows, const char *kind, const char *summary)
{
    tmk_table_rows_add(rows);
    tmk_table_rows_text(rows, TMK_SURVEY_KIND, kind);
    tmk_table_rows_text(rows, TMK_SURVEY_SUMMARY, summary);
}

static void add_verdict(tmk_table_rows *rows, const tmk_survey *survey,
                        const tmk_survey_wording *wording)
{
    size_t stories = 0;
    for (size_t i = 0; i < survey->differences->len; i++) {
        stories = MAX(stories, tmk_survey_at(survey, i)->rank);
    }
    g_autoptr(GString) text = g_string_new(NULL);
    if (stories == 0) {
        g_string_printf(text, "Nothing stands out%s", wording->nothing);
    } else {
        wording->tell(text, tmk_survey_at(survey, 0));
    }
    if (stories > 1) {
        g_string_append_printf(text, "; %zu more stand%s out", stories - 1, stories > 2 ? "" : "s");
    }
    add_row(rows, "verdict", g_string_append_c(text, '.')->str);
    if (survey->ts.first <= survey->ts.last) {
        tmk_table_rows_int(rows, TMK_SURVEY_TS, survey->ts.first);
        tmk_table_rows_int(
            rows, TMK_SURVEY_DUR,
            tmk_saturating_add(tmk_saturating_sub(survey->ts.last, survey->ts.first), 1));
    }
}

static void add_finding(tmk_table_rows *rows, const tmk_survey *survey, size_t index,
                        const tmk_survey_wording *wording)
{
    const tmk_difference *found = tmk_survey_at(survey, index);
    bool leads = found->stands_out && (index == 0 || found[-1].rank != found->rank);
    g_autoptr(GString) summary = g_string_new(NULL);
    wording->tell(summary, found);
    add_row(rows, leads ? wording->kind : found->stands_out ? "related" : "same", summary->str);
    if (found->stands_out) {
        tmk_table_rows_int(rows, TMK_SURVEY_RANK, (int64_t)found->rank);
    }
    tmk_table_rows_text(rows, TMK_SURVEY_NAME, found->metric.name);
    tmk_table_rows_text(rows, TMK_SURVEY_MEASURE, measure_names[found->metric.measure]);
    tmk_table_rows_text(rows, TMK_SURVEY_UNIT, found->metric.unit);
    tmk_table_rows_real(rows, TMK_SURVEY_CHANGE, tmk_difference_change(found));
    tmk_table_rows_real(rows, TMK_SURVEY_P, found->p);
    g_autofree char *related = leads ? list_related(survey, index) : NULL;
    tmk_table_rows_text(rows, TMK_SURVEY_RELATED, related);
    wording->set_own_columns(rows, found);
}

void tmk_survey_add_rows(tmk_table_rows *rows, const tmk_survey *survey,
                         const tmk_survey_wording *wording)
{
    add_verdict(rows, survey, wording);
    for (size_t i = 0; i < survey->differences->len; i++) {
        add_finding(rows, survey, i, wording);
    }
    for (size_t i = 0; i < survey->notes->len; i++) {
        add_row(rows, "note", survey->notes->pdata[i]);
    }
}
