#include "query/formats/export_lanes.h"

#include "schema/bytes.h"

/* Only so many lanes are searched. Each of the others holds one slice at a time, and they wait in
 * order of their ends, so that a great many slices at once cost no more than sorting them. */
enum {
    NESTING_LANES = 32
};

typedef struct {
    int64_t id;
    int64_t end; /* INT64_MAX if it is open. */
    bool open;
    unsigned lane;
} running_slice;

struct tmk_lanes {
    tmk_lane_ended ended;
    void *data;
    GPtrArray *stacks; /* For each nesting lane, an array of running_slice, outermost first. */
    GSequence *flat;   /* Of running_slice. NULL until it is needed. */
    unsigned count;
};

tmk_lanes *tmk_lanes_new(tmk_lane_ended ended, void *data)
{
    tmk_lanes *lanes = g_new(tmk_lanes, 1);
    *lanes = (tmk_lanes){.ended = ended,
                         .data = data,
                         .stacks = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref)};
    return lanes;
}

void tmk_lanes_free(tmk_lanes *lanes)
{
    g_ptr_array_unref(lanes->stacks);
    g_clear_pointer(&lanes->flat, g_sequence_free);
    g_free(lanes);
}

static bool end_if_over(tmk_lanes *lanes, const running_slice *slice, int64_t ts)
{
    if (slice->open || slice->end > ts) {
        return false;
    }
    lanes->ended(slice->lane, slice->id, slice->end, lanes->data);
    return true;
}

/* The innermost slice that still runs at `ts`, or NULL. */
static const running_slice *advance(tmk_lanes *lanes, GArray *stack, int64_t ts)
{
    for (; stack->len > 0; g_array_set_size(stack, stack->len - 1)) {
        const running_slice *top = &g_array_index(stack, running_slice, stack->len - 1);
        if (!end_if_over(lanes, top, ts)) {
            return top;
        }
    }
    return NULL;
}

static int by_end(const void *left, const void *right, void *data G_GNUC_UNUSED)
{
    const running_slice *a = left;
    const running_slice *b = right;
    return (a->end > b->end) - (a->end < b->end);
}

static unsigned place_flat(tmk_lanes *lanes, running_slice placed, int64_t ts)
{
    if (lanes->flat == NULL) {
        lanes->flat = g_sequence_new(g_free);
    }
    GSequenceIter *first = g_sequence_get_begin_iter(lanes->flat);
    const running_slice *soonest = g_sequence_iter_is_end(first) ? NULL : g_sequence_get(first);
    if (soonest != NULL && end_if_over(lanes, soonest, ts)) {
        placed.lane = soonest->lane;
        g_sequence_remove(first);
    } else {
        placed.lane = lanes->count++;
    }
    g_sequence_insert_sorted(lanes->flat, g_memdup2(&placed, sizeof placed), by_end, NULL);
    return placed.lane;
}

static bool fits_under(const running_slice *outer, const running_slice *inner,
                       const tmk_slice *slice)
{
    return (outer->open || (!inner->open && inner->end <= outer->end)) &&
           (slice->kind == TMK_SLICE_SYNC || (outer->id != 0 && outer->id == slice->parent_id));
}

unsigned tmk_lanes_place(tmk_lanes *lanes, const tmk_slice *slice)
{
    running_slice placed = {.id = slice->id,
                            .end =
                                slice->open ? INT64_MAX : tmk_saturating_add(slice->ts, slice->dur),
                            .open = slice->open};
    for (; placed.lane < NESTING_LANES; placed.lane++) {
        if (placed.lane == lanes->count) {
            g_ptr_array_add(lanes->stacks, g_array_new(FALSE, FALSE, sizeof(running_slice)));
            lanes->count++;
        }
        GArray *stack = lanes->stacks->pdata[placed.lane];
        const running_slice *outer = advance(lanes, stack, slice->ts);
        if (outer == NULL || fits_under(outer, &placed, slice)) {
            g_array_append_val(stack, placed);
            return placed.lane;
        }
    }
    return place_flat(lanes, placed, slice->ts);
}

static void finish_flat(void *slice, void *lanes)
{
    end_if_over(lanes, slice, INT64_MAX);
}

void tmk_lanes_finish(tmk_lanes *lanes)
{
    for (size_t i = 0; i < lanes->stacks->len; i++) {
        advance(lanes, lanes->stacks->pdata[i], INT64_MAX);
    }
    if (lanes->flat != NULL) {
        g_sequence_foreach(lanes->flat, finish_flat, lanes);
    }
}
