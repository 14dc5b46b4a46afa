target_sources(tmk_agent PRIVATE channel.c loader.c modules.c process.c runner.c source.c trust.c)

# The agent finds the folder from its own place, so the build and any prefix work alike.
set(folder lib/telemark/modules)
set_source_files_properties(modules.c TARGET_DIRECTORY tmk_agent
  PROPERTIES COMPILE_DEFINITIONS TMK_MODULES_FROM_BIN="../${folder}")

tmk_module(nvidia ${folder} nvidia/nvidia.c nvidia/nvml.c)
install(TARGETS module-nvidia LIBRARY DESTINATION ${folder} COMPONENT agent)
install(FILES include/telemark_module.h TYPE INCLUDE COMPONENT sdk)
