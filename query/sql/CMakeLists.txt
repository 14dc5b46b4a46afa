tmk_library(tmk_sql USES tmk_analysis tmk_storage tmk_view)
