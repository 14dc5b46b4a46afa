# Apart, because it stands in front of pthread_create in whatever links it.
tmk_library(tmk_crash SOURCES crash.c crash_options.c crash_report.c crash_stacks.c
  USES tmk_base ${CMAKE_DL_LIBS})

tmk_library(tmk_migration SOURCES migration.c USES PkgConfig::glib PkgConfig::sqlite)

tmk_library(tmk_base USES PkgConfig::glib PkgConfig::protobuf_c PkgConfig::yajl Threads::Threads m)
