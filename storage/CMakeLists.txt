tmk_embed(tmk_format_sql format.sql)

tmk_library(tmk_storage
  SOURCES
    backup.c check.c check_pieces.c damage.c reserve.c
    batch_check.c bucket.c catalog.c compaction.c db.c format.c frame_chunk.c frame_compactor.c
    clock_map.c clock_steering.c
    frame_scan.c frame_table.c imports.c ingest.c journal.c ledger.c minute_scan.c open_spans.c
    reports.c retention.c rollup.c rollup_row.c silence.c store.c sweep.c tenancy.c upkeep.c
    timeline_chunk.c timeline_compactor.c timeline_index.c timeline_summary.c
    allowance.c excess.c wal.c
    captured.c captures.c
    backlogs.c forwarding.c host_spaces.c
  USES tmk_schema tmk_format_sql tmk_migration PkgConfig::sqlite)
