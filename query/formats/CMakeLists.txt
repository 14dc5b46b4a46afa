tmk_library(tmk_formats USES tmk_base tmk_otlp tmk_schema tmk_recording tmk_sql
  PkgConfig::zlib PkgConfig::xxhash)
