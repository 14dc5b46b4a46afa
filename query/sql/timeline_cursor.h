/* The cursor behind every table of the timeline. A table's `source` is its tmk_timeline_table, and
 * a column's is one of that table's columns, perhaps with a way to show it, or a TMK_FROM_ value.
 */
#pragma once

#include "query/sql/table.h"
#include "schema/timeline.h"

enum {
    TMK_FIELD_MASK = 0xff,
    TMK_ZERO_IS_NULL = 1 << 8, /* An id that may be missing, or a text that may be. */
    TMK_NULL_WHILE_OPEN = 1 << 9,
    TMK_NEGATIVE_IS_NULL = 1 << 10,
    TMK_FROM_HOST = 1 << 11,
    TMK_FROM_ARRIVAL = 1 << 12,
    TMK_FROM_END = 1 << 13, /* ts + dur, or INT64_MAX while the span is open. */
};

/* `state` is the row's if it is a span, and otherwise TMK_SPAN_WHOLE. */
static inline bool tmk_timeline_column_is_null(const tmk_column *column, int64_t value,
                                               int64_t state)
{
    return ((column->source & TMK_ZERO_IS_NULL) && value == 0) ||
           ((column->source & TMK_NEGATIVE_IS_NULL) && value < 0) ||
           ((column->source & TMK_NULL_WHILE_OPEN) &&
            (state == TMK_SPAN_OPEN || state == TMK_SPAN_UNFINISHED));
}

void *tmk_timeline_cursor_open(tmk_session *session, const tmk_table *table);
void tmk_timeline_cursor_close(void *data);
void tmk_timeline_cursor_start(void *data, const tmk_filter *filter);
bool tmk_timeline_cursor_next(void *data);
void tmk_timeline_cursor_column(void *data, int column, sqlite3_context *result);
uint64_t tmk_timeline_cursor_identity(void *data);
