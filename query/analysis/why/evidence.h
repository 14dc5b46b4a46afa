/* What backs a finding up. Each of these adds sentences to it, and may sharpen its cause.
 *
 * Failures go to the connection's sticky error. */
#pragma once

#include "query/analysis/why/findings.h"
#include "storage/catalog.h"

/* All that has been worked out so far. */
typedef struct {
    const tmk_why_request *request;
    tmk_catalog *catalog;
    tmk_span_graph *graph;
    tmk_schedule *schedule;
    const tmk_instances *instances;
    const GArray *steps;
    const tmk_blame *blame;
    GStringChunk *texts; /* For tmk_inquiry_amount. */
} tmk_inquiry;

const char *tmk_inquiry_span(const tmk_inquiry *inquiry, uint32_t name);

/* "12.3 ms", for use in a sentence. It lasts as long as the inquiry. */
const char *tmk_inquiry_amount(const tmk_inquiry *inquiry, double value, const char *unit);

/* A share as a whole percentage, unless it is under 1%. */
const char *tmk_inquiry_percent(const tmk_inquiry *inquiry, double share);

/* The spans' own times and measures, against the typical ones. */
void tmk_evidence_of_spans(const tmk_inquiry *inquiry, tmk_finding *finding);

/* Who had the CPU, what the thread was blocked in, and who woke it. */
void tmk_evidence_of_threads(const tmk_inquiry *inquiry, tmk_finding *finding);

/* The arguments that differ. */
void tmk_evidence_of_arguments(const tmk_inquiry *inquiry, tmk_finding *finding);

/* The host's counters that differed meanwhile. */
void tmk_evidence_of_host(const tmk_inquiry *inquiry, tmk_finding *finding);
