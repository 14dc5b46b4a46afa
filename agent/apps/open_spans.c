#include "agent/apps/open_spans.h"

typedef struct {
    tmk_trace_span span; /* It owns its texts. */
    unsigned repeats;
} open_span;

struct tmk_app_open_spans {
    GHashTable *by_id;
    unsigned repeats;
    size_t inherited_ends; /* Of spans that only an earlier agent can have reported. */
};

static void free_open_span(void *data)
{
    open_span *open = data;
    g_free((char *)open->span.category.text);
    g_free((char *)open->span.name.text);
    g_free(open);
}

tmk_app_open_spans *tmk_app_open_spans_new(void)
{
    tmk_app_open_spans *spans = g_new0(tmk_app_open_spans, 1);
    spans->by_id = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_open_span);
    return spans;
}

void tmk_app_open_spans_free(tmk_app_open_spans *spans)
{
    g_hash_table_unref(spans->by_id);
    g_free(spans);
}

static bool note_open(tmk_app_open_spans *spans, const tmk_trace_span *span)
{
    open_span *open = g_hash_table_lookup(spans->by_id, &span->id);
    if (open != NULL) {
        bool due = open->repeats != spans->repeats;
        open->repeats = spans->repeats;
        return due;
    }
    if (g_hash_table_size(spans->by_id) >= TMK_MAX_OPEN_SPANS) {
        return false;
    }
    open = g_new(open_span, 1);
    *open = (open_span){.span = *span, .repeats = spans->repeats};
    open->span.category = (tmk_trace_text){.text = g_strdup(span->category.text)};
    open->span.name = (tmk_trace_text){.text = g_strdup(span->name.text)};
    open->span.args = NULL;
    open->span.arg_count = 0;
    g_hash_table_insert(spans->by_id, &open->span.id, open);
    return true;
}

bool tmk_app_open_spans_settle(tmk_app_open_spans *spans, const tmk_trace_span *span,
                               tmk_span_record *record, int64_t now_ns)
{
    if (span->state == TMK_TRACE_OPEN) {
        return note_open(spans, span);
    }
    if (span->state == TMK_TRACE_UNFINISHED) {
        record->dur = MAX(now_ns - span->ts, 0);
    }
    bool supersedes = g_hash_table_remove(spans->by_id, &span->id) ||
                      spans->inherited_ends++ < TMK_MAX_OPEN_SPANS;
    record->state = supersedes ? TMK_SPAN_ENDED : TMK_SPAN_WHOLE;
    return true;
}

void tmk_app_open_spans_repeat(tmk_app_open_spans *spans)
{
    spans->repeats++;
}

void tmk_app_open_spans_abandon(tmk_app_open_spans *spans,
                                void (*visit)(const tmk_trace_span *span, void *data), void *data)
{
    g_autoptr(GList) all = g_hash_table_get_values(spans->by_id);
    for (const GList *link = all; link != NULL; link = link->next) {
        /* Settling frees the entry, and the texts are read after that. */
        tmk_trace_span span = ((const open_span *)link->data)->span;
        g_autofree char *category = g_strdup(span.category.text);
        g_autofree char *name = g_strdup(span.name.text);
        span.category.text = category;
        span.name.text = name;
        span.state = TMK_TRACE_UNFINISHED;
        visit(&span, data);
    }
}
