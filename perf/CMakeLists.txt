tmk_library(tmk_perf USES tmk_base)
