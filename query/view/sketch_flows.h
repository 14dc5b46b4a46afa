/* The flows and execution links between the spans that a sketch draws singly. */
#pragma once

#include "query/view/sketch.h"
#include "storage/timeline_chunk.h"

typedef struct tmk_sketch_flows tmk_sketch_flows;

tmk_sketch_flows *tmk_sketch_flows_new(void);
void tmk_sketch_flows_free(tmk_sketch_flows *flows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_sketch_flows, tmk_sketch_flows_free)

/* Takes the flows and links that were read of a piece. */
void tmk_sketch_flows_add(tmk_sketch_flows *flows, const tmk_timeline_set *set, int64_t host);

void tmk_sketch_flows_note_span(tmk_sketch_flows *flows, int64_t id);

void tmk_sketch_flows_finish(tmk_sketch_flows *flows, const tmk_sketch_request *request);
