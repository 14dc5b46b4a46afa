tmk_library(tmk_rpc
  SOURCES url.c
  USES tmk_base nng::nng)
