/* Sweeps through time with a stack for each thread, which gives each span its parent and each flow
 * event its span. */
#include "query/formats/chrome_trace.h"

typedef struct {
    int64_t id, end;
    bool is_paired;
} open_span;

typedef struct {
    tmk_sort_key key;
    tmk_chrome_flow_point point;
} keyed_point;

typedef struct {
    GArray *open;                 /* Of open_span, or NULL. Each lies within the one before. */
    GArray *waiting;              /* Of keyed_point, or NULL: those that bind to the next span. */
    int64_t latest_ts, latest_id; /* The outermost of the spans that started last. */
} lane_state;

typedef struct {
    tmk_chrome_trace *trace;
    GArray *lanes;
} sweep;

/* At one time: longer spans, which are the outer ones, then shorter ones, then flow events. */
tmk_sort_key tmk_chrome_nesting_key(const tmk_chrome_item *item, int64_t number)
{
    int64_t rank = item->flags & TMK_ITEM_UNFINISHED ? INT64_MIN : -item->dur;
    return (tmk_sort_key){item->ts, item->type == TMK_ITEM_FLOW ? 1 : rank, number};
}

static bool push(sweep *state, GArray **stack, const void *element, size_t size, GError **error)
{
    if (*stack == NULL) {
        *stack = g_array_new(false, false, (guint)size);
    }
    g_array_append_vals(*stack, element, 1);
    return tmk_chrome_hold(state->trace, size, "spans and flows open at once", error);
}

/* Drops the spans that end before `ts`, and gives the innermost of the rest, or NULL. One that
 * merely overlaps a later span can go too: whatever else it would contain, that span does. */
static const open_span *innermost_until(sweep *state, lane_state *lane, int64_t ts)
{
    while (lane->open != NULL && lane->open->len > 0) {
        const open_span *top = &g_array_index(lane->open, open_span, lane->open->len - 1);
        if (top->end >= ts) {
            return top;
        }
        g_array_set_size(lane->open, lane->open->len - 1);
        state->trace->held_bytes -= sizeof *top;
    }
    return NULL;
}

/* Among B and E, the file's order settles what equal times leave open. */
static int64_t choose_enclosing(const open_span *by_time, const tmk_chrome_item *item)
{
    bool was_matched = item->type == TMK_ITEM_FLOW || (item->flags & TMK_ITEM_PAIRED);
    if (by_time == NULL || (was_matched && by_time->is_paired)) {
        return item->parent_id;
    }
    return by_time->id;
}

static bool add_point(sweep *state, const keyed_point *keyed, GError **error)
{
    tmk_chrome_flow_point *added =
        tmk_sorter_add(state->trace->flows, keyed->key, sizeof *added, error);
    if (added != NULL) {
        *added = keyed->point;
    }
    return added != NULL;
}

static keyed_point make_point(const tmk_chrome_item *item, int64_t number, int64_t span_id)
{
    bool leaves = item->flags & TMK_ITEM_FLOW_OUT;
    return (keyed_point){
        .key = {item->flow_key, item->ts, number},
        .point = {.span_id = span_id,
                  .arrives = item->flags & TMK_ITEM_FLOW_IN,
                  .leaves = leaves,
                  .closes = item->type == TMK_ITEM_FLOW && !leaves},
    };
}

static bool bind_waiting(sweep *state, lane_state *lane, int64_t span_id, GError **error)
{
    g_autoptr(GArray) waiting = g_steal_pointer(&lane->waiting);
    for (size_t i = 0; waiting != NULL && i < waiting->len; i++) {
        keyed_point *keyed = &g_array_index(waiting, keyed_point, i);
        keyed->point.span_id = span_id;
        state->trace->held_bytes -= sizeof *keyed;
        if (!add_point(state, keyed, error)) {
            return false;
        }
    }
    return true;
}

static bool take_flow(sweep *state, lane_state *lane, const tmk_chrome_item *item, int64_t number,
                      GError **error)
{
    keyed_point keyed = make_point(item, number, 0);
    if (!(item->flags & TMK_ITEM_BINDS_NEXT)) {
        keyed.point.span_id = choose_enclosing(innermost_until(state, lane, item->ts), item);
    } else if (lane->latest_id != 0 && lane->latest_ts == item->ts) {
        keyed.point.span_id = lane->latest_id;
    } else {
        return push(state, &lane->waiting, &keyed, sizeof keyed, error);
    }
    return add_point(state, &keyed, error);
}

/* An unfinished span lies within whatever holds its start, and is taken to last as long. */
static bool nest(sweep *state, lane_state *lane, const tmk_chrome_item *item, int64_t *parent_id,
                 GError **error)
{
    int64_t least_end = item->ts + MAX(item->dur, item->ts < INT64_MAX);
    const open_span *outer = innermost_until(state, lane, least_end);
    if (!(item->flags & TMK_ITEM_PARENT_GIVEN)) {
        *parent_id = choose_enclosing(outer, item);
    }
    open_span opened = {
        .id = item->id, .end = item->ts + item->dur, .is_paired = item->flags & TMK_ITEM_PAIRED};
    if (item->flags & TMK_ITEM_UNFINISHED) {
        opened.end = outer != NULL ? outer->end : INT64_MAX;
    }
    if (lane->latest_id == 0 || lane->latest_ts != item->ts) {
        lane->latest_ts = item->ts;
        lane->latest_id = item->id;
    }
    return push(state, &lane->open, &opened, sizeof opened, error) &&
           bind_waiting(state, lane, item->id, error);
}

static bool write_span(tmk_sink *sink, const tmk_chrome_item *item, int64_t parent_id,
                       GError **error)
{
    tmk_timeline *block = tmk_sink_block(sink);
    tmk_span_record record = {
        .id = item->id,
        .ts = item->ts,
        .dur = item->dur,
        .pid = item->pid,
        .tid = item->tid,
        .category = tmk_timeline_intern(block, item->texts + item->category_at),
        .name = tmk_timeline_intern(block, item->texts),
        .kind = item->kind,
        .parent_id = parent_id,
        .args = tmk_timeline_intern(block, item->texts + item->args_at),
        .state = item->flags & TMK_ITEM_UNFINISHED ? TMK_SPAN_UNFINISHED : TMK_SPAN_WHOLE,
    };
    tmk_timeline_add(block, TMK_SPANS, &record);
    return tmk_sink_flush_if_full(sink, error);
}

static bool take_item(const tmk_sort_key *key, const void *record, void *data, GError **error)
{
    sweep *state = data;
    const tmk_chrome_item *item = record;
    if (item->lane >= state->lanes->len) {
        g_array_set_size(state->lanes, item->lane + 1);
    }
    lane_state *lane = &g_array_index(state->lanes, lane_state, item->lane);
    if (item->type == TMK_ITEM_FLOW) {
        return take_flow(state, lane, item, key->sequence, error);
    }
    int64_t parent_id = item->parent_id;
    if (item->kind == TMK_SPAN_SYNC && !nest(state, lane, item, &parent_id, error)) {
        return false;
    }
    if (item->flags & (TMK_ITEM_FLOW_IN | TMK_ITEM_FLOW_OUT)) {
        keyed_point keyed = make_point(item, key->sequence, item->id);
        if (!add_point(state, &keyed, error)) {
            return false;
        }
    }
    return write_span(state->trace->sink, item, parent_id, error);
}

static void clear_lane(void *data)
{
    lane_state *lane = data;
    g_clear_pointer(&lane->open, g_array_unref);
    g_clear_pointer(&lane->waiting, g_array_unref);
}

bool tmk_chrome_write_spans(tmk_chrome_trace *trace, GError **error)
{
    g_autoptr(GArray) lanes = g_array_new(false, true, sizeof(lane_state));
    g_array_set_clear_func(lanes, clear_lane);
    sweep state = {.trace = trace, .lanes = lanes};
    bool ok = tmk_sorter_drain(trace->nesting, take_item, &state, error);
    for (size_t i = 0; ok && i < lanes->len; i++) {
        ok = bind_waiting(&state, &g_array_index(lanes, lane_state, i), 0, error);
    }
    return ok;
}
