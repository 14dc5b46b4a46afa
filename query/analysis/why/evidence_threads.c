#include "query/analysis/why/evidence.h"

#include "base/clock.h"
#include "query/analysis/why/tally.h"

typedef struct {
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
                if (stint->state != TMK_THREAD_UNKNOWN &&
                    tmk_cause_of_stint(stint, step->in_transit) == charge->seen) {
                    add_stint(inquiry, sums, charge->host, stint);
                }
            }
        }
    }
}

static const char *text_of(tmk_count count)
{
    return (const char *)count.key; // NOLINT(performance-no-int-to-ptr)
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
    if (top.amount > sums.total_ns / 3) {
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
    }
}
