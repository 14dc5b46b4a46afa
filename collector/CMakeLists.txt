file(GLOB page CONFIGURE_DEPENDS web/*.html web/*.css web/*.js web/*.svg)
tmk_embed_files(tmk_web_files ${page} ${PROJECT_SOURCE_DIR}/docs/cookbook.md)

tmk_program(telemark-collector SOURCES main.c USES tmk_collector)
tmk_library(tmk_collector USES tmk_access tmk_clickhouse tmk_crash tmk_formats tmk_prometheus tmk_results
  tmk_rpc tmk_sql tmk_stats tmk_storage tmk_web_files
  PkgConfig::gnutls PkgConfig::microhttpd PkgConfig::snappy PkgConfig::zlib)
target_link_options(tmk_collector INTERFACE LINKER:--undefined=tmk_tls_random_guard)
