#include "query/analysis/contact.h"

enum {
    OPENING_PARTS = 20 /* A point in a span's first twentieth may stand for all of the span. */
};

/* A point that is a span's only one may have been marked long before the span sent anything. */
static int64_t sent_at(const tmk_span_graph *graph, uint32_t source, int64_t received_ts)
{
    const tmk_point *point = &graph->points[source];
    const tmk_node *sender = &graph->nodes[point->node];
    bool alone = graph->relatives[point->node].first_point == source && point->next == TMK_NO_POINT;
    bool early = point->role == TMK_FLOW_STEP ||
                 tmk_saturating_sub(point->ts, sender->ts) <=
                     tmk_saturating_sub(sender->end_ts, sender->ts) / OPENING_PARTS;
    bool to_end = alone && early && !point->of_link && !sender->open &&
                  tmk_ends_in_time(point->ts, sender->end_ts, received_ts);
    return MIN(to_end ? sender->end_ts : point->ts, received_ts);
}

tmk_contact tmk_contact_at(const tmk_span_graph *graph, uint32_t at)
{
    const tmk_point *point = &graph->points[at];
    tmk_contact contact = {
        .point = at, .ts = point->ts, .sender = TMK_NO_NODE, .sent_ts = INT64_MIN};
    for (uint32_t source = point->sources_end - point->source_count; source < point->sources_end;
         source++) {
        uint32_t sender = graph->points[source].node;
        if (sender == TMK_NO_NODE || sender == point->node) {
            continue;
        }
        int64_t sent_ts = sent_at(graph, source, point->ts);
        if (sent_ts >= contact.sent_ts) {
            contact.sender = sender;
            contact.sent_ts = sent_ts;
        }
    }
    contact.meets_peer = point->unended && contact.sender != TMK_NO_NODE &&
                         graph->nodes[contact.sender].name == graph->nodes[point->node].name &&
                         graph->nodes[contact.sender].end_ts > point->ts;
    return contact;
}
