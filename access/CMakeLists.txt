tmk_library(tmk_access
  SOURCES authority.c credentials.c folder.c tokens.c
  USES tmk_base tmk_rpc)
