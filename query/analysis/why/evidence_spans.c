#include "query/analysis/why/evidence.h"

#include "base/readable.h"
#include "query/analysis/why/tally.h"

#include <math.h>

const char *tmk_inquiry_span(const tmk_inquiry *inquiry, uint32_t name)
{
    return name == inquiry->instances->name ? inquiry->request->name
                                            : tmk_span_graph_text(inquiry->graph, name);
}

const char *tmk_inquiry_amount(const tmk_inquiry *inquiry, double value, const char *unit)
{
    g_autofree char *text = tmk_readable_text(value, unit);
    return g_string_chunk_insert(inquiry->texts, text);
}

const char *tmk_inquiry_percent(const tmk_inquiry *inquiry, double share)
{
    g_autofree char *text = g_strdup_printf("%.*f%%", share < 0.01, 100 * share);
    return g_string_chunk_insert(inquiry->texts, text);
}

/* The mean of the slow visits to the finding's span. */
typedef struct {
    tmk_usage usage;
    double calls, more_calls, inferred;
} slow_visit;

static slow_visit mean_visit(const tmk_inquiry *inquiry, const tmk_finding *finding)
{
    slow_visit mean = {0};
    double visits = 0;
    double measured[TMK_MEASURES] = {0};
    const tmk_timed_step *last = NULL;
    for (size_t i = 0; i < finding->charges->len; i++) {
        const tmk_charge *charge = finding->charges->pdata[i];
        if (charge->name != finding->name || charge->steps == last) {
            continue;
        }
        last = charge->steps;
        double weight = tmk_instance_at(inquiry->instances, charge->instance)->weight;
        tmk_usage usage = tmk_charge_usage(charge);
        for (size_t cause = 0; cause < TMK_SEEN_CAUSES; cause++) {
            mean.usage.ns[cause] += weight * usage.ns[cause];
        }
        for (tmk_measured measure = 0; measure < TMK_MEASURES; measure++) {
            mean.usage.measures[measure] += weight * usage.measures[measure];
            measured[measure] += weight * tmk_usage_knows(&usage, measure);
        }
        mean.usage.known |= usage.known;
        mean.calls += weight * charge->calls;
        mean.more_calls += weight * charge->more_calls;
        mean.inferred += weight * (charge->seen == TMK_CAUSE_UNKNOWN && !charge->more_calls);
        visits += weight;
    }
    visits = MAX(visits, 1e-9);
    for (size_t cause = 0; cause < TMK_SEEN_CAUSES; cause++) {
        mean.usage.ns[cause] /= visits;
    }
    for (size_t measure = 0; measure < TMK_MEASURES; measure++) {
        mean.usage.measures[measure] /= MAX(measured[measure], 1e-9);
    }
    mean.calls /= visits;
    mean.more_calls /= visits;
    mean.inferred /= visits;
    return mean;
}

static void append_states(GString *out, const tmk_inquiry *inquiry, const tmk_usage *usage)
{
    const double *ns = usage->ns;
    double blocked = 0;
    for (size_t cause = TMK_CAUSE_LOCK; cause <= TMK_CAUSE_BLOCKED; cause++) {
        blocked += ns[cause];
    }
    const struct {
        const char *word;
        double ns;
    } states[] = {{"running", ns[TMK_CAUSE_RUNNING]},
                  {"preempted", ns[TMK_CAUSE_PREEMPTED]},
                  {"blocked", blocked},
                  {"off the CPU", ns[TMK_CAUSE_WAITING]},
                  {"in transit", ns[TMK_CAUSE_TRANSIT]}};
    const char *separator = ": ";
    for (size_t i = 0; i < G_N_ELEMENTS(states); i++) {
        if (states[i].ns > 0 && states[i].ns >= tmk_usage_total(usage) / 100) {
            g_string_append_printf(out, "%s%s %s", separator,
                                   tmk_inquiry_amount(inquiry, states[i].ns, "ns"), states[i].word);
            separator = ", ";
        }
    }
}

static void tell_times(const tmk_inquiry *inquiry, tmk_finding *finding, const tmk_usage *slow,
                       const tmk_baseline *baseline)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "'%s' itself takes %s", tmk_inquiry_span(inquiry, finding->name),
                    tmk_inquiry_amount(inquiry, tmk_usage_total(slow), "ns"));
    if (baseline->calls < 0.5) {
        g_string_append(text, ", and is not on the typical path");
    } else {
        g_string_append_printf(text, " instead of %s",
                               tmk_inquiry_amount(inquiry, baseline->visit_ns, "ns"));
    }
    append_states(text, inquiry, slow);
    tmk_finding_add_evidence(finding, "%s.", text->str);
}

static void tell_measure(const tmk_inquiry *inquiry, tmk_finding *finding, const char *what,
                         const char *unit, const double values[2])
{
    tmk_finding_add_evidence(finding, "%s: %s instead of %s.", what,
                             tmk_inquiry_amount(inquiry, values[0], unit),
                             tmk_inquiry_amount(inquiry, values[1], unit));
}

static void tell_measures(const tmk_inquiry *inquiry, tmk_finding *finding, const tmk_usage *slow,
                          const tmk_usage *typical)
{
    static const struct {
        const char *what, *unit;
        double least; /* A smaller growth is not worth telling. */
    } told[TMK_MEASURES] = {
        [TMK_MEASURED_FAULTS] = {"Page faults", "", 20},
        [TMK_MEASURED_INSTRUCTIONS] = {"Instructions", "", 1000},
        [TMK_MEASURED_PREEMPTIONS] = {"Times preempted", "", 0.5},
        [TMK_MEASURED_WAITS] = {"Times blocked", "", 0.5},
        [TMK_MEASURED_IO_BYTES] = {"Disk I/O", "bytes", 4096},
    };
    for (tmk_measured i = 0; i < TMK_MEASURES; i++) {
        double values[] = {round(slow->measures[i] * 10) / 10,
                           round(typical->measures[i] * 10) / 10};
        if (told[i].what != NULL && tmk_usage_knows(slow, i) &&
            values[0] >= MAX(1.5 * values[1], values[1] + told[i].least)) {
            tell_measure(inquiry, finding, told[i].what, told[i].unit, values);
        }
    }
    double speeds[] = {
        slow->measures[TMK_MEASURED_INSTRUCTIONS] / slow->measures[TMK_MEASURED_CYCLES],
        typical->measures[TMK_MEASURED_INSTRUCTIONS] / typical->measures[TMK_MEASURED_CYCLES]};
    if (isfinite(speeds[0]) && isfinite(speeds[1]) && speeds[0] < 0.8 * speeds[1]) {
        tell_measure(inquiry, finding, "Instructions per cycle", "", speeds);
    }
}

static void tell_other_spans(const tmk_inquiry *inquiry, tmk_finding *finding)
{
    g_autoptr(tmk_tally) names = tmk_tally_new();
    for (size_t i = 0; i < finding->charges->len; i++) {
        const tmk_charge *charge = finding->charges->pdata[i];
        tmk_tally_add(names, charge->name, charge->extra_ns);
    }
    const GArray *ranked = tmk_tally_ranked(names);
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < ranked->len; i++) {
        tmk_count name = g_array_index(ranked, tmk_count, i);
        double share = name.amount / tmk_tally_total(names);
        if (name.key != finding->name && share >= 0.15) {
            g_string_append_printf(text, "%s'%s' (%s of it)", text->len > 0 ? ", " : "",
                                   tmk_inquiry_span(inquiry, (uint32_t)name.key),
                                   tmk_inquiry_percent(inquiry, share));
        }
    }
    if (text->len > 0) {
        tmk_finding_add_evidence(finding, "It also strikes in %s.", text->str);
    }
}

static void tell_who_waits(const tmk_inquiry *inquiry, tmk_finding *finding)
{
    const tmk_node *nodes = tmk_span_graph_nodes(inquiry->graph, NULL);
    g_autoptr(tmk_tally) hosts = tmk_tally_new();
    double passed_on = 0;
    for (size_t i = 0; i < finding->charges->len; i++) {
        const tmk_charge *charge = finding->charges->pdata[i];
        uint32_t host = nodes[tmk_instance_at(inquiry->instances, charge->instance)->node].host;
        if (host != charge->host) {
            tmk_tally_add(hosts, host, 1);
            passed_on += charge->passed_on;
        }
    }
    size_t count = tmk_tally_ranked(hosts)->len;
    if (tmk_tally_total(hosts) >= finding->charges->len / 4.0) {
        g_autofree char *others = g_strdup_printf(" and %zu more", count - 1);
        tmk_finding_add_evidence(
            finding, "It holds up '%s' on %s%s%s.", inquiry->request->name,
            tmk_span_graph_host_name(inquiry->graph, (uint32_t)tmk_tally_top(hosts).key),
            count > 1 ? others : "",
            passed_on > tmk_tally_total(hosts) / 2 ? ", to judge by waits that match it in time"
                                                   : "");
    }
}

void tmk_evidence_of_spans(const tmk_inquiry *inquiry, tmk_finding *finding)
{
    const tmk_baseline *baseline = tmk_blame_baseline(inquiry->blame, finding->name);
    slow_visit slow = mean_visit(inquiry, finding);
    if (slow.calls == 0) {
        return;
    }
    tell_times(inquiry, finding, &slow.usage, baseline);
    if (slow.more_calls > 0.5 ||
        (baseline->calls >= 0.5 && slow.calls >= MAX(2, 1.5 * baseline->calls))) {
        tell_measure(inquiry, finding, "Times that it is called", "",
                     (double[]){round(slow.calls * 10) / 10, round(baseline->calls * 10) / 10});
    }
    tell_measures(inquiry, finding, &slow.usage, &baseline->visit);
    tell_other_spans(inquiry, finding);
    tell_who_waits(inquiry, finding);
    if (finding->cause != TMK_CAUSE_UNKNOWN && slow.inferred >= 0.1) {
        tmk_finding_add_evidence(
            finding, "The schedule is missing for %s of them; they are taken to be like the rest.",
            tmk_inquiry_percent(inquiry, slow.inferred));
    }
    if (finding->singled_out) {
        tmk_finding_add_evidence(finding, "Other hosts run '%s' with little or none of this.",
                                 baseline->calls >= 0.5 ? tmk_inquiry_span(inquiry, finding->name)
                                                        : inquiry->request->name);
    }
}
