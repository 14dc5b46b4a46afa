/* The span graph that a query last loaded, kept so that a join does not load it for each row.
 * A graph is only lent, until the next call. Failures go to the connection's sticky error. */
#pragma once

#include "query/analysis/span_graph.h"
#include "query/sql/session.h"

/* A graph that holds the spans that overlap the range. */
tmk_span_graph *tmk_kept_graph_over(tmk_session *session, tmk_range range);

/* A graph that holds a span and its path, or NULL if there is no such span. With `relatives` it
 * also holds those that are far from it in time. */
tmk_span_graph *tmk_kept_graph_around(tmk_session *session, int64_t id, bool relatives,
                                      uint32_t *node);
