#include "query/analysis/why/evidence.h"

#include "base/clock.h"
#include "query/analysis/why/tally.h"

enum {
    MAX_WAKINGS = 32
};

/* A wait that another thread ended, and the innermost of that thread's spans that covers most of
 * it. */
typedef struct {
    uint32_t host;
    int64_t tid, ts, end_ts;
    const tmk_node *span;
} waking;

typedef struct {
    waking wakings[MAX_WAKINGS]; /* The longest. */
    tmk_tally *subjects, *wakers;
    double total_ns, idle_ns, held_ns;
} stint_sums;

static const char *waker_name(const tmk_inquiry *inquiry, uint32_t host, const tmk_stint *stint)
{
    g_autoptr(GArray) slices = g_array_new(FALSE, FALSE, sizeof(tmk_slice));
    tmk_slice_request request = {.host = host,
                                 .order = TMK_BY_THREAD,
                                 .key = stint->waker_tid,
                                 .ts = stint->end_ts,
                                 .end_ts = stint->end_ts,
                                 .reach = {stint->ts, stint->end_ts}};
    tmk_schedule_find(inquiry->schedule, &request, slices);
    return slices->len > 0 ? g_array_index(slices, tmk_slice, 0).comm : "";
}

static int64_t length_of(int64_t ts, int64_t end_ts)
{
    return tmk_saturating_sub(end_ts, ts);
}

static void keep_if_long(waking *kept, waking candidate)
{
    waking *shortest = kept;
    for (waking *other = kept; other < kept + MAX_WAKINGS; other++) {
        shortest = length_of(other->ts, other->end_ts) < length_of(shortest->ts, shortest->end_ts)
                       ? other
                       : shortest;
    }
    if (length_of(candidate.ts, candidate.end_ts) > length_of(shortest->ts, shortest->end_ts)) {
        *shortest = candidate;
    }
}

static void add_stint(const tmk_inquiry *inquiry, stint_sums *sums, uint32_t host,
                      const tmk_stint *stint)
{
    double ns = (double)tmk_saturating_sub(stint->end_ts, stint->ts);
    const char *subject = stint->state == TMK_THREAD_PREEMPTED ? stint->rival : stint->blocked_in;
    const char *waker = stint->waker_tid > 0 ? waker_name(inquiry, host, stint) : "";
    sums->total_ns += ns;
    sums->idle_ns += stint->cpu_idle ? ns : 0;
    sums->held_ns += stint->cpu_idle && !stint->woken ? ns : 0;
    if (*subject != '\0') {
        tmk_tally_add(sums->subjects, (uintptr_t)subject, ns);
    }
    if (*waker != '\0') {
        tmk_tally_add(sums->wakers, (uintptr_t)waker, ns);
        keep_if_long(sums->wakings,
                     (waking){host, stint->waker_tid, stint->ts, stint->end_ts, NULL});
    }
}

static int by_host_and_time(const void *left, const void *right)
{
    const tmk_charge *a = *(const tmk_charge *const *)left;
    const tmk_charge *b = *(const tmk_charge *const *)right;
    int64_t first = a->host != b->host ? a->host : a->steps->ts;
    int64_t second = a->host != b->host ? b->host : b->steps->ts;
    return (first > second) - (first < second);
}

static void add_charges(const tmk_inquiry *inquiry, const tmk_finding *finding, stint_sums *sums)
{
    g_autoptr(GPtrArray) charges = g_ptr_array_copy(finding->charges, NULL, NULL);
    g_ptr_array_sort(charges, by_host_and_time);
    g_autoptr(GArray) stints = g_array_new(FALSE, FALSE, sizeof(tmk_stint));
    for (size_t i = 0; i < charges->len; i++) {
        const tmk_charge *charge = charges->pdata[i];
        for (const tmk_timed_step *step = charge->steps; step < charge->steps + charge->step_count;
             step++) {
            tmk_breakdown_stints(inquiry->graph, inquiry->schedule, step, stints);
            for (size_t j = 0; j < stints->len; j++) {
                const tmk_stint *stint = &g_array_index(stints, tmk_stint, j);
                if ((stint->state == TMK_THREAD_PREEMPTED || stint->state == TMK_THREAD_BLOCKED) &&
                    tmk_cause_of_stint(stint, step->in_transit) == charge->seen) {
                    add_stint(inquiry, sums, charge->host, stint);
                }
            }
        }
    }
}

static const char *text_of(tmk_count count)
{
    return (const char *)count.key;
}

/* "gzip (94%), sshd (5%)" */
static void tell_shares(const tmk_inquiry *inquiry, tmk_finding *finding, const char *lead,
                        tmk_tally *tally, double total_ns)
{
    const GArray *ranked = tmk_tally_ranked(tally);
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < MIN(ranked->len, 3); i++) {
        tmk_count count = g_array_index(ranked, tmk_count, i);
        if (count.amount >= total_ns / 20) {
            g_string_append_printf(text, "%s%s (%s%s)", i > 0 ? ", " : "", text_of(count),
                                   tmk_inquiry_percent(inquiry, count.amount / total_ns),
                                   i > 0 ? "" : " of the wait");
        }
    }
    if (text->len > 0) {
        tmk_finding_add_evidence(finding, "%s %s.", lead, text->str);
    }
}

static void tell_rivals(const tmk_inquiry *inquiry, tmk_finding *finding, const stint_sums *sums)
{
    if (sums->idle_ns > sums->total_ns / 4) {
        tmk_finding_add_evidence(finding,
                                 "It could have run, yet its CPU was idle for %s of the wait.",
                                 tmk_inquiry_percent(inquiry, sums->idle_ns / sums->total_ns));
    }
    /* Only a limit takes a thread off a CPU that nothing else wants. */
    if (sums->held_ns > sums->total_ns / 2) {
        finding->cause = TMK_CAUSE_THROTTLED;
        g_clear_pointer(&finding->subject, g_free);
    } else {
        tell_shares(inquiry, finding, "Its CPU went to", sums->subjects, sums->total_ns);
    }
}

static void offer_span(waking *wait, const tmk_node *span)
{
    if (span->tid == wait->tid && span->host == wait->host &&
        length_of(MAX(span->ts, wait->ts), MIN(span->end_ts, wait->end_ts)) >
            length_of(wait->ts, wait->end_ts) / 2 &&
        (wait->span == NULL ||
         length_of(span->ts, span->end_ts) < length_of(wait->span->ts, wait->span->end_ts))) {
        wait->span = span;
    }
}

static void tell_wakers_span(const tmk_inquiry *inquiry, tmk_finding *finding, waking *wakings)
{
    uint32_t count;
    const tmk_node *nodes = tmk_span_graph_nodes(inquiry->graph, &count);
    for (const tmk_node *node = nodes; node < nodes + count; node++) {
        for (size_t i = 0;
             node->host == finding->host && node->kind == TMK_SPAN_SYNC && i < MAX_WAKINGS; i++) {
            offer_span(&wakings[i], node);
        }
    }
    g_autoptr(tmk_tally) names = tmk_tally_new();
    for (const waking *wait = wakings; wait < wakings + MAX_WAKINGS; wait++) {
        tmk_tally_add(names, wait->span != NULL ? wait->span->name : 0,
                      wait->host == finding->host ? (double)length_of(wait->ts, wait->end_ts) : 0);
    }
    tmk_count top = tmk_tally_top(names);
    if (top.key != 0 && top.amount > tmk_tally_total(names) / 2) {
        tmk_finding_add_evidence(finding, "Meanwhile that thread was in the span '%s'.",
                                 tmk_span_graph_text(inquiry->graph, (uint32_t)top.key));
    }
}

void tmk_evidence_of_threads(const tmk_inquiry *inquiry, tmk_finding *finding)
{
    if (finding->cause == TMK_CAUSE_MORE_WORK || finding->cause == TMK_CAUSE_TRANSIT) {
        return;
    }
    g_autoptr(tmk_tally) subjects = tmk_tally_new();
    g_autoptr(tmk_tally) wakers = tmk_tally_new();
    stint_sums sums = {.subjects = subjects, .wakers = wakers};
    add_charges(inquiry, finding, &sums);
    tmk_count top = tmk_tally_top(subjects);
    finding->has_schedule = sums.total_ns > 0;
    if (top.amount > sums.total_ns / 4) {
        finding->subject = g_strdup(text_of(top));
    }
    if (finding->cause == TMK_CAUSE_PREEMPTED) {
        tell_rivals(inquiry, finding, &sums);
        return;
    }
    tell_shares(inquiry, finding, "It was blocked in", subjects, sums.total_ns);
    /* A timer or a disk wakes it from an interrupt, in whichever thread happens to be running. */
    if (finding->cause == TMK_CAUSE_LOCK || finding->cause == TMK_CAUSE_BLOCKED) {
        tell_shares(inquiry, finding, "It was woken by", wakers, sums.total_ns);
        tell_wakers_span(inquiry, finding, sums.wakings);
    }
}
