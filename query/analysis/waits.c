#include "query/analysis/waits.h"

#include "query/analysis/contact.h"

struct tmk_waits_cache {
    tmk_waits **of_node;
    GPtrArray *made;
    uint64_t walk;
    /* For the span at hand. */
    GArray *work, *messages;
    GArray *own; /* Of tmk_contact: its points, and at first those of its nested children. */
    GHashTable *ended_flows, *senders;
};

static int compare(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static bool is_nested(const tmk_node *child, const tmk_node *parent)
{
    return child->kind == TMK_SPAN_SYNC && parent->kind != TMK_SPAN_PROCESS &&
           child->host == parent->host && child->pid == parent->pid && child->tid == parent->tid;
}

static void list_points(tmk_span_graph *graph, uint32_t node)
{
    for (uint32_t at = graph->relatives[node].first_point; at != TMK_NO_POINT;
         at = graph->points[at].next) {
        tmk_contact contact = tmk_contact_at(graph, at);
        g_array_append_val(graph->waits->own, contact);
    }
}

static void add_work(tmk_span_graph *graph, const tmk_node *waiter, tmk_wait wait)
{
    const tmk_node *worker = &graph->nodes[wait.node];
    int64_t began = MAX(worker->ts, wait.sent_ts);
    wait.over_ts = MIN(worker->end_ts, tmk_node_latest(waiter));
    if (wait.over_ts <= began ||
        (wait.kind != TMK_WAIT_NESTED && !tmk_ends_in_time(began, worker->end_ts, wait.over_ts))) {
        return;
    }
    wait.from_ts = wait.kind == TMK_WAIT_NESTED ? began + 1
                   : worker->host != waiter->host
                       ? worker->end_ts - tmk_slack(began, worker->end_ts)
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
        if (is_nested(child, parent)) {
            list_points(graph, at);
        }
    }
}

/* A parent and its child are joined already, and a reply says more than a span's end. */
static bool may_be_call(const tmk_span_graph *graph, uint32_t caller, uint32_t callee)
{
    const tmk_node *from = &graph->nodes[caller];
    const tmk_node *to = &graph->nodes[callee];
    return callee != caller && to->parent != caller && from->parent != callee &&
           to->ts + tmk_slack(to->ts, to->end_ts) >= from->ts &&
           !g_hash_table_contains(graph->waits->senders, GUINT_TO_POINTER(callee));
}

/* A child that only sends a request leaves the waiting to its parent. A link is not taken so: in
 * traces it mostly launches work that nothing waits for. */
static bool outlives(const tmk_span_graph *graph, uint32_t callee, const tmk_point *sent)
{
    const tmk_node *to = &graph->nodes[callee];
    return !sent->of_link && to->parent != sent->node &&
           !tmk_ends_in_time(MAX(to->ts, sent->ts), to->end_ts,
                             tmk_node_latest(&graph->nodes[sent->node]));
}

/* A server may read the request in a child of the span that serves it. */
static uint32_t callee_of(const tmk_span_graph *graph, const tmk_point *fed, int64_t sent_ts)
{
    const tmk_node *reader = &graph->nodes[fed->node];
    bool is_part = !fed->of_link && reader->parent != TMK_NO_NODE &&
                   is_nested(reader, &graph->nodes[reader->parent]) &&
                   graph->nodes[reader->parent].ts >= sent_ts;
    return is_part ? reader->parent : fed->node;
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
        if (fed->node == TMK_NO_NODE) {
            continue;
        }
        bool is_peer = tmk_contact_at(graph, at).meets_peer;
        tmk_wait call = {.node = is_peer ? fed->node : callee_of(graph, fed, sent->ts),
                         .kind = is_peer ? TMK_WAIT_PEER : TMK_WAIT_CALL,
                         .sent_ts = sent->ts};
        if (may_be_call(graph, node, call.node) &&
            (sent->node == node || outlives(graph, call.node, sent))) {
            add_work(graph, &graph->nodes[node], call);
        }
    }
}

static void note_answers(tmk_span_graph *graph, uint32_t only_node)
{
    tmk_waits_cache *cache = graph->waits;
    g_hash_table_remove_all(cache->ended_flows);
    g_hash_table_remove_all(cache->senders);
    for (size_t i = 0; i < cache->own->len; i++) {
        const tmk_contact *own = &g_array_index(cache->own, tmk_contact, i);
        const tmk_point *point = &graph->points[own->point];
        if (only_node != TMK_NO_NODE && point->node != only_node) {
            continue;
        }
        if (point->role == TMK_FLOW_END) {
            g_hash_table_add(cache->ended_flows, GUINT_TO_POINTER(point->flow));
        }
        if (own->sender != TMK_NO_NODE) {
            g_hash_table_add(cache->senders, GUINT_TO_POINTER(own->sender));
        }
    }
}

static bool is_answered(const tmk_span_graph *graph, const tmk_point *point)
{
    return g_hash_table_contains(graph->waits->ended_flows, GUINT_TO_POINTER(point->flow));
}

static void find_calls(tmk_span_graph *graph, uint32_t node)
{
    note_answers(graph, TMK_NO_NODE);
    for (size_t i = 0; i < graph->waits->own->len; i++) {
        uint32_t at = g_array_index(graph->waits->own, tmk_contact, i).point;
        if (graph->points[at].role != TMK_FLOW_END && !is_answered(graph, &graph->points[at])) {
            add_calls(graph, node, at);
        }
    }
}

static int in_order_of_time(const void *left, const void *right, void *data)
{
    const tmk_node *nodes = data;
    const tmk_contact *a = left;
    const tmk_contact *b = right;
    if (a->ts != b->ts || a->asks || b->asks) {
        return a->ts != b->ts ? compare(a->ts, b->ts) : a->asks - b->asks;
    }
    return a->sent_ts != b->sent_ts ? compare(b->sent_ts, a->sent_ts)
                                    : compare(nodes[a->sender].id, nodes[b->sender].id);
}

static bool only_receives(const tmk_span_graph *graph, uint32_t node)
{
    uint32_t at = graph->relatives[node].first_point;
    while (at != TMK_NO_POINT &&
           (graph->points[at].role == TMK_FLOW_END || graph->points[at].of_link)) {
        at = graph->points[at].next;
    }
    return at == TMK_NO_POINT;
}

/* A span that waits for a message, and only then starts a child to handle it, received it too. A
 * child that also sends, as at a barrier, does its own waiting. */
static bool is_handed_down(const tmk_span_graph *graph, uint32_t node, const tmk_contact *contact)
{
    const tmk_point *point = &graph->points[contact->point];
    return point->role == TMK_FLOW_END && !point->of_link && contact->sender != TMK_NO_NODE &&
           contact->sender != node && graph->nodes[contact->sender].parent != node &&
           contact->sent_ts > graph->nodes[node].ts &&
           contact->sent_ts <= graph->nodes[point->node].ts && only_receives(graph, point->node);
}

/* Leaves the span's own asks and receipts, in order. */
static void order_contacts(tmk_span_graph *graph, uint32_t node)
{
    GArray *own = graph->waits->own;
    note_answers(graph, node);
    unsigned kept = 0;
    for (size_t i = 0; i < own->len; i++) {
        tmk_contact contact = g_array_index(own, tmk_contact, i);
        const tmk_point *point = &graph->points[contact.point];
        contact.asks = point->role == TMK_FLOW_BEGIN || contact.meets_peer ||
                       (point->role == TMK_FLOW_STEP && is_answered(graph, point));
        if (point->node == node && (contact.asks || contact.sender != TMK_NO_NODE)) {
            g_array_index(own, tmk_contact, kept++) = contact;
        } else if (point->node != node && is_handed_down(graph, node, &contact)) {
            contact.ts = graph->nodes[point->node].ts;
            g_array_index(own, tmk_contact, kept++) = contact;
        }
    }
    g_array_sort_with_data(g_array_set_size(own, kept), in_order_of_time, graph->nodes);
}

/* When the span is seen to be busy with a piece of work, and not waiting for a message. */
static int64_t seen_at(const tmk_wait *work)
{
    return work->kind == TMK_WAIT_NESTED ? work->sent_ts : work->over_ts;
}

static int in_order_seen(const void *left, const void *right)
{
    const tmk_wait *a = left;
    const tmk_wait *b = right;
    return seen_at(a) != seen_at(b) ? compare(seen_at(a), seen_at(b)) : (int)b->kind - (int)a->kind;
}

static void add_messages(tmk_span_graph *graph, const tmk_node *node, tmk_wait *trigger)
{
    tmk_waits_cache *cache = graph->waits;
    g_array_sort(cache->work, in_order_seen);
    int64_t idle_since = node->ts;
    int64_t nested_until = node->ts;
    bool has_asked = false;
    for (size_t i = 0, seen = 0; i < cache->own->len; i++) {
        const tmk_contact *own = &g_array_index(cache->own, tmk_contact, i);
        for (; seen < cache->work->len; seen++) {
            const tmk_wait *work = &g_array_index(cache->work, tmk_wait, seen);
            if (seen_at(work) >= own->ts) {
                break;
            }
            idle_since = MAX(idle_since, seen_at(work));
            nested_until =
                MAX(nested_until, work->over_ts - tmk_slack(seen_at(work), work->over_ts));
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
        } else if (own->sent_ts <= node->ts && !has_asked &&
                   (trigger->node == TMK_NO_NODE || own->sent_ts > trigger->sent_ts)) {
            *trigger = message;
        }
    }
}

/* A nested child that begins after a call, and ends just after it, was waiting for it. The call
 * then cuts the child short as a message does. The work is in the order seen. */
static void move_awaited_calls(tmk_waits_cache *cache)
{
    tmk_wait nested = {.sent_ts = INT64_MIN, .over_ts = INT64_MIN};
    unsigned kept = 0;
    for (size_t i = 0; i < cache->work->len; i++) {
        tmk_wait work = g_array_index(cache->work, tmk_wait, i);
        if (work.kind == TMK_WAIT_NESTED && work.over_ts > nested.over_ts) {
            nested = work;
        }
        if (work.kind == TMK_WAIT_CALL && work.sent_ts <= nested.sent_ts &&
            work.over_ts < nested.over_ts &&
            tmk_ends_in_time(nested.sent_ts, nested.over_ts, work.over_ts)) {
            work.from_ts = work.over_ts;
            g_array_append_val(cache->messages, work);
        } else {
            g_array_index(cache->work, tmk_wait, kept++) = work;
        }
    }
    g_array_set_size(cache->work, kept);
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
    return a->node != b->node ? compare(nodes[a->node].id, nodes[b->node].id)
                              : (int)a->kind - (int)b->kind;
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
    list_points(graph, node);
    if (cache->own->len > 0) {
        find_calls(graph, node);
        order_contacts(graph, node);
        add_messages(graph, &graph->nodes[node], &trigger);
        move_awaited_calls(cache);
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
                                          .own = g_array_new(FALSE, FALSE, sizeof(tmk_contact)),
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
