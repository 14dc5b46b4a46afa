tmk_library(tmk_recording
  SOURCES counters.c names.c recording.c spaces.c
  USES tmk_base tmk_schema tmk_sdk)
