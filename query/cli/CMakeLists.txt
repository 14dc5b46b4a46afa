tmk_program(telemark SOURCES main.c USES tmk_cli)
tmk_library(tmk_cli USES tmk_access tmk_base tmk_clickhouse tmk_formats tmk_perf tmk_results tmk_rpc
  tmk_schema tmk_sql PkgConfig::edit ${ncurses_LDFLAGS})
