tmk_library(tmk_collector
  SOURCES collector.c health.c http.c orders.c publication.c queries.c roll_call.c services.c
          worker.c worker_channel.c worker_main.c writer.c
  USES tmk_rpc tmk_schema $<TARGET_NAME_IF_EXISTS:tmk_storage> $<TARGET_NAME_IF_EXISTS:tmk_sql>
       PkgConfig::microhttpd)

if(TARGET tmk_sql)
  tmk_program(telemark-collector SOURCES main.c USES tmk_collector)
endif()
