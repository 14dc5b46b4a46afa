tmk_library(tmk_sources
  SOURCES list.c
  USES tmk_base tmk_schema)
