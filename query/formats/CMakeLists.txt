tmk_library(tmk_formats
  SOURCES
    delivery.c import.c import_format.c input.c sink.c
  USES tmk_base tmk_schema PkgConfig::zlib PkgConfig::xxhash)
