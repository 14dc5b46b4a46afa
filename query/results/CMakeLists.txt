tmk_library(tmk_results USES tmk_base tmk_schema)
