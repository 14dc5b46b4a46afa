/* The spans of one program that the collector has been told are open. An open span costs the store
 * a row, and so does its end, so this bounds both whatever the program claims.
 *
 * Threads: one at a time. */
#pragma once

#include "schema/timeline.h"
#include "sdk/include/telemark_reader.h"

enum {
    TMK_MAX_OPEN_SPANS = 4096
};

typedef struct tmk_app_open_spans tmk_app_open_spans;

tmk_app_open_spans *tmk_app_open_spans_new(void);
void tmk_app_open_spans_free(tmk_app_open_spans *spans);

/* Decides how a span that is not whole is stored, or gives false if it need not be. One that will
 * never end, ends at `now_ns`. */
bool tmk_app_open_spans_settle(tmk_app_open_spans *spans, const tmk_trace_span *span,
                               tmk_span_record *record, int64_t now_ns);

/* Has each be reported again when it is next seen open. */
void tmk_app_open_spans_repeat(tmk_app_open_spans *spans);

/* Hands over those that are still open as TMK_TRACE_UNFINISHED. `visit` must settle them. */
void tmk_app_open_spans_abandon(tmk_app_open_spans *spans,
                                void (*visit)(const tmk_trace_span *span, void *data), void *data);
