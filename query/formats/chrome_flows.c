/* Joins the points of each flow, in order of time, with execution links. Writers reuse a flow's id,
 * so a new start replaces the one before. */
#include "query/formats/chrome_trace.h"
#include "schema/id.h"

typedef struct {
    tmk_chrome_trace *trace;
    int64_t flow_key;
    bool is_open, is_continued;
    int64_t source_id; /* The span that the next arrow leaves from, or 0. */
    uint64_t without_end, without_start, unbound;
} joiner;

static void close_flow(joiner *join)
{
    join->without_end += join->is_open && !join->is_continued;
    join->is_open = false;
}

bool tmk_chrome_write_link(tmk_chrome_trace *trace, int64_t number, int64_t tail, int64_t head,
                           GError **error)
{
    tmk_link_record link = {
        .id = tmk_id(tmk_sink_id_base(trace->sink), (uint64_t)number),
        .kind = TMK_LINK_EXECUTION,
        .head = head,
        .tail = tail,
    };
    tmk_timeline_add(tmk_sink_block(trace->sink), TMK_LINKS, &link);
    return tmk_sink_flush_if_full(trace->sink, error);
}

static bool draw_arrow(joiner *join, int64_t head, GError **error)
{
    if (head == 0 || join->source_id == 0) {
        join->unbound++;
        return true;
    }
    return tmk_chrome_write_link(join->trace, ++join->trace->last_number, join->source_id, head,
                                 error);
}

static bool take_point(const tmk_sort_key *key, const void *record, void *data, GError **error)
{
    joiner *join = data;
    const tmk_chrome_flow_point *point = record;
    if (key->major != join->flow_key || !point->arrives) {
        close_flow(join);
    }
    join->flow_key = key->major;
    if (!join->is_open) {
        join->without_start += point->arrives;
        join->is_open = point->leaves;
        join->is_continued = point->arrives;
        join->source_id = point->span_id;
        return true;
    }
    bool written = draw_arrow(join, point->span_id, error);
    join->is_continued = true;
    join->is_open = !point->closes;
    if (point->leaves && point->span_id != 0) {
        join->source_id = point->span_id;
    }
    return written;
}

bool tmk_chrome_write_links(tmk_chrome_trace *trace, GError **error)
{
    joiner join = {.trace = trace};
    if (!tmk_sorter_drain(trace->flows, take_point, &join, error)) {
        return false;
    }
    close_flow(&join);
    tmk_sink_skip(trace->sink, "flow starts that nothing continues", join.without_end);
    tmk_sink_skip(trace->sink, "flow arrivals that had no start", join.without_start);
    tmk_sink_skip(trace->sink, "flow arrows with an end in no span", join.unbound);
    return true;
}
