file(GLOB page CONFIGURE_DEPENDS web/*.html web/*.css web/*.js web/*.svg)
tmk_embed_files(tmk_web_files ${page} ${PROJECT_SOURCE_DIR}/docs/cookbook.md)

tmk_library(tmk_collector
  SOURCES collector.c health.c maintenance.c orders.c publication.c queries.c roll_call.c services.c
          worker.c worker_channel.c worker_jobs.c worker_main.c writer.c
          exposure.c gate.c permissions.c
          fair_queue.c relay.c wal_guard.c worker_disk.c
          capture_log.c captures.c trigger_limits.c
          own_batches.c own_crashes.c settings.c stats.c
          http/address.c http/bridge.c http/content_coding.c http/exchange.c http/origin.c
          http/server.c http/tls.c
          http/route_connect.c http/route_health.c http/route_page.c http/route_query.c
          http/route_metrics.c http/route_traces.c http/trace_intake.c
          forward/clickhouse.c forward/forwarder.c forward/forwarders.c forward/frame_pages.c
          forward/remote_write.c forward/write_request.c
  USES tmk_crash tmk_access tmk_rpc tmk_storage tmk_sql tmk_formats tmk_results tmk_stats
       tmk_clickhouse tmk_prometheus PkgConfig::snappy
       tmk_web_files PkgConfig::microhttpd PkgConfig::gnutls PkgConfig::zlib)

tmk_program(telemark-collector SOURCES main.c USES tmk_collector)
