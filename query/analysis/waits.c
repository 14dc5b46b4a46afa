#include "query/analysis/waits.h"

enum {
    SLACK_PARTS = 5,    /* Work has ended in time if no more than a fifth of it is left. */
    OPENING_PARTS = 20, /* A point in a span's first twentieth stands for all of the span. */
};

/* One of the span's own points. */
typedef struct {
    uint32_t point;
    int64_t ts;
    uint32_t sender; /* A node, or TMK_NO_NODE. */
    int64_t sent_ts;
    bool asks; /* It sends, and receives nothing. */
} own_point;

struct tmk_waits_cache {
    tmk_waits **of_node;
    GPtrArray *made;
    uint64_t walk;
    /* For the span at hand. */
    GArray *work, *messages, *own;
    GHashTable *ended_flows, *senders;
};

static int compare(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static int64_t slack(int64_t ts, int64_t end_ts)
{
    return tmk_saturating_sub(end_ts, ts) / SLACK_PARTS;
}

static bool ends_in_time(int64_t ts, int64_t end_ts, int64_t deadline)
{
    return end_ts - slack(ts, end_ts) <= deadline;
}

static bool is_nested(const tmk_node *child, const tmk_node *parent)
{
    return child->kind == TMK_SPAN_SYNC && parent->kind != TMK_SPAN_PROCESS &&
           child->host == parent->host && child->pid == parent->pid && child->tid == parent->tid;
}

static void add_work(tmk_span_graph *graph, const tmk_node *waiter, tmk_wait wait)
{
    const tmk_node *worker = &graph->nodes[wait.node];
    int64_t began = MAX(worker->ts, wait.sent_ts);
    wait.over_ts = MIN(worker->end_ts, tmk_node_latest(waiter));
    if (wait.over_ts <= began ||
        (wait.kind != TMK_WAIT_NESTED && !ends_in_time(began, worker->end_ts, wait.over_ts))) {
        return;
    }
    wait.from_ts = wait.kind == TMK_WAIT_NESTED   ? began + 1
                   : worker->host != waiter->host ? worker->end_ts - slack(began, worker->end_ts)
                                                  : wait.over_ts;
    g_array_append_val(graph->waits->work, wait);
}

static void add_children(tmk_span_graph *graph, uint32_t node)
{
    const tmk_node *parent = &graph->nodes[node];
    for (uint32_t at = graph->relatives[node].first_child; at != TMK_NO_NODE;
         at = graph->relatives[at].next_sibling) {
        const tmk_node *child = &graph->nodes[at];
        add_work(graph, parent,
                 (tmk_wait){.node = at,
                            .kind = is_nested(child, parent) ? TMK_WAIT_NESTED : TMK_WAIT_CHILD,
                            .sent_ts = child->ts});
    }
}

/* A parent and its child are joined already, and a reply says more than a span's end. */
static bool may_be_call(const tmk_span_graph *graph, uint32_t caller, uint32_t callee)
{
    const tmk_node *from = &graph->nodes[caller];
    const tmk_node *to = &graph->nodes[callee];
    return callee != caller && to->parent != caller && from->parent != callee &&
           to->ts + slack(to->ts, to->end_ts) >= from->ts &&
           !g_hash_table_contains(graph->waits->senders, GUINT_TO_POINTER(callee));
}

/* The spans that the point feeds follow it, after at most the other beginnings of its run. */
static void add_calls(tmk_span_graph *graph, uint32_t node, uint32_t source)
{
    const tmk_point *sent = &graph->points[source];
    uint32_t at = source + 1;
    while (at < graph->point_count && at - source < TMK_FLOW_MAX_SOURCES &&
           graph->points[at].role == TMK_FLOW_BEGIN) {
        at++;
    }
    for (; at < graph->point_count; at++) {
        const tmk_point *fed = &graph->points[at];
        if (source >= fed->sources_end || source < fed->sources_end - fed->source_count) {
            break;
        }
        if (fed->node != TMK_NO_NODE && may_be_call(graph, node, fed->node)) {
            add_work(graph, &graph->nodes[node],
                     (tmk_wait){.node = fed->node, .kind = TMK_WAIT_CALL, .sent_ts = sent->ts});
        }
    }
}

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
                  ends_in_time(point->ts, sender->end_ts, received_ts);
    return MIN(to_end ? sender->end_ts : point->ts, received_ts);
}

static own_point describe_point(const tmk_span_graph *graph, uint32_t at)
{
    const tmk_point *point = &graph->points[at];
    own_point own = {.point = at, .ts = point->ts, .sender = TMK_NO_NODE, .sent_ts = INT64_MIN};
    for (uint32_t source = point->sources_end - point->source_count; source < point->sources_end;
         source++) {
        uint32_t sender = graph->points[source].node;
        if (sender == TMK_NO_NODE || sender == point->node) {
            continue;
        }
        int64_t sent_ts = sent_at(graph, source, point->ts);
        if (sent_ts >= own.sent_ts) {
            own.sender = sender;
            own.sent_ts = sent_ts;
        }
    }
    return own;
}

static int in_order_of_time(const void *left, const void *right, void *data)
{
    const tmk_span_graph *graph = data;
    const own_point *a = left;
    const own_point *b = right;
    bool a_receives = a->sender != TMK_NO_NODE;
    bool b_receives = b->sender != TMK_NO_NODE;
    if (a->ts != b->ts || a_receives != b_receives) {
        return a->ts != b->ts ? compare(a->ts, b->ts) : b_receives - a_receives;
    }
    if (a->sent_ts != b->sent_ts || !a_receives) {
        return compare(b->sent_ts, a->sent_ts);
    }
    return compare(graph->nodes[a->sender].id, graph->nodes[b->sender].id);
}

static void list_points(tmk_span_graph *graph, uint32_t node)
{
    GArray *own = graph->waits->own;
    for (uint32_t at = graph->relatives[node].first_point; at != TMK_NO_POINT;
         at = graph->points[at].next) {
        own_point point = describe_point(graph, at);
        g_array_append_val(own, point);
    }
    g_array_sort_with_data(own, in_order_of_time, graph);
}

/* Tells the sends that are answered, by a reply or by a barrier's release, from the calls. */
static void classify_sends(tmk_span_graph *graph, uint32_t node)
{
    tmk_waits_cache *cache = graph->waits;
    for (size_t i = 0; i < cache->own->len; i++) {
        const own_point *own = &g_array_index(cache->own, own_point, i);
        if (graph->points[own->point].role == TMK_FLOW_END) {
            g_hash_table_add(cache->ended_flows, GUINT_TO_POINTER(graph->points[own->point].flow));
        }
        if (own->sender != TMK_NO_NODE) {
            g_hash_table_add(cache->senders, GUINT_TO_POINTER(own->sender));
        }
    }
    for (size_t i = 0; i < cache->own->len; i++) {
        own_point *own = &g_array_index(cache->own, own_point, i);
        const tmk_point *point = &graph->points[own->point];
        bool answered = g_hash_table_contains(cache->ended_flows, GUINT_TO_POINTER(point->flow));
        own->asks = point->role == TMK_FLOW_BEGIN || (point->role == TMK_FLOW_STEP && answered);
        if (point->role != TMK_FLOW_END && !answered) {
            add_calls(graph, node, own->point);
        }
    }
    g_hash_table_remove_all(cache->ended_flows);
    g_hash_table_remove_all(cache->senders);
}

/* When the span is seen to be busy with a piece of work, and not waiting for a message. */
static int64_t seen_at(const tmk_wait *work)
{
    return work->kind == TMK_WAIT_NESTED ? work->sent_ts : work->over_ts;
}

static int in_order_seen(const void *left, const void *right)
{
    return compare(seen_at(left), seen_at(right));
}

static void add_messages(tmk_span_graph *graph, const tmk_node *node, tmk_wait *trigger)
{
    tmk_waits_cache *cache = graph->waits;
    g_array_sort(cache->work, in_order_seen);
    int64_t idle_since = node->ts;
    int64_t nested_until = node->ts;
    bool has_asked = false;
    for (size_t i = 0, seen = 0; i < cache->own->len; i++) {
        const own_point *own = &g_array_index(cache->own, own_point, i);
        for (; seen < cache->work->len; seen++) {
            const tmk_wait *work = &g_array_index(cache->work, tmk_wait, seen);
            if (seen_at(work) >= own->ts) {
                break;
            }
            idle_since = MAX(idle_since, seen_at(work));
            nested_until = MAX(nested_until, work->over_ts - slack(seen_at(work), work->over_ts));
        }
        tmk_wait message = {.node = own->sender,
                            .kind = TMK_WAIT_MESSAGE,
                            .sent_ts = own->sent_ts,
                            .over_ts = own->ts,
                            .from_ts = own->ts};
        if (own->asks) {
            has_asked = true;
            idle_since = MAX(idle_since, own->ts);
        } else if (own->sent_ts > idle_since && (has_asked || own->sent_ts >= nested_until)) {
            g_array_append_val(cache->messages, message);
            idle_since = own->sent_ts;
        } else if (own->sender != TMK_NO_NODE && own->sent_ts <= node->ts && !has_asked &&
                   (trigger->node == TMK_NO_NODE || own->sent_ts > trigger->sent_ts)) {
            *trigger = message;
        }
    }
}

static int last_over_first(const void *left, const void *right, void *data)
{
    const tmk_node *nodes = data;
    const tmk_wait *a = left;
    const tmk_wait *b = right;
    if (a->over_ts != b->over_ts) {
        return compare(b->over_ts, a->over_ts);
    }
    if (a->sent_ts != b->sent_ts) {
        return compare(a->sent_ts, b->sent_ts);
    }
    return compare(nodes[a->node].id, nodes[b->node].id);
}

/* Moves the waits to `storage`. */
static tmk_wait_list make_list(const tmk_span_graph *graph, GArray *waits, tmk_wait *storage)
{
    g_array_sort_with_data(waits, last_over_first, graph->nodes);
    tmk_wait_list list = {.waits = storage, .count = waits->len};
    for (size_t i = 0; i < waits->len; i++) {
        storage[i] = g_array_index(waits, tmk_wait, i);
        storage[i].lowest_ts =
            MIN(storage[i].from_ts, i > 0 ? storage[i - 1].lowest_ts : INT64_MAX);
    }
    g_array_set_size(waits, 0);
    return list;
}

static tmk_waits *find_waits(tmk_span_graph *graph, uint32_t node)
{
    tmk_waits_cache *cache = graph->waits;
    tmk_wait trigger = {.node = TMK_NO_NODE};
    add_children(graph, node);
    if (graph->relatives[node].first_point != TMK_NO_POINT) {
        list_points(graph, node);
        classify_sends(graph, node);
        add_messages(graph, &graph->nodes[node], &trigger);
        g_array_set_size(cache->own, 0);
    }
    size_t count = cache->work->len + cache->messages->len;
    tmk_waits *waits = g_malloc(sizeof *waits + count * sizeof(tmk_wait));
    tmk_wait *storage = (tmk_wait *)(waits + 1);
    *waits = (tmk_waits){.work = make_list(graph, cache->work, storage), .trigger = trigger};
    waits->messages = make_list(graph, cache->messages, storage + waits->work.count);
    g_ptr_array_add(cache->made, waits);
    return waits;
}

void tmk_waits_begin_walk(tmk_span_graph *graph)
{
    if (graph->waits == NULL) {
        graph->waits = g_new(tmk_waits_cache, 1);
        *graph->waits = (tmk_waits_cache){.of_node = g_new0(tmk_waits *, graph->count),
                                          .made = g_ptr_array_new_with_free_func(g_free),
                                          .work = g_array_new(FALSE, FALSE, sizeof(tmk_wait)),
                                          .messages = g_array_new(FALSE, FALSE, sizeof(tmk_wait)),
                                          .own = g_array_new(FALSE, FALSE, sizeof(own_point)),
                                          .ended_flows = g_hash_table_new(NULL, NULL),
                                          .senders = g_hash_table_new(NULL, NULL)};
    }
    graph->waits->walk++;
}

tmk_waits *tmk_waits_of(tmk_span_graph *graph, uint32_t node)
{
    const tmk_relatives *relatives = &graph->relatives[node];
    if (relatives->first_child == TMK_NO_NODE && relatives->first_point == TMK_NO_POINT) {
        return NULL;
    }
    tmk_waits **kept = &graph->waits->of_node[node];
    tmk_waits *waits = *kept = *kept != NULL ? *kept : find_waits(graph, node);
    if (waits->walk != graph->waits->walk) {
        waits->walk = graph->waits->walk;
        waits->work.next = waits->messages.next = 0;
        waits->trigger_followed = false;
    }
    return waits;
}

const tmk_wait *tmk_wait_list_peek(tmk_wait_list *list, int64_t ts)
{
    for (uint32_t high = list->count;
         list->next < high && list->waits[list->next].lowest_ts > ts;) {
        uint32_t middle = list->next + (high - list->next) / 2;
        if (list->waits[middle].lowest_ts > ts) {
            list->next = middle + 1;
        } else {
            high = middle;
        }
    }
    while (list->next < list->count && list->waits[list->next].from_ts > ts) {
        list->next++;
    }
    return list->next < list->count ? &list->waits[list->next] : NULL;
}

void tmk_waits_cache_free(tmk_waits_cache *cache)
{
    g_hash_table_unref(cache->senders);
    g_hash_table_unref(cache->ended_flows);
    g_array_unref(cache->own);
    g_array_unref(cache->messages);
    g_array_unref(cache->work);
    g_ptr_array_unref(cache->made);
    g_free((void *)cache->of_node);
    g_free(cache);
}
