tmk_library(tmk_cli
  SOURCES
    answers.c canvas.c cells.c chart.c command.c completion.c daemon.c editor.c follower.c interrupt.c
    lookup.c marks.c survey_report.c output.c printer_table.c publish.c
    report.c sql_text.c
    shell.c statements.c target.c terminal.c time_range.c
    waterfall.c
    live/picker.c live/screen.c live/sheet.c live/spark.c live/tile_drawing.c
    live/view_fleet.c live/view_host.c live/view_tiles.c
  USES tmk_access tmk_base tmk_clickhouse tmk_schema tmk_results tmk_rpc tmk_sql PkgConfig::edit
       ${ncurses_LDFLAGS})

tmk_program(telemark
  SOURCES
    main.c
    command_backup.c
    command_call.c
    command_capture.c
    command_captures.c capture_words.c trace_output.c
    command_changes.c
    command_check.c
    command_clickhouse.c
    command_compare.c
    command_counters.c
    command_export.c
    command_health.c
    command_hosts.c
    command_import.c import_collector.c import_file.c import_report.c import_store.c
    command_mark.c
    command_outliers.c
    command_path.c
    command_plot.c
    command_query.c
    command_run.c run_child.c run_counts.c
    command_secure.c
    command_spans.c
    command_status.c
    command_tail.c
    command_tiles.c
    command_token.c
    command_top.c
    command_tune.c
    command_up.c
    command_why.c
  USES tmk_cli tmk_formats tmk_perf)
tmk_precompile(telemark)
