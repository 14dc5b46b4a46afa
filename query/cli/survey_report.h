/* Shows the rows of `outliers`, `changes` and `compare`. */
#pragma once

#include "query/cli/report.h"

/* Rows for the command's option table. */
#define TMK_SURVEY_OPTIONS                                                                         \
    {.name = "all",                                                                                \
     .type = TMK_OPTION_BOOL,                                                                      \
     .flag_only = true,                                                                            \
     .help = "List every finding on a line of its own, and not just the first of each kind"},      \
        TMK_REPORT_SQL_OPTION

/* Sets the verdict, the range, the evidence and the notes from the report's rows, and leaves in it
 * only the findings that are to be listed. */
void tmk_survey_report(tmk_report *report, const tmk_options *options);
