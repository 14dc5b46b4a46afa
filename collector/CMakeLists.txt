tmk_library(tmk_collector
  SOURCES collector.c health.c http.c maintenance.c orders.c publication.c queries.c roll_call.c services.c
          worker.c worker_channel.c worker_main.c writer.c
          exposure.c gate.c permissions.c
          fair_queue.c relay.c wal_guard.c worker_disk.c
          capture_log.c captures.c trigger_limits.c
          own_batches.c own_crashes.c settings.c stats.c
  USES tmk_crash tmk_access tmk_rpc tmk_storage tmk_sql tmk_stats PkgConfig::microhttpd)

tmk_program(telemark-collector SOURCES main.c USES tmk_collector)
