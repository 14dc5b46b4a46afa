/* Matches begins with ends. They arrive sorted by what they pair on, so one stack is enough. */
#include "query/formats/chrome_args.h"
#include "query/formats/chrome_trace.h"

#include <string.h>

/* On the stack, after the item's own bytes. */
typedef struct {
    size_t item_at;
    int64_t number;
} open_begin;

typedef struct {
    tmk_chrome_trace *trace;
    int64_t pairs_on;
    GByteArray *stack;
    GString *args;
} matcher;

static const open_begin *top(const matcher *match)
{
    return (const open_begin *)(match->stack->data + match->stack->len) - 1;
}

static tmk_chrome_item *top_item(const matcher *match)
{
    return (tmk_chrome_item *)(match->stack->data + top(match)->item_at);
}

static int64_t innermost_id(const matcher *match)
{
    return match->stack->len > 0 ? top_item(match)->id : 0;
}

static bool push(matcher *match, const tmk_chrome_item *begin, int64_t number, GError **error)
{
    int64_t parent_id = innermost_id(match);
    open_begin open = {.item_at = match->stack->len, .number = number};
    size_t padded = (tmk_chrome_item_size(begin) + 7) & ~(size_t)7;
    if (!tmk_chrome_hold(match->trace, padded + sizeof open, "spans open at once", error)) {
        return false;
    }
    g_byte_array_set_size(match->stack, (guint)(open.item_at + padded));
    g_byte_array_append(match->stack, (const uint8_t *)&open, sizeof open);
    tmk_chrome_item *span = memcpy(top_item(match), begin, tmk_chrome_item_size(begin));
    span->type = TMK_ITEM_SPAN;
    span->flags |= TMK_ITEM_PAIRED;
    if (span->kind == TMK_SPAN_SYNC && !(span->flags & TMK_ITEM_PARENT_GIVEN)) {
        span->parent_id = parent_id;
    }
    return true;
}

/* Passes on the innermost span. `end` is NULL if it has none. */
static bool pop(matcher *match, const tmk_chrome_item *end, GError **error)
{
    tmk_chrome_item *span = top_item(match);
    if (end == NULL) {
        span->flags |= TMK_ITEM_UNFINISHED;
    } else if (__builtin_sub_overflow(end->ts, span->ts, &span->dur)) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "a span lasts over 292 years; write times in microseconds");
    }
    GString *args = g_string_truncate(match->args, 0);
    tmk_chrome_args_merge(span->texts + span->args_at, end != NULL ? end->texts + end->args_at : "",
                          args);
    span->text_bytes = span->args_at + (uint32_t)args->len + 1;
    tmk_sort_key key = tmk_chrome_nesting_key(span, top(match)->number);
    tmk_chrome_item *added =
        tmk_sorter_add(match->trace->nesting, key, tmk_chrome_item_size(span), error);
    if (added == NULL) {
        return false;
    }
    memcpy(added, span, offsetof(tmk_chrome_item, texts) + span->args_at);
    memcpy(added->texts + span->args_at, args->str, args->len + 1);
    match->trace->held_bytes -= match->stack->len - top(match)->item_at;
    g_byte_array_set_size(match->stack, (guint)top(match)->item_at);
    return true;
}

static bool pop_unfinished(matcher *match, GError **error)
{
    while (match->stack->len > 0) {
        if (!pop(match, NULL, error)) {
            return false;
        }
    }
    return true;
}

static bool pass_flow(matcher *match, const tmk_chrome_item *flow, int64_t number, GError **error)
{
    size_t size = tmk_chrome_item_size(flow);
    tmk_chrome_item *added =
        tmk_sorter_add(match->trace->nesting, tmk_chrome_nesting_key(flow, number), size, error);
    if (added != NULL) {
        memcpy(added, flow, size);
        added->parent_id = innermost_id(match);
    }
    return added != NULL;
}

static bool take_item(const tmk_sort_key *key, const void *record, void *data, GError **error)
{
    matcher *match = data;
    const tmk_chrome_item *item = record;
    if (key->major != match->pairs_on && !pop_unfinished(match, error)) {
        return false;
    }
    match->pairs_on = key->major;
    if (item->type == TMK_ITEM_BEGIN) {
        return push(match, item, key->sequence, error);
    }
    if (item->type == TMK_ITEM_FLOW) {
        return pass_flow(match, item, key->sequence, error);
    }
    if (match->stack->len == 0) {
        tmk_sink_skip(match->trace->sink, "ends of spans that had no beginning", 1);
        return true;
    }
    return pop(match, item, error);
}

bool tmk_chrome_match_pairs(tmk_chrome_trace *trace, GError **error)
{
    g_autoptr(GByteArray) stack = g_byte_array_new();
    g_autoptr(GString) args = g_string_new(NULL);
    matcher match = {.trace = trace, .stack = stack, .args = args};
    return tmk_sorter_drain(trace->pairs, take_item, &match, error) &&
           pop_unfinished(&match, error);
}
