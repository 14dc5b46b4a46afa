# The programs that bench.py drives. They are built with the rest, so that they keep building.
tmk_library(bench_support SOURCES corpus.c simulated_host.c simulated_service.c USES tmk_collector)
add_executable(bench-load load.c load_agents.c load_remote_write.c)
target_link_libraries(bench-load PRIVATE bench_support tmk_rpc)
add_executable(bench-digest digest.c)
target_link_libraries(bench-digest PRIVATE tmk_sql)
add_executable(bench-spans spans.c)
target_link_libraries(bench-spans PRIVATE tmk_base telemark_shared)

add_executable(bench-reads reads.c)
target_link_libraries(bench-reads PRIVATE tmk_base)
add_executable(bench-span-rows span_rows.c)
target_link_libraries(bench-span-rows PRIVATE tmk_storage)
add_executable(bench-chrome chrome.c)
target_link_libraries(bench-chrome PRIVATE tmk_base)

add_custom_target(bench_programs)
add_dependencies(bench_programs bench-load bench-digest bench-spans bench-reads bench-span-rows
  bench-chrome)

# The peer is installed by `./dev bench` and `./dev lint` alone. Both tracers are shared libraries.
add_dependencies(bench_programs sdk-puppet)

pkg_check_modules(lttng QUIET IMPORTED_TARGET lttng-ust)
if(lttng_FOUND)
  add_executable(bench-events events.c)
  target_link_libraries(bench-events PRIVATE tmk_base telemark_shared PkgConfig::lttng)
  add_dependencies(bench_programs bench-events)
endif()
