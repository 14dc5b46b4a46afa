/* The words in which the tables of critical paths speak. */
#pragma once

#include "query/analysis/path_totals.h"

const char *tmk_step_kind_name(tmk_step_kind kind);

/* Appends "62% is 'query' on db-1", of a part of the totals. */
void tmk_path_words_part(GString *out, const tmk_span_graph *graph, const tmk_path_totals *totals,
                         const tmk_path_part *part);

/* Appends sentences on the host and on the name with the most time, where they add anything. */
void tmk_path_words_sums(GString *out, const tmk_span_graph *graph, const tmk_path_totals *totals);
