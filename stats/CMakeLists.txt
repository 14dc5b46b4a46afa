tmk_library(tmk_stats
  SOURCES destination.c frames.c monitor.c process.c profile.c report.c
  USES tmk_base tmk_schema tmk_rpc tmk_sdk PkgConfig::sqlite)
