/* Puts OpenTelemetry's spans, with their events and links, on the timeline (docs/opentelemetry.md).
 * An id is a hash of the trace's and the span's, so parents and links need no lookup.
 *
 * Threads: one at a time for each conversion. */
#pragma once

#include "query/otlp/request.h"
#include "schema/timeline.h"

typedef struct {
    tmk_timeline *block;
    /* Called after each record, and may empty the block. If it fails, so does the conversion. */
    bool (*flush_if_full)(void *data, GError **error);
    /* Called for each span that is left out. `fault` is a plural, such as "spans without ids". */
    void (*reject)(void *data, const char *fault);
    void *data;
} tmk_otlp_conversion;

/* Its host.name, or NULL if it has none that a host could have. The caller owns it. */
char *tmk_otlp_host(const Telemark__Otlp__ResourceSpans *group);

bool tmk_otlp_convert(const tmk_otlp_conversion *conversion,
                      const Telemark__Otlp__ResourceSpans *group, GError **error);
