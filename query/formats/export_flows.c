#include "query/formats/export_flows.h"

/* The flows' indexes, in order of the span at one end. */
typedef struct {
    const GArray *all;
    bool by_head;
    uint32_t *order;
} flow_index;

struct tmk_export_flows {
    GArray *all;
    flow_index tails, heads;
};

static int64_t span_of(const flow_index *index, uint32_t number)
{
    const tmk_export_flow *flow = &g_array_index(index->all, tmk_export_flow, number);
    return index->by_head ? flow->head : flow->tail;
}

static int by_span(const void *left, const void *right, void *index)
{
    int64_t a = span_of(index, *(const uint32_t *)left);
    int64_t b = span_of(index, *(const uint32_t *)right);
    return (a > b) - (a < b);
}

static flow_index make_index(const GArray *all, bool by_head)
{
    flow_index index = {all, by_head, g_new(uint32_t, all->len + 1)};
    for (uint32_t i = 0; i < all->len; i++) {
        index.order[i] = i;
    }
    qsort_r(index.order, all->len, sizeof *index.order, by_span, &index);
    return index;
}

tmk_export_flows *tmk_export_flows_new(GArray *flows)
{
    tmk_export_flows *made = g_new(tmk_export_flows, 1);
    *made = (tmk_export_flows){flows, make_index(flows, false), make_index(flows, true)};
    return made;
}

void tmk_export_flows_free(tmk_export_flows *flows)
{
    g_free(flows->tails.order);
    g_free(flows->heads.order);
    g_array_unref(flows->all);
    g_free(flows);
}

static const uint32_t *find(const flow_index *index, int64_t span_id, size_t *count)
{
    size_t first = 0;
    for (size_t end = index->all->len; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (span_of(index, index->order[middle]) < span_id) {
            first = middle + 1;
        } else {
            end = middle;
        }
    }
    size_t end = first;
    while (end < index->all->len && span_of(index, index->order[end]) == span_id) {
        end++;
    }
    *count = end - first;
    return index->order + first;
}

tmk_span_flows tmk_export_flows_of(const tmk_export_flows *flows, int64_t span_id)
{
    tmk_span_flows found = {.all = (const void *)flows->all->data};
    found.leaving = find(&flows->tails, span_id, &found.leaving_count);
    found.arriving = find(&flows->heads, span_id, &found.arriving_count);
    return found;
}
