tmk_proto(tmk_schema_proto ROOT proto FILES
  telemark/v1/admin.proto telemark/v1/batch.proto telemark/v1/ingest.proto
  telemark/v1/query.proto telemark/v1/space.proto)
install(DIRECTORY proto DESTINATION ${CMAKE_INSTALL_DATADIR}/telemark)

tmk_library(tmk_schema USES tmk_base tmk_schema_proto PkgConfig::zstd PkgConfig::xxhash)
