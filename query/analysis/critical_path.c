/* Walks back in time from the root's end. docs/path.md states the rule. */
#include "query/analysis/critical_path.h"

#include "query/analysis/waits.h"

enum {
    MOVES_FOR_EACH_RECORD = 16
};

typedef enum {
    CHILD, /* At its start, the path returns to the span that waited for it. */
    CALL,  /* Likewise, by way of the request's transit. */
    ORIGIN /* At its start, the path goes on to whatever set it off. */
} frame_kind;

typedef struct {
    uint32_t node;
    frame_kind kind;
    int64_t floor_ts;     /* It explains nothing before this. */
    uint32_t origin;      /* The frame that it is under, or itself. */
    tmk_waits *triggered; /* Of an origin: the span under it with the latest trigger. */
} frame;

typedef struct {
    tmk_span_graph *graph;
    uint32_t root;
    int64_t root_ts;
    int64_t floor_ts; /* Where the whole path must stop. */
    int64_t now;      /* Everything from here to the root's end is explained. */
    GArray *frames;
    GArray *steps;
    GHashTable *origins; /* When going upstream: the latest origin with each host and name. */
    bool done;
} walk;

/* Explains the time back to `ts`, if that is earlier. */
static void go_back(walk *path, int64_t ts, uint32_t node, tmk_step_kind kind)
{
    ts = MAX(ts, path->floor_ts);
    if (ts >= path->now) {
        return;
    }
    tmk_step *later =
        path->steps->len > 0 ? &g_array_index(path->steps, tmk_step, path->steps->len - 1) : NULL;
    if (later != NULL && later->node == node && later->kind == kind) {
        later->ts = ts;
    } else {
        tmk_step step = {.node = node, .kind = kind, .ts = ts, .end_ts = path->now};
        g_array_append_val(path->steps, step);
    }
    path->now = ts;
}

static void *namesakes_of(const tmk_node *node)
{
    return GSIZE_TO_POINTER((size_t)node->host << 32 | node->name);
}

/* Upstream, a loop or a conversation would lead back through all of its earlier rounds. So the path
 * goes no further upstream once it meets one. Gives whether there is anything left to explain. */
static bool may_enter(walk *path, uint32_t node)
{
    const tmk_node *met = &path->graph->nodes[node];
    void *origin = NULL;
    if (path->origins != NULL && met->ts < path->root_ts &&
        g_hash_table_lookup_extended(path->origins, namesakes_of(met), NULL, &origin) &&
        GPOINTER_TO_UINT(origin) != node) {
        path->floor_ts = path->root_ts;
    }
    return path->now > path->floor_ts;
}

static frame *top_frame(const walk *path)
{
    return &g_array_index(path->frames, frame, path->frames->len - 1);
}

static void note_trigger(walk *path, tmk_waits *waits)
{
    frame *origin = &g_array_index(path->frames, frame, top_frame(path)->origin);
    if (waits != NULL && waits->trigger.node != TMK_NO_NODE &&
        waits->trigger.over_ts <= path->now &&
        waits->trigger.sent_ts <= path->graph->nodes[origin->node].ts &&
        (origin->triggered == NULL ||
         waits->trigger.sent_ts > origin->triggered->trigger.sent_ts)) {
        origin->triggered = waits;
    }
}

static void enter(walk *path, uint32_t node, frame_kind kind, int64_t floor_ts)
{
    if (!may_enter(path, node)) {
        return;
    }
    if (kind == ORIGIN && path->origins != NULL) {
        g_hash_table_insert(path->origins, namesakes_of(&path->graph->nodes[node]),
                            GUINT_TO_POINTER(node));
    }
    frame entered = {.node = node,
                     .kind = kind,
                     .floor_ts = floor_ts,
                     .origin = kind == ORIGIN ? path->frames->len : top_frame(path)->origin};
    g_array_append_val(path->frames, entered);
    note_trigger(path, tmk_waits_of(path->graph, node));
}

/* Crosses from the node `to` back to `from`, which set it going at `sent_ts`. */
static void cross(walk *path, uint32_t to, uint32_t from, int64_t sent_ts)
{
    if (may_enter(path, from)) {
        go_back(path, sent_ts, to, TMK_STEP_TRANSIT);
        enter(path, from, ORIGIN, path->floor_ts);
    }
}

/* Goes on to what set an origin off, if anything is known to have. */
static bool leave_origin(walk *path, uint32_t node, tmk_waits *triggered)
{
    const tmk_node *nodes = path->graph->nodes;
    uint32_t parent = nodes[node].parent;
    if (triggered != NULL && !triggered->trigger_followed) {
        triggered->trigger_followed = true;
        cross(path, node, triggered->trigger.node, triggered->trigger.sent_ts);
        return true;
    }
    if (node == path->root) {
        return false;
    }
    if (parent != TMK_NO_NODE && nodes[parent].kind != TMK_SPAN_PROCESS) {
        cross(path, node, parent, tmk_node_latest(&nodes[parent]));
        return true;
    }
    uint32_t previous = nodes[node].kind == TMK_SPAN_SYNC && path->now > path->root_ts
                            ? tmk_span_graph_previous(path->graph, node)
                            : TMK_NO_NODE;
    if (previous == TMK_NO_NODE) {
        return false;
    }
    if (nodes[previous].end_ts <= path->root_ts) {
        go_back(path, path->root_ts, node, TMK_STEP_TRANSIT);
        return false;
    }
    cross(path, node, previous, nodes[previous].end_ts);
    return true;
}

static void leave(walk *path, frame left)
{
    g_array_set_size(path->frames, path->frames->len - 1);
    if (left.kind == CALL) {
        go_back(path, left.floor_ts, left.node, TMK_STEP_TRANSIT);
    } else if (left.kind == ORIGIN && !leave_origin(path, left.node, left.triggered)) {
        path->done = path->now < path->root_ts || left.node == path->root;
    }
}

static void follow(walk *path, uint32_t node, const tmk_wait *wait, int64_t floor_ts)
{
    go_back(path, wait->over_ts, node, TMK_STEP_SELF);
    if (wait->kind == TMK_WAIT_MESSAGE) {
        cross(path, node, wait->node, wait->sent_ts);
    } else if (wait->kind == TMK_WAIT_CALL) {
        enter(path, wait->node, CALL, MAX(floor_ts, wait->sent_ts));
    } else if (wait->kind == TMK_WAIT_PEER) {
        enter(path, wait->node, ORIGIN, path->floor_ts);
    } else {
        enter(path, wait->node, CHILD, floor_ts);
    }
}

/* Every wait but a nested child is followed at most once, which is what ends cycles. */
static void move(walk *path)
{
    frame at = *top_frame(path);
    int64_t start = MAX(at.floor_ts, path->graph->nodes[at.node].ts);
    tmk_waits *waits = path->now > start ? tmk_waits_of(path->graph, at.node) : NULL;
    const tmk_wait *work = waits != NULL ? tmk_wait_list_peek(&waits->work, path->now) : NULL;
    const tmk_wait *message =
        waits != NULL ? tmk_wait_list_peek(&waits->messages, path->now) : NULL;
    int64_t work_ts = work != NULL ? MIN(work->over_ts, path->now) : INT64_MIN;
    int64_t message_ts = message != NULL ? message->over_ts : INT64_MIN;
    if (MAX(work_ts, message_ts) <= start) {
        go_back(path, start, at.node, TMK_STEP_SELF);
        leave(path, at);
    } else if (message_ts >= work_ts) {
        waits->messages.next++;
        follow(path, at.node, message, start);
    } else if (work->kind == TMK_WAIT_NESTED) {
        follow(path, at.node, work, MAX(start, message_ts));
    } else {
        waits->work.next++;
        follow(path, at.node, work, start);
    }
}

static void reverse(GArray *steps)
{
    tmk_step *all = (void *)steps->data;
    for (size_t low = 0, high = steps->len; low + 1 < high; low++, high--) {
        tmk_step moved = all[low];
        all[low] = all[high - 1];
        all[high - 1] = moved;
    }
}

void tmk_critical_path(tmk_span_graph *graph, uint32_t root, bool upstream, GArray *steps)
{
    g_autoptr(GArray) frames = g_array_sized_new(FALSE, FALSE, sizeof(frame), 16);
    g_autoptr(GHashTable) origins = upstream ? g_hash_table_new(NULL, NULL) : NULL;
    walk path = {.graph = graph,
                 .root = root,
                 .root_ts = graph->nodes[root].ts,
                 .floor_ts = upstream ? INT64_MIN : graph->nodes[root].ts,
                 .now = graph->nodes[root].end_ts,
                 .frames = frames,
                 .steps = g_array_set_size(steps, 0),
                 .origins = origins};
    tmk_waits_begin_walk(graph);
    enter(&path, root, ORIGIN, path.floor_ts);
    /* Only a graph made for the purpose, with many flows into one deep nest, needs more. */
    uint64_t last_move =
        graph->moves + MOVES_FOR_EACH_RECORD * ((uint64_t)graph->count + graph->point_count);
    while (graph->moves++ < last_move && !path.done && frames->len > 0 &&
           path.now > path.floor_ts) {
        move(&path);
    }
    go_back(&path, path.root_ts, root, TMK_STEP_SELF);
    reverse(steps);
}
