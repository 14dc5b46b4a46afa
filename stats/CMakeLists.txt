tmk_library(tmk_stats USES tmk_base tmk_schema tmk_rpc tmk_sdk PkgConfig::sqlite)
