/* What the tables `outliers`, `changes` and `compare` share: their first columns, and their rows.
 * Those are a verdict, then the findings by rank, then notes. */
#pragma once

#include "query/analysis/survey/survey.h"
#include "query/sql/rows_table.h"

enum {
    TMK_SURVEY_KIND,
    TMK_SURVEY_RANK,
    TMK_SURVEY_NAME,
    TMK_SURVEY_MEASURE,
    TMK_SURVEY_UNIT,
    TMK_SURVEY_CHANGE,
    TMK_SURVEY_P,
    TMK_SURVEY_SUMMARY,
    TMK_SURVEY_RELATED,
    TMK_SURVEY_TS,
    TMK_SURVEY_DUR,
    TMK_SURVEY_COLUMN_COUNT
};

/* clang-format off */
#define TMK_SURVEY_COLUMNS                                           \
    [TMK_SURVEY_KIND] = {.name = "kind", .type = TMK_SQL_TEXT},      \
    [TMK_SURVEY_RANK] = {.name = "rank", .type = TMK_SQL_INT},       \
    [TMK_SURVEY_NAME] = {.name = "name", .type = TMK_SQL_TEXT},      \
    [TMK_SURVEY_MEASURE] = {.name = "measure", .type = TMK_SQL_TEXT}, \
    [TMK_SURVEY_UNIT] = {.name = "unit", .type = TMK_SQL_UNIT},      \
    [TMK_SURVEY_CHANGE] = {.name = "change", .type = "REAL"},        \
    [TMK_SURVEY_P] = {.name = "p", .type = "REAL"},                  \
    [TMK_SURVEY_SUMMARY] = {.name = "summary", .type = TMK_SQL_TEXT}, \
    [TMK_SURVEY_RELATED] = {.name = "related", .type = TMK_SQL_TEXT}, \
    [TMK_SURVEY_TS] = {.name = "ts", .type = TMK_SQL_TIMESTAMP},     \
    [TMK_SURVEY_DUR] = {.name = "dur", .type = TMK_SQL_DURATION}
/* clang-format on */

/* From the arguments in these two columns. The caller owns the result. */
tmk_scope *tmk_survey_scope(const tmk_arguments *arguments, int names, int hosts);

typedef struct {
    const char *kind;    /* Of the finding that leads each rank. */
    const char *nothing; /* The rest of the verdict when nothing stands out. */

    /* Appends a sentence, with no full stop. */
    void (*tell)(GString *out, const tmk_difference *found);
    void (*set_own_columns)(tmk_table_rows *rows, const tmk_difference *found);
} tmk_survey_wording;

void tmk_survey_add_rows(tmk_table_rows *rows, const tmk_survey *survey,
                         const tmk_survey_wording *wording);

/* These append to a sentence. */

/* "cpu.user[3]", "the median duration of commit". */
void tmk_tell_subject(GString *out, const tmk_difference *found);

/* "+12.5%", "-3.1%", "x4.2". */
void tmk_tell_change(GString *out, double relative);

/* The relative change from `usual` to `value`; NaN if `usual` is 0. */
double tmk_difference_change(const tmk_difference *found);
