#include "query/analysis/why/why.h"

#include "base/readable.h"
#include "query/analysis/why/inference.h"
#include "query/analysis/why/slow_host.h"

enum {
    MAX_FINDINGS = 5
};

#define LEAST_SHARE 0.1

/* A cause that does not stand out is told only beside one that does, or for spans that were asked
 * about. */
static void keep_telling(GPtrArray *findings, bool asked)
{
    bool any = asked || (findings->len > 0 && ((tmk_finding *)findings->pdata[0])->stands_out);
    for (unsigned i = 0; i < findings->len;) {
        const tmk_finding *finding = findings->pdata[i];
        bool is_sure = asked ? finding->count > 0
                             : finding->count >= 3 && !tmk_cause_may_be_speed(finding->cause);
        bool matters =
            finding->stands_out || (finding->share >= LEAST_SHARE && is_sure) || (asked && i == 0);
        if (any && matters && i < MAX_FINDINGS) {
            i++;
        } else {
            g_ptr_array_remove_index(findings, i);
        }
    }
}

static void find_causes(tmk_why *why, tmk_inquiry *inquiry, bool asked)
{
    inquiry->steps = why->steps = tmk_breakdown(inquiry->graph, inquiry->schedule, &why->instances);
    for (size_t i = 0; i < why->steps->len; i++) {
        g_hash_table_add(why->hosts,
                         GUINT_TO_POINTER(g_array_index(why->steps, tmk_timed_step, i).host));
    }
    tmk_instances_settle(&why->instances, !asked);
    tmk_blame_share_out(&why->blame, &why->instances, why->steps);
    tmk_infer_causes(&why->blame, &why->instances);
    why->findings = tmk_findings_gather(&why->blame, &why->instances, asked);
    keep_telling(why->findings, asked);
    for (size_t i = 0; i < why->findings->len; i++) {
        tmk_finding *finding = why->findings->pdata[i];
        tmk_evidence_of_spans(inquiry, finding);
        tmk_evidence_of_threads(inquiry, finding);
        tmk_evidence_of_arguments(inquiry, finding);
        tmk_evidence_of_host(inquiry, finding);
    }
}

static bool says_what_is_slow(const tmk_why_request *request)
{
    return request->id != 0 || request->slower_than_ns > 0 || request->slow_host != 0;
}

static tmk_why *answer(tmk_catalog *catalog, tmk_span_graph *graph, const tmk_why_request *request)
{
    tmk_why *why = g_new(tmk_why, 1);
    *why = (tmk_why){.summaries = g_ptr_array_new_with_free_func(g_free),
                     .notes = g_ptr_array_new_with_free_func(g_free)};
    tmk_instances_choose(&why->instances, graph, request);
    why->hosts = g_hash_table_ref(why->instances.hosts);
    g_autoptr(tmk_schedule) schedule =
        tmk_schedule_new(tmk_catalog_db(catalog), why->instances.times);
    g_autoptr(GStringChunk) texts = g_string_chunk_new(1024);
    tmk_inquiry inquiry = {.request = request,
                           .catalog = catalog,
                           .graph = graph,
                           .schedule = schedule,
                           .instances = &why->instances,
                           .blame = &why->blame,
                           .texts = texts};
    find_causes(why, &inquiry, says_what_is_slow(request));
    tmk_why_put_in_words(why, &inquiry, request);
    return why;
}

/* Where durations vary widely, the longest spans of a slow host are also those with most to do. */
static bool may_be_chosen_by_length(const tmk_why *why, const tmk_span_graph *graph,
                                    const tmk_slow_host *slow)
{
    const tmk_finding *first = why->findings->len > 0 ? why->findings->pdata[0] : NULL;
    return first == NULL ||
           (first->host == slow->host && tmk_cause_may_be_speed(first->cause) &&
            tmk_slow_host_explains(slow, &why->instances, graph, first->count, first->slow_ns));
}

tmk_why *tmk_why_ask(tmk_catalog *catalog, tmk_span_graph *graph, const tmk_why_request *request)
{
    tmk_why *why = answer(catalog, graph, request);
    tmk_slow_host slow;
    if (says_what_is_slow(request) || !tmk_slow_host_find(&why->instances, graph, &slow) ||
        !may_be_chosen_by_length(why, graph, &slow)) {
        return why;
    }
    tmk_why_free(why);
    tmk_why_request of_host = *request;
    of_host.slow_host = slow.host;
    why = answer(catalog, graph, &of_host);
    g_autofree char *own = tmk_readable_text(slow.median_ns, "ns");
    g_autofree char *others = tmk_readable_text(slow.others_ns, "ns");
    g_ptr_array_insert(
        why->notes, 0,
        g_strdup_printf("Their durations vary widely, but on %s the median is %s, against %s "
                        "elsewhere. So that host's are compared with the others'.",
                        tmk_span_graph_host_name(graph, slow.host), own, others));
    return why;
}

void tmk_why_free(tmk_why *why)
{
    g_ptr_array_unref(why->findings);
    tmk_blame_clear(&why->blame);
    g_array_unref(why->steps);
    tmk_instances_clear(&why->instances);
    g_ptr_array_unref(why->summaries);
    g_ptr_array_unref(why->notes);
    g_hash_table_unref(why->hosts);
    g_free(why->verdict);
    g_free(why);
}
