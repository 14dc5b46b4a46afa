/* What a timeline piece holds, in a few bytes: enough to rule it out for a query, and to give the
 * totals of its spans by name, without decoding it (docs/file-format.md). */
#pragma once

#include "schema/bytes.h"
#include "schema/timeline.h"
#include "storage/piece.h"

enum {
    TMK_SUMMARY_ID_RANGES = 32,
    TMK_SUMMARY_NAMES = 256
};

typedef struct {
    unsigned tables; /* A bit for each that has rows. */
    int64_t latest_end;
    size_t id_range_count;
    tmk_range id_ranges[TMK_SUMMARY_ID_RANGES];
    bool names_complete; /* If not, there were too many, and none is listed. */
    tmk_reader names;    /* For tmk_timeline_summary_next_name. */
} tmk_timeline_summary;

typedef struct {
    tmk_timeline_table table;
    const char *name;
    int64_t count, total_ns, longest_ns;
} tmk_name_summary;

/* Appends the summary of the block's rows, open spans aside. Gives the range of their starts. */
tmk_range tmk_timeline_summarise(GString *out, const tmk_timeline *block);

/* The summary borrows `bytes`. If they are damaged, it gives false and rules nothing out. */
bool tmk_timeline_summary_read(tmk_timeline_summary *summary, tmk_reader bytes);

bool tmk_timeline_summary_may_hold_id(const tmk_timeline_summary *summary, int64_t id);

/* Steps through a copy of `names`. */
bool tmk_timeline_summary_next_name(tmk_reader *names, tmk_name_summary *name);
