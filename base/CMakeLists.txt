tmk_library(tmk_base
  SOURCES clock.c error.c protobuf.c text.c
  USES PkgConfig::glib PkgConfig::protobuf_c PkgConfig::yajl Threads::Threads m)
