tmk_library(tmk_analysis
  SOURCES
    clock_error.c
    critical_path.c
    flow_points.c
    span_graph.c
    span_joins.c
    span_range.c
    waits.c
    schedule.c
    statistics.c
    thread_time.c
  USES tmk_storage m)
