/* Why some spans of a name are slower than the rest: docs/why.md has the method.
 *
 * Failures go to the connection's sticky error. Threads: the connection's. */
#pragma once

#include "query/analysis/why/evidence.h"

typedef struct {
    tmk_instances instances;
    GPtrArray *findings;  /* Of tmk_finding, by rank: only those worth telling. */
    GPtrArray *summaries; /* A sentence for each. */
    char *verdict;
    GPtrArray *notes;  /* Sentences: what limits the answer, and how to learn more. */
    GHashTable *hosts; /* The set of the ids of those of the instances and of the sampled paths. */

    /* Private. */
    GArray *steps;
    tmk_blame blame;
} tmk_why;

/* The graph must cover `request->starts`. The caller owns the result. */
tmk_why *tmk_why_ask(tmk_catalog *catalog, tmk_span_graph *graph, const tmk_why_request *request);
void tmk_why_free(tmk_why *why);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_why, tmk_why_free)

/* The last part of tmk_why_ask: fills in the verdict, the summaries and the notes. */
void tmk_why_put_in_words(tmk_why *why, const tmk_inquiry *inquiry, const tmk_why_request *request);
