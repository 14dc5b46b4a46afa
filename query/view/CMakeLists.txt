tmk_library(tmk_view USES tmk_analysis)
