tmk_library(tmk_recording USES tmk_base tmk_schema tmk_sdk)
