tmk_library(tmk_base
  SOURCES clock.c error.c json_reader.c json_tree.c json_writer.c log.c option_flags.c option_help.c
          option_completion.c option_manual.c supervisor.c
          option_names.c option_sources.c option_types.c options.c program.c protobuf.c text.c
          readable.c text_file.c values.c values_human.c
          memtrack.c stats.c
          controls.c signals.c tuning_pipe.c
  USES PkgConfig::glib PkgConfig::protobuf_c PkgConfig::yajl Threads::Threads m)

# Apart, because it stands in front of pthread_create in whatever links it.
tmk_library(tmk_crash SOURCES crash.c crash_options.c crash_report.c crash_stacks.c
  USES tmk_base ${CMAKE_DL_LIBS})

tmk_library(tmk_migration SOURCES migration.c USES PkgConfig::glib PkgConfig::sqlite)
