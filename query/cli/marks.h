/* Times that may be given by the name of a mark. */
#pragma once

#include "query/cli/report.h"

/* `text` is a time, a mark's whole text, or else a part of one or a glob. Of several marks with the
 * same text it takes the latest. A note says which mark it took, if that is not plain. It fails
 * with TMK_NOT_FOUND if there is none, or if marks with different texts match. `since` is the start
 * of the range that this time ends, or TMK_NO_SINCE. */
bool tmk_marks_find(tmk_target *target, tmk_report *report, const char *text, int64_t since,
                    int64_t *ts, GError **error);

/* The time of the first mark after `ts`, or TMK_NO_UNTIL. */
bool tmk_marks_next(tmk_target *target, int64_t ts, int64_t *next, GError **error);
