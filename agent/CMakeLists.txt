add_subdirectory(sources)

set(modules lib/telemark/modules)
tmk_module(nvidia ${modules} modules/nvidia/nvidia.c modules/nvidia/nvml.c)
install(TARGETS module-nvidia LIBRARY DESTINATION ${modules} COMPONENT agent)
install(FILES modules/include/telemark_module.h TYPE INCLUDE COMPONENT sdk)
# The agent finds that folder from its own place, so the build and any prefix work alike.
set_source_files_properties(modules/modules.c
  PROPERTIES COMPILE_DEFINITIONS TMK_MODULES_FROM_BIN="../${modules}")

tmk_program(telemark-agent SOURCES main.c USES tmk_agent)
tmk_library(tmk_agent USES tmk_access tmk_base tmk_crash tmk_migration tmk_perf tmk_recording tmk_rpc
  tmk_schema tmk_sources tmk_stats PkgConfig::sqlite PkgConfig::xxhash)
