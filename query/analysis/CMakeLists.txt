tmk_library(tmk_analysis
  SOURCES
    critical_path.h
    span_graph.h
    statistics.c
  USES tmk_storage m)
set_target_properties(tmk_analysis PROPERTIES LINKER_LANGUAGE C)
