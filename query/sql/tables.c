/* The list of virtual tables. The other tables are views in storage/format.sql. */
#include "query/sql/table.h"

extern const tmk_table tmk_table_samples;
extern const tmk_table tmk_table_series;
extern const tmk_table tmk_table_series_stats;
extern const tmk_table tmk_table_spans;
extern const tmk_table tmk_table_events;
extern const tmk_table tmk_table_entities;
extern const tmk_table tmk_table_labels;
extern const tmk_table tmk_table_links;
extern const tmk_table tmk_table_event_classes;
extern const tmk_table tmk_table_flows;
extern const tmk_table tmk_table_sched;
extern const tmk_table tmk_table_threads;
extern const tmk_table tmk_table_span_time;
extern const tmk_table tmk_table_span_states;
extern const tmk_table tmk_table_bins;
extern const tmk_table tmk_table_span_stats;
extern const tmk_table tmk_table_critical_path;
extern const tmk_table tmk_table_critical_path_stats;
extern const tmk_table tmk_table_ancestors;
extern const tmk_table tmk_table_descendants;
extern const tmk_table tmk_table_why;
extern const tmk_table tmk_table_outliers;
extern const tmk_table tmk_table_changes;
extern const tmk_table tmk_table_compare;
extern const tmk_table tmk_table_caveats;
extern const tmk_table tmk_table_presentation;
extern const tmk_table tmk_table_tiles;
extern const tmk_table tmk_table_tile_history;
extern const tmk_table tmk_table_timelines;
extern const tmk_table tmk_table_sketch;
extern const tmk_table tmk_table_schema;

/* clang-format off */
const tmk_table *const tmk_tables[] = {
    &tmk_table_samples,
    &tmk_table_series,
    &tmk_table_series_stats,
    &tmk_table_spans,
    &tmk_table_events,
    &tmk_table_entities,
    &tmk_table_labels,
    &tmk_table_links,
    &tmk_table_event_classes,
    &tmk_table_flows,
    &tmk_table_sched,
    &tmk_table_threads,
    &tmk_table_span_time,
    &tmk_table_span_states,
    &tmk_table_bins,
    &tmk_table_span_stats,
    &tmk_table_critical_path,
    &tmk_table_critical_path_stats,
    &tmk_table_ancestors,
    &tmk_table_descendants,
    &tmk_table_why,
    &tmk_table_outliers,
    &tmk_table_changes,
    &tmk_table_compare,
    &tmk_table_caveats,
    &tmk_table_presentation,
    &tmk_table_tiles,
    &tmk_table_tile_history,
    &tmk_table_timelines,
    &tmk_table_sketch,
    &tmk_table_schema,
    NULL,
};
/* clang-format on */
