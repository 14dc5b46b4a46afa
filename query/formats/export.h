/* Writes many hosts' timeline and counters as one trace (docs/export.md). It reads through SQL, a
 * host at a time, and holds the flows and one host's tracks in memory but never the rows.
 *
 * Threads: any, one for each export. It waits for its callbacks. */
#pragma once

#include "query/formats/export_format.h"
#include "query/sql/engine.h"

typedef struct {
    const tmk_export_format *format;
    int64_t since, until;     /* Half-open. INT64_MIN and INT64_MAX are no bound. */
    const char *host_glob;    /* For SQL's GLOB. */
    const char *const *hosts; /* If there are any, only those of them. */
    size_t host_count;
    const char *counter_glob; /* For GLOB too. NULL: no counters. */
    int64_t capture;          /* Unless it is 0, only the hosts of that capture. */

    /* Runs a statement as tmk_engine_query does. */
    bool (*query)(void *source, const Telemark__V1__SqlRequest *request, tmk_result_sink sink,
                  void *data, GError **error);
    void *source;

    /* Takes the trace's next bytes. */
    bool (*write)(void *destination, const char *bytes, size_t size, GError **error);
    void *destination;
} tmk_export_request;

typedef struct {
    int64_t hosts; /* That had anything. */
    int64_t spans, events, flows, sched, counters, samples;
    GPtrArray *notes; /* Texts for the user: what had to be changed, and what is missing. */
} tmk_export_result;

void tmk_export_result_free(tmk_export_result *result);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_export_result, tmk_export_result_free)

/* After a failure, what was written is not a trace. */
tmk_export_result *tmk_export(const tmk_export_request *request, GError **error);
