tmk_library(tmk_prometheus
  SOURCES exposition.c labels.c names.c
  USES tmk_storage)
