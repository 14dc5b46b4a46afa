tmk_library(tmk_base
  SOURCES clock.c error.c
  USES PkgConfig::glib PkgConfig::protobuf_c PkgConfig::yajl Threads::Threads m)
