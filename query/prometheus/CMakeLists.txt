tmk_library(tmk_prometheus USES tmk_storage)
