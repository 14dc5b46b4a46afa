/* The tree of base/stats.h as text. docs/statistics.md has the formats. Any thread may call. */
#pragma once

#include "base/stats.h"

#include <glib.h>

typedef enum {
    TMK_STATS_FULL,
    TMK_STATS_AGG,
    TMK_STATS_SUMMARY
} tmk_stats_format;

/* Appends what is under `root` to a heading that lacks its line's end. `globs` ends with NULL, and
 * picks counters by "counter" or "class.counter". False if it picks none. */
bool tmk_report_stats(GString *out, const tmk_stats_node *root, tmk_stats_format format,
                      const char *const *globs);

/* Likewise: the process's resident memory, and then each owner, by falling peak. */
void tmk_report_memory(GString *out, const tmk_stats_node *root);
