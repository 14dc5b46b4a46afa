#include "tests/unit/analysis/plain_path.h"

#define NEVER INT64_C(1000000000)

enum {
    MOST_POINTS = 5 * DRAWN_MOST,
    MOST_WAITS = 64,
    LINK_KEYS = 1000
};

typedef struct {
    int span, key;
    tmk_flow_role role;
    int64_t marked, ts; /* As recorded, and within its span. */
} point;

typedef struct {
    enum {
        NESTED,
        CHILD,
        CALL,
        PEER,
        MESSAGE
    } kind;
    int span;
    int64_t sent, over, counts_from;
    bool cuts, used;
} wait;

typedef struct {
    wait all[MOST_WAITS];
    int count;
    wait trigger;
} span_waits;

typedef struct {
    drawn_span spans[DRAWN_MOST];
    point points[MOST_POINTS]; /* Each flow's are in order. */
    int point_count;
    span_waits waits[DRAWN_MOST];
    bool has_waits[DRAWN_MOST];
    int root, origins[DRAWN_MOST];
    int origin_count;
    bool done;
    int64_t now, floor;
    GString *steps;
    int last_span; /* Of the step that is not yet written; negative for transit. */
    int64_t last_end;
} world;

static bool in_time(int64_t from, int64_t to, int64_t moment)
{
    return 5 * (to - moment) <= to - from || to <= moment;
}

static int64_t latest(const world *w, int span)
{
    return w->spans[span].open ? NEVER : w->spans[span].end_ts;
}

static bool exists(const world *w, int span)
{
    return span != 0 && w->spans[span].name != NULL;
}

static void settle_parents(world *w)
{
    for (int span = 1; span < DRAWN_MOST; span++) {
        w->spans[span].end_ts = w->spans[span].open ? w->spans[span].ts : w->spans[span].end_ts;
        w->spans[span].parent *= exists(w, span) && exists(w, w->spans[span].parent);
    }
    for (int span = 1; span < DRAWN_MOST; span++) {
        for (int at = w->spans[span].parent, i = 0; i < DRAWN_MOST; at = w->spans[at].parent, i++) {
            w->spans[span].parent *= at != span;
        }
    }
}

static void add_point(world *w, int span, int key, tmk_flow_role role, int64_t ts)
{
    w->points[w->point_count++] =
        (point){span, key, role, ts, CLAMP(ts, w->spans[span].ts, latest(w, span))};
}

/* Marked times must differ. A key's first begin goes first. */
static int64_t rank_in_flow(const drawn_graph *drawn, const drawn_point *p)
{
    for (const drawn_point *q = drawn->points; q->span != 0; q++) {
        if (q->key == p->key && q->role == TMK_FLOW_BEGIN && q->ts < p->ts) {
            return p->ts;
        }
    }
    return p->role == TMK_FLOW_BEGIN ? -NEVER : p->ts;
}

static void settle_points(world *w, const drawn_graph *drawn)
{
    bool taken[DRAWN_MOST] = {0};
    for (int round = 0; drawn->points[round].span != 0; round++) {
        const drawn_point *next = NULL;
        for (const drawn_point *p = drawn->points; p->span != 0; p++) {
            if (!taken[p - drawn->points] &&
                (next == NULL || p->key < next->key ||
                 (p->key == next->key && rank_in_flow(drawn, p) < rank_in_flow(drawn, next)))) {
                next = p;
            }
        }
        taken[next - drawn->points] = true;
        add_point(w, next->span, next->key, next->role, next->ts);
    }
    for (const drawn_link *link = drawn->links; link->head != 0; link++) {
        const drawn_span *tail = &w->spans[link->tail];
        const drawn_span *head = &w->spans[link->head];
        int64_t ts = tail->ts > head->ts ? MIN(tail->end_ts, latest(w, link->head)) : head->ts;
        if (exists(w, link->tail) && exists(w, link->head) && tail != head) {
            int key = LINK_KEYS + w->point_count;
            add_point(w, link->tail, key, TMK_FLOW_BEGIN, ts);
            add_point(w, link->head, key, TMK_FLOW_END, ts);
        }
    }
}

/* Between the two lie only more begins of the first one's run, and then only ends. */
static bool feeds(const point *from, const point *to)
{
    const point *at = from + 1;
    while (at < to && from->role == TMK_FLOW_BEGIN && at->role == TMK_FLOW_BEGIN) {
        at++;
    }
    while (at < to && at->role == TMK_FLOW_END) {
        at++;
    }
    return at == to && from->key == to->key && from->role != TMK_FLOW_END &&
           to->role != TMK_FLOW_BEGIN;
}

/* NOLINTNEXTLINE(bugprone-macro-parentheses): `p` is declared. */
#define EACH_POINT(p, w) for (const point *p = (w)->points; p < (w)->points + (w)->point_count; p++)

static wait message_at(const world *w, const point *to)
{
    wait best = {
        .kind = MESSAGE, .sent = -NEVER, .over = to->ts, .counts_from = to->ts, .cuts = true};
    EACH_POINT(from, w)
    {
        if (!feeds(from, to) || from->span == to->span || !exists(w, from->span)) {
            continue;
        }
        const drawn_span *sender = &w->spans[from->span];
        int count = 0;
        EACH_POINT(other, w)
        {
            count += other->span == from->span;
        }
        bool whole = count == 1 && from->key < LINK_KEYS && !sender->open &&
                     (from->role == TMK_FLOW_STEP ||
                      20 * (from->ts - sender->ts) <= sender->end_ts - sender->ts) &&
                     in_time(from->ts, sender->end_ts, to->ts);
        int64_t sent = MIN(whole ? sender->end_ts : from->ts, to->ts);
        if (sent >= best.sent) {
            best.sent = sent;
            best.span = from->span;
        }
    }
    return best;
}

static bool meets_peer(const world *w, const point *p)
{
    const point *after = p;
    while (after < w->points + w->point_count && after->key == p->key &&
           after->role == TMK_FLOW_STEP) {
        after++;
    }
    bool ended =
        after < w->points + w->point_count && after->key == p->key && after->role == TMK_FLOW_END;
    int sender = message_at(w, p).span;
    return !ended && sender != 0 && g_str_equal(w->spans[sender].name, w->spans[p->span].name) &&
           w->spans[sender].end_ts > p->ts;
}

static bool asks(const world *w, const point *p)
{
    bool ends = false;
    EACH_POINT(other, w)
    {
        ends |= other->span == p->span && other->key == p->key && other->role == TMK_FLOW_END;
    }
    return p->role == TMK_FLOW_BEGIN || (p->role == TMK_FLOW_STEP && (ends || meets_peer(w, p)));
}

static bool is_nested(const world *w, int child, int span)
{
    const drawn_span *c = &w->spans[child];
    const drawn_span *s = &w->spans[span];
    return c->parent == span && c->kind == TMK_SPAN_SYNC && s->kind != TMK_SPAN_PROCESS &&
           c->host == s->host && c->tid == s->tid;
}

static void add_work(world *w, int span, wait work)
{
    const drawn_span *worker = &w->spans[work.span];
    int64_t began = MAX(worker->ts, work.sent);
    work.over = work.counts_from = MIN(worker->end_ts, latest(w, span));
    if (work.kind == NESTED) {
        work.counts_from = began + 1;
    } else if (worker->host != w->spans[span].host) {
        work.counts_from = worker->end_ts - (worker->end_ts - began) / 5;
    }
    if (began < work.over && (work.kind == NESTED || in_time(began, worker->end_ts, work.over))) {
        g_assert(w->waits[span].count < MOST_WAITS);
        w->waits[span].all[w->waits[span].count++] = work;
    }
}

static int callee_of(const world *w, const point *from, const point *to)
{
    int parent = w->spans[to->span].parent;
    return parent != 0 && is_nested(w, to->span, parent) && w->spans[parent].ts >= from->ts &&
                   to->key < LINK_KEYS && !meets_peer(w, to)
               ? parent
               : to->span;
}

static bool is_call(const world *w, int span, const point *from, int called)
{
    const drawn_span *callee = &w->spans[called];
    bool handed_up = is_nested(w, from->span, span) && from->key < LINK_KEYS &&
                     callee->parent != from->span &&
                     !in_time(MAX(callee->ts, from->ts), callee->end_ts, latest(w, from->span));
    if (from->span != span && !handed_up) {
        return false;
    }
    EACH_POINT(p, w)
    {
        if ((p->span == span || is_nested(w, p->span, span)) &&
            ((p->key == from->key && p->role == TMK_FLOW_END) || message_at(w, p).span == called)) {
            return false;
        }
    }
    return called != span && callee->parent != span && w->spans[span].parent != called &&
           5 * (w->spans[span].ts - callee->ts) <= callee->end_ts - callee->ts;
}

/* What the span receives at a point, which may be its nested child's. It has no sender if nothing.
 */
static wait receipt_at(const world *w, int span, const point *p)
{
    wait message = message_at(w, p);
    if (p->span == span) {
        return asks(w, p) ? (wait){0} : message;
    }
    message.over = message.counts_from = w->spans[p->span].ts;
    bool handed_down = is_nested(w, p->span, span) && p->role == TMK_FLOW_END &&
                       p->key < LINK_KEYS && message.span != span &&
                       w->spans[message.span].parent != span && message.sent > w->spans[span].ts &&
                       message.sent <= message.over;
    EACH_POINT(other, w)
    {
        handed_down &=
            other->span != p->span || other->role == TMK_FLOW_END || other->key >= LINK_KEYS;
    }
    return handed_down ? message : (wait){0};
}

static bool comes_before(wait x, wait y)
{
    return x.over != y.over   ? x.over < y.over
           : x.sent != y.sent ? x.sent > y.sent
                              : x.span < y.span;
}

static void judge_receipt(world *w, int span, wait message)
{
    span_waits *waits = &w->waits[span];
    bool asked = false;
    bool idle = message.sent > w->spans[span].ts;
    EACH_POINT(other, w)
    {
        if (other->span == span && other->ts < message.over && asks(w, other)) {
            asked = true;
            idle &= message.sent > other->ts;
        }
    }
    for (const wait *other = waits->all; other < waits->all + waits->count; other++) {
        int64_t seen = other->kind == NESTED || other->kind == MESSAGE ? other->sent : other->over;
        if (seen < message.over || other->kind == MESSAGE) {
            idle &= message.sent > seen &&
                    (asked || other->kind != NESTED || in_time(seen, other->over, message.sent));
        }
    }
    if (idle) {
        waits->all[waits->count++] = message;
    } else if (!asked && message.sent <= w->spans[span].ts &&
               (waits->trigger.span == 0 || message.sent > waits->trigger.sent)) {
        waits->trigger = message;
    }
}

static void add_messages(world *w, int span)
{
    for (bool judged[MOST_POINTS] = {0};;) {
        const point *next = NULL;
        EACH_POINT(p, w)
        {
            if (!judged[p - w->points] && receipt_at(w, span, p).span != 0 &&
                (next == NULL || comes_before(receipt_at(w, span, p), receipt_at(w, span, next)))) {
                next = p;
            }
        }
        if (next == NULL) {
            return;
        }
        judged[next - w->points] = true;
        judge_receipt(w, span, receipt_at(w, span, next));
    }
}

static void mark_cutting_calls(span_waits *waits)
{
    for (wait *call = waits->all; call < waits->all + waits->count; call++) {
        const wait *child = NULL; /* The one that a walk would find the span in. */
        for (const wait *each = waits->all; each < waits->all + waits->count; each++) {
            if (each->kind == NESTED && each->sent < call->over &&
                (child == NULL || each->over > child->over ||
                 (each->over == child->over && each->sent < child->sent))) {
                child = each;
            }
        }
        if (call->kind == CALL && child != NULL && call->sent <= child->sent &&
            call->over < child->over && in_time(child->sent, child->over, call->over)) {
            call->cuts = true;
            call->counts_from = call->over;
        }
    }
}

static span_waits *waits_of(world *w, int span)
{
    if (w->has_waits[span]) {
        return &w->waits[span];
    }
    w->has_waits[span] = true;
    for (int child = 1; child < DRAWN_MOST; child++) {
        if (w->spans[child].parent == span) {
            add_work(w, span,
                     (wait){is_nested(w, child, span) ? NESTED : CHILD, child,
                            .sent = w->spans[child].ts});
        }
    }
    EACH_POINT(from, w)
    {
        EACH_POINT(to, w)
        {
            if (feeds(from, to) && exists(w, to->span) &&
                is_call(w, span, from, callee_of(w, from, to))) {
                add_work(w, span,
                         (wait){meets_peer(w, to) ? PEER : CALL, callee_of(w, from, to),
                                .sent = from->ts});
            }
        }
    }
    add_messages(w, span);
    mark_cutting_calls(&w->waits[span]);
    return &w->waits[span];
}

static void write_step(world *w)
{
    if (w->last_span != 0) {
        g_autoptr(GString) step = g_string_new(NULL);
        append_step(step, ABS(w->last_span), w->last_span < 0, w->now, w->last_end);
        g_string_prepend(g_string_prepend(w->steps, w->steps->len > 0 ? " " : ""), step->str);
    }
}

/* Gives the time back to `ts` to a span or, if that is negative, to the transit to it. */
static void give(world *w, int span, int64_t ts)
{
    if (!w->done && MAX(ts, w->floor) < w->now) {
        if (span != w->last_span) {
            write_step(w);
            w->last_span = span;
            w->last_end = w->now;
        }
        w->now = MAX(ts, w->floor);
    }
}

static bool may_enter(world *w, int span)
{
    for (int i = w->origin_count; w->spans[span].ts < w->spans[w->root].ts && i-- > 0;) {
        const drawn_span *origin = &w->spans[w->origins[i]];
        if (origin->host == w->spans[span].host && g_str_equal(origin->name, w->spans[span].name)) {
            w->floor = w->origins[i] != span ? w->spans[w->root].ts : w->floor;
            break;
        }
    }
    return !w->done && w->now > w->floor;
}

static wait *last_over(const world *w, span_waits *waits, bool cuts)
{
    wait *best = NULL;
    for (wait *each = waits->all; each < waits->all + waits->count; each++) {
        if (each->cuts == cuts && !each->used && each->counts_from <= w->now &&
            (best == NULL || each->over > best->over ||
             (each->over == best->over &&
              (each->sent != best->sent   ? each->sent < best->sent
               : each->span != best->span ? each->span < best->span
                                          : each->kind < best->kind)))) {
            best = each;
        }
    }
    return best;
}

/* NOLINTBEGIN(misc-no-recursion): the graphs are tiny. */
static void cross(world *w, int to, int from, int64_t sent);

static void walk(world *w, int span, int64_t floor, int origin, wait **trigger)
{
    if (!may_enter(w, span)) {
        return;
    }
    span_waits *waits = waits_of(w, span);
    wait *own = &waits->trigger;
    if (own->span != 0 && own->over <= w->now && own->sent <= w->spans[origin].ts &&
        (*trigger == NULL || own->sent > (*trigger)->sent)) {
        *trigger = own;
    }
    int64_t start = MAX(floor, w->spans[span].ts);
    while (!w->done && w->now > MAX(start, w->floor)) {
        wait *cut = last_over(w, waits, true);
        wait *work = last_over(w, waits, false);
        wait *next =
            cut != NULL && (work == NULL || cut->over >= MIN(work->over, w->now)) ? cut : work;
        if (next == NULL || next->over <= start) {
            break;
        }
        next->used = next->kind != NESTED;
        give(w, span, next->over);
        if (next->kind == MESSAGE || next->kind == PEER) {
            cross(w, span, next->span, next->kind == PEER ? next->over : next->sent);
        } else if (next->kind == CALL) {
            walk(w, next->span, MAX(start, next->sent), origin, trigger);
            give(w, -next->span, MAX(start, next->sent));
        } else {
            bool is_cut = next->kind == NESTED && cut != NULL;
            walk(w, next->span, is_cut ? MAX(start, cut->over) : start, origin, trigger);
        }
    }
    give(w, span, start);
}

static int previous_on_thread(const world *w, int span)
{
    const drawn_span *after = &w->spans[span];
    int best = 0;
    for (int at = 1; at < DRAWN_MOST && after->kind == TMK_SPAN_SYNC; at++) {
        const drawn_span *each = &w->spans[at];
        if (exists(w, at) && each->kind == TMK_SPAN_SYNC && each->host == after->host &&
            each->tid == after->tid && each->ts < each->end_ts && each->end_ts <= after->ts &&
            (each->parent == 0 || w->spans[each->parent].kind == TMK_SPAN_PROCESS) &&
            (best == 0 || each->end_ts >= w->spans[best].end_ts)) {
            best = at;
        }
    }
    return best;
}

static void note_origin(world *w, int span)
{
    int kept = 0;
    for (int i = 0; i < w->origin_count; i++) {
        w->origins[kept] = w->origins[i];
        kept += w->origins[i] != span;
    }
    w->origins[kept] = span;
    w->origin_count = kept + 1;
}

static void walk_origin(world *w, int span)
{
    wait *trigger = NULL;
    int parent = w->spans[span].parent;
    int previous = previous_on_thread(w, span);
    int64_t root_ts = w->spans[w->root].ts;
    note_origin(w, span);
    walk(w, span, w->floor, span, &trigger);
    if (trigger != NULL && !trigger->used) {
        trigger->used = true;
        cross(w, span, trigger->span, trigger->sent);
    } else if (span == w->root) {
        w->done = true;
    } else if (parent != 0 && w->spans[parent].kind != TMK_SPAN_PROCESS) {
        cross(w, span, parent, latest(w, parent));
    } else if (previous != 0 && w->now > root_ts && w->spans[previous].end_ts > root_ts) {
        cross(w, span, previous, w->spans[previous].end_ts);
    } else {
        give(w, -span, previous != 0 ? root_ts : w->now);
        w->done |= w->now < root_ts;
    }
}

static void cross(world *w, int to, int from, int64_t sent)
{
    if (may_enter(w, from)) {
        give(w, -to, sent);
    }
    if (may_enter(w, from)) {
        walk_origin(w, from);
    }
}
/* NOLINTEND(misc-no-recursion) */

char *plain_path(const drawn_graph *drawn, int root, bool upstream)
{
    g_autofree world *w = g_new0(world, 1);
    memcpy(w->spans, drawn->spans, sizeof w->spans);
    settle_parents(w);
    settle_points(w, drawn);
    w->root = root;

    w->now = w->spans[root].end_ts;
    w->floor = upstream ? -NEVER : w->spans[root].ts;
    w->steps = g_string_new(NULL);
    walk_origin(w, root);
    write_step(w);
    return g_string_free(w->steps, FALSE);
}
