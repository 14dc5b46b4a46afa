/* Draws the steps of a critical path, one under the other, on one axis of time. */
#pragma once

#include "query/cli/report.h"

/* From the report's rows, which are those of `critical_path`. Runs of small steps share a line, so
 * that no more than `limit` steps have their own; with 0, all do. Gives whether any were folded. */
bool tmk_waterfall_draw(tmk_report *report, size_t limit);
