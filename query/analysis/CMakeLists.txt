tmk_library(tmk_analysis
  SOURCES
    clock_error.c
    critical_path.h
    span_graph.h
    schedule.c
    statistics.c
    thread_time.c
  USES tmk_storage m)
set_target_properties(tmk_analysis PROPERTIES LINKER_LANGUAGE C)
