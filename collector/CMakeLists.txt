tmk_library(tmk_collector
  SOURCES collector.c health.c http.c orders.c publication.c queries.c roll_call.c services.c
          worker.c worker_channel.c worker_main.c writer.c
  USES tmk_rpc tmk_schema PkgConfig::microhttpd)
