tmk_library(tmk_view
  SOURCES painting.c reel.c sketch.c sketch_flows.c sketch_tracks.c wording.c
  USES tmk_analysis)
