/* Makes batches of OpenTelemetry's requests, as one run of the collector's for each host. A batch
 * that was made lately gets the same name again, so a request that its client retries counts once.
 *
 * Threads: any. Only a few convert at once, and the others wait. */
#pragma once

#include "base/error.h"

#include <stdint.h>

typedef struct tmk_trace_intake tmk_trace_intake;

tmk_trace_intake *tmk_trace_intake_new(void);
void tmk_trace_intake_free(tmk_trace_intake *intake);

typedef struct {
    GArray *spans;     /* For each batch, how many it has, as uint64_t. */
    uint64_t rejected; /* The spans that are in none, */
    GString *faults;   /* and what was wrong with them. */
} tmk_trace_tally;

void tmk_trace_tally_reject(tmk_trace_tally *tally, uint64_t spans, const char *fault);

/* Gives a packed PublishRequest, and adds to `tally`. Fails with TMK_INVALID_ARGUMENT, or with
 * TMK_RESOURCE_EXHAUSTED if the request is too large. */
GBytes *tmk_trace_intake_convert(tmk_trace_intake *intake, GBytes *body, bool is_json,
                                 tmk_trace_tally *tally, GError **error);
