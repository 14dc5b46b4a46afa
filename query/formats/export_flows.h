/* The flows of a trace, found by the span at either end. */
#pragma once

#include "query/formats/export_format.h"

typedef struct tmk_export_flows tmk_export_flows;

/* Takes the array of tmk_export_flow. */
tmk_export_flows *tmk_export_flows_new(GArray *flows);
void tmk_export_flows_free(tmk_export_flows *flows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_export_flows, tmk_export_flows_free)

/* The result borrows from `flows`. */
tmk_span_flows tmk_export_flows_of(const tmk_export_flows *flows, int64_t span_id);
