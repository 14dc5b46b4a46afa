tmk_library(tmk_sources USES tmk_base tmk_schema tmk_perf)
