# The programs behind ../kills.sh and ../power.sh.
tmk_library(soak_witness SOURCES witness.c USES PkgConfig::glib PkgConfig::sqlite)
set_target_properties(soak_witness PROPERTIES POSITION_INDEPENDENT_CODE ON)
add_library(soak-witness MODULE witness_preload.c)
target_link_libraries(soak-witness PRIVATE soak_witness)

tmk_library(soak_audit SOURCES audit.c publisher.c USES sql_test_support soak_witness)
tmk_library(soak_disk SOURCES disk.c USES PkgConfig::glib PkgConfig::sqlite)

add_executable(soak-kills kills.c)
target_link_libraries(soak-kills PRIVATE soak_audit tmk_rpc)
target_compile_definitions(soak-kills PRIVATE
  COLLECTOR_PROGRAM="$<TARGET_FILE:telemark-collector>" CLI_PROGRAM="$<TARGET_FILE:telemark>"
  WITNESS_LIBRARY="$<TARGET_FILE:soak-witness>")
add_dependencies(soak-kills soak-witness telemark telemark-collector)

add_executable(soak-power-store power_store.c)
target_link_libraries(soak-power-store PRIVATE soak_audit soak_disk)
target_link_options(soak-power-store PRIVATE LINKER:--wrap=tmk_clock_boot_ns)

add_executable(soak-power-spool power_spool.c)
target_link_libraries(soak-power-spool PRIVATE agent_test_support storage_test_support soak_disk)
