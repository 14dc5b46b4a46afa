tmk_library(tmk_analysis USES tmk_storage m)
