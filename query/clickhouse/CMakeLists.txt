tmk_library(tmk_clickhouse
  SOURCES client.c insert.c result.c rows.c tables.c
  USES tmk_remote tmk_sql PkgConfig::zlib)
