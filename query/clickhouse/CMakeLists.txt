tmk_library(tmk_clickhouse USES tmk_remote tmk_sql PkgConfig::zlib)
