tmk_proto(tmk_rpc_wire ROOT proto FILES tmk/rpc/v1/descriptor.proto tmk/rpc/v1/envelope.proto)
tmk_proto(tmk_rpc_services ROOT proto FILES grpc/health/v1/health.proto tmk/rpc/v1/reflection.proto)
install(DIRECTORY proto DESTINATION ${CMAKE_INSTALL_DATADIR}/telemark)

tmk_library(tmk_rpc USES tmk_base tmk_rpc_services tmk_rpc_wire nng::nng PkgConfig::zstd
  ${MBEDTLS} ${MBEDX509} ${MBEDCRYPTO} ${CMAKE_DL_LIBS})
target_link_options(tmk_rpc INTERFACE
  LINKER:--undefined=tmk_rpc_broken_pipe_guard,--undefined=tmk_rpc_lost_callback_guard)
if(TMK_SANITIZE)
  target_link_options(tmk_rpc INTERFACE LINKER:--undefined=tmk_rpc_known_leaks_guard)
endif()
