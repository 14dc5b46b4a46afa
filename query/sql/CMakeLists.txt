tmk_library(tmk_sql
  SOURCES
    engine.c filter.c flows.c functions.c guard.c host_series.c percentile.c result.c session.c
    table.c table_samples.c table_schema.c table_series.c table_timeline.c tables.c
    self_time.c table_span_stats.c timeline_cache.c timeline_cursor.c
  USES tmk_storage)
